//! Passages of files, output and scripts, kept word for word so that the model can work from them.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::shapes::{self, Write};
use crate::text;

/// An excerpt ends at this many lines or bytes, or at a blank line once it has half as many lines.
const LINES: usize = 12;
const BYTES: usize = 600;

/// A shorter line, such as a brace, may stand anywhere, so it tells nothing about its place.
pub(super) const TELLING_LINE: usize = 12;

/// Only this much of a longer text is excerpted, so that one huge result cannot slow a compaction.
const LONGEST_TEXT: usize = 128 << 10;

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Excerpt {
    /// Whole lines, each with its line break.
    pub text: String,
    /// Where it starts among the lines of its note, by which neighbours are known.
    pub place: usize,
    /// The number that the tool gave its first line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    /// It is from the call, rather than from its result.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sent: bool,
}

impl Excerpt {
    /// Divides `text`, and adds the pieces to those of its note.
    pub fn add_all(text: &str, sent: bool, excerpts: &mut Vec<Self>) {
        // The line that is skipped keeps two texts from being taken for neighbours.
        let (first, start) = (excerpts.len(), excerpts.last().map_or(0, |last| last.end() + 1));
        let (mut lines, mut follows_blank) = (0, false);
        for (place, line) in (start..).zip(text[..text.floor_char_boundary(LONGEST_TEXT)].lines()) {
            let (number, line) = if sent { (None, line) } else { shapes::unnumbered(line) };
            let is_full = |last: &Self| {
                lines >= LINES || last.text.len() >= BYTES || (follows_blank && lines >= LINES / 2)
            };
            if excerpts[first..].last().is_none_or(is_full) {
                excerpts.push(Self { text: String::new(), place, line: number, sent });
                lines = 0;
            }
            if let Some(last) = excerpts.last_mut() {
                last.text.extend([&text::clip(line.trim_end(), BYTES), "\n"]);
            }
            (lines, follows_blank) = (lines + 1, line.trim().is_empty());
        }
    }

    /// The place of the line after it.
    pub fn end(&self) -> usize {
        self.place + self.text.lines().count()
    }

    /// What is left of it without the `stale` lines.
    pub fn without(self, stale: &HashSet<&str>) -> Vec<Self> {
        let is_stale = |line: &str| stale.contains(line.trim());
        if !self.text.lines().any(is_stale) {
            return vec![self];
        }
        let (lines, mut skipped) = (Vec::from_iter(self.text.split_inclusive('\n')), 0);
        let pieces = lines.split(|line| is_stale(line)).filter_map(|run| {
            let (place, line) =
                (self.place + skipped, self.line.map(|it| it.saturating_add(skipped)));
            skipped += run.len() + 1;
            let is_telling = run.iter().any(|line| line.trim().len() >= TELLING_LINE);
            is_telling.then(|| Self { text: run.concat(), place, line, sent: self.sent })
        });
        pieces.collect()
    }
}

/// The lines that `write` takes out of its file.
pub(super) fn stale_lines(write: &Write) -> HashSet<&str> {
    let kept = HashSet::<&str>::from_iter(write.new.lines().map(str::trim));
    let old = write.old.lines().map(str::trim);
    old.filter(|line| line.len() >= TELLING_LINE && !kept.contains(line)).collect()
}
