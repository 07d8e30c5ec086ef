//! Takes out of a result what tells a model nothing.

use std::borrow::Cow;

use history_core::MessageLike;
use serde::de::IgnoredAny;

use crate::{Entry, Reducer, shapes};

/// As a result enters, removes its terminal codes, the progress lines that were drawn over, and
/// the white space in its JSON.
///
/// JSON stays as it is if the call names a file, since an edit of that file must quote it exactly.
#[derive(Clone, Copy, Debug, Default)]
pub struct TidyResults;

impl<M: MessageLike + Send + Sync> Reducer<M> for TidyResults {
    fn name(&self) -> String {
        "tidy-results".into()
    }

    fn on_entry(&self, entry: &mut Entry<'_, M>) {
        entry.rewrite_results("tidied", |_, text, call| {
            let plain = as_displayed(text);
            let is_file = || call.is_none_or(|(_, arguments)| may_name_a_file(arguments));
            let tidy = compact_json(&plain).filter(|_| !is_file()).map_or(plain, Cow::Owned);
            (tidy.len() < text.len()).then(|| tidy.into())
        });
    }
}

/// In doubt it does, which costs only some white space.
fn may_name_a_file(arguments: &str) -> bool {
    let arguments = arguments.to_ascii_lowercase();
    shapes::files(&arguments).next().is_some()
        || ["path", "file", "cat "].iter().any(|word| arguments.contains(word))
}

/// `text` as a terminal would have left it, without the colours.
pub(crate) fn as_displayed(text: &str) -> Cow<'_, str> {
    // Each line is taken alone, since a code that is never ended would swallow all that follows.
    let plain = |line| anstream::adapter::strip_str(line).to_string();
    let text = match text.contains("\x1b[") {
        true => Cow::Owned(Vec::from_iter(text.split('\n').map(plain)).join("\n")),
        false => Cow::Borrowed(text),
    };
    if !text.contains('\r') {
        return text;
    }
    // A carriage return alone may also end a line. So a line counts as drawn over only if it shows
    // progress, and the next has the same words.
    let words = |line: &str| {
        let words = line.split_whitespace().filter(|it| !it.contains(|c: char| c.is_ascii_digit()));
        String::from_iter(words.flat_map(str::chars).filter(|c| c.is_alphabetic()))
    };
    let mut pieces = Vec::from_iter(text.split_inclusive(['\r', '\n']));
    pieces.dedup_by(|next, last| {
        let is_redrawn = last.ends_with('\r')
            && shows_progress(last)
            && shows_progress(next)
            && words(last) == words(next);
        is_redrawn.then(|| *last = *next).is_some()
    });
    pieces.concat().into()
}

/// Whether `line` has a figure such as `45%` or `3/8` standing by itself.
fn shows_progress(line: &str) -> bool {
    let is_number = |text: &str| text.parse::<f32>().is_ok();
    line.split([' ', '|', '(', ')', '[', ']', '\r', '\n']).any(|word| {
        word.strip_suffix('%').is_some_and(is_number)
            || word.split_once('/').is_some_and(|(done, all)| is_number(done) && is_number(all))
    })
}

/// Numbers, escapes and repeated keys keep their spelling, which parsing and writing would not.
fn compact_json(text: &str) -> Option<String> {
    text.trim_start().starts_with(['{', '[']).then_some(())?;
    serde_json::from_str::<IgnoredAny>(text).ok()?;
    let (mut in_string, mut is_escaped) = (false, false);
    let is_kept = |c: &char| {
        in_string ^= *c == '"' && !is_escaped;
        is_escaped = *c == '\\' && !is_escaped;
        in_string || !c.is_ascii_whitespace()
    };
    Some(text.chars().filter(is_kept).collect())
}
