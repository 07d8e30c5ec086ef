//! What a replay says on standard error, and the status that it ends with.

use std::collections::HashSet;

use anyhow::{Error, Result, bail};
use history_agent::Report;
use history_source::logs::{Omissions, Recording};

use super::{subjects::Subjects, tally::Comparison};
use crate::destination::tell_of_mishaps;
use crate::status::{Status, Usage};
use crate::terminal::{plural, say};
use crate::{input::logs::tell_of_damage, source::Source};

/// A folder of logs may have a side file for each, so only so many are named.
const MOST_NAMED: u64 = 5;

#[derive(Default)]
pub struct Account {
    /// Whether there is one source, which is not a folder.
    is_alone: bool,
    wanted: Option<String>,
    /// The sources that could not be read, and whether an argument names one of them.
    unread: u64,
    has_failed: bool,
    /// How many of them were found in folders.
    strays: u64,
    /// Many logs would say the same over and over, so theirs is told once.
    skipped: Omissions,
    repairs: usize,
    warnings: HashSet<String>,
}

impl Account {
    /// `wanted` is what `--conversation` says.
    pub fn new(sources: &[Source], wanted: Option<&str>) -> Self {
        let is_alone = matches!(sources, [only] if !only.path().is_some_and(|path| path.is_dir()));
        Self { is_alone, wanted: wanted.map(Into::into), ..Self::default() }
    }

    /// Goes on past a source that cannot be read, unless there is nothing to go on to.
    pub fn skip(&mut self, error: Error, is_named: bool) -> Result<()> {
        if self.is_alone || is_named && error.is::<Usage>() {
            return Err(error);
        }
        self.strays += u64::from(!is_named);
        if is_named || self.strays <= MOST_NAMED {
            say(format_args!("{}: skipped {error:#}", if is_named { "error" } else { "warning" }));
        }
        self.unread += 1;
        self.has_failed |= is_named;
        Ok(())
    }

    pub fn unread(&self) -> u64 {
        self.unread
    }

    pub fn note_source(&self, subjects: &Subjects) {
        if let Some(log) = subjects.log() {
            tell_of_damage(log, &format!("{}: ", subjects.source));
        }
    }

    /// `count` is how many conversations its source has.
    pub fn note_run(
        &mut self,
        name: &str,
        report: &Report,
        recording: Option<&Recording>,
        count: usize,
    ) {
        if let Some(recording) = recording {
            self.skipped += &recording.skipped;
        }
        if recording.is_none() || self.is_alone && count == 1 {
            return tell_of_mishaps(report, &format!("{name}: "));
        }
        self.repairs += report.repairs.len();
        for warning in report.warnings.iter().filter(|it| self.warnings.insert((*it).clone())) {
            say(format_args!("{name}: warning: {warning}"));
        }
    }

    /// Says how many of the files that could not be read were not named.
    pub fn tell_of_the_rest(&self) {
        if self.strays > MOST_NAMED {
            let files = plural(self.strays - MOST_NAMED, "more file");
            say(format_args!("warning: skipped {files} that could not be read"));
        }
    }

    pub fn expect_some(&self, all: &Comparison) -> Result<()> {
        match (all.conversations, &self.wanted) {
            (0, Some(wanted)) => bail!("there is no conversation {wanted:?}"),
            (0, None) => bail!("found no conversation to replay"),
            _ => Ok(()),
        }
    }

    pub fn close(self, all: &Comparison) -> Status {
        if !self.skipped.is_empty() {
            say(format_args!("note: skipped {}", self.skipped));
        }
        if self.repairs > 0 {
            let repairs = plural(self.repairs, "repair");
            say(format_args!("note: the logs needed {repairs}; --report lists them"));
        }
        let (turns, conversations) =
            (plural(all.ours.turns, "turn"), plural(all.conversations, "conversation"));
        let mut line = format!("replayed {turns} of {conversations}");
        if all.ours.over_max > 0 {
            line += &format!("; {} over the max", plural(all.ours.over_max, "prompt"));
        }
        if self.unread > 0 {
            line += &format!("; could not read {}", plural(self.unread, "source"));
        }
        say(line);
        match (self.has_failed, all.ours.over_max) {
            (true, _) => Status::Failed,
            (false, 0) => Status::Done,
            (false, _) => Status::OverMax,
        }
    }
}
