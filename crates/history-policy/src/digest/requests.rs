//! Puts the user's words in the order in which they deserve a place.

use history_core::{Part, Role};

use super::{Fact, Note, Pick, Source};
use crate::Quote;

/// The task's bytes for each byte of a later request.
const TASK_PACE: usize = 8;
/// The bytes by which a request trails the next newer one.
const REQUEST_LAG: usize = 8;

/// Bytes from a request's start for each from its end, where its conditions tend to be.
const START_PACE: usize = 4;

/// The user's words with their sizes: the ends of each message before the middle of any, the task
/// well ahead of the rest, and newer before older.
pub(super) fn order(notes: &[Note], visible: &[&Quote<'_>]) -> Vec<(Pick, usize)> {
    let shown =
        visible.iter().filter(|quote| quote.role == Role::User).flat_map(|quote| &quote.parts);
    let shown: Vec<_> = shown
        .filter_map(|part| match part {
            Part::Text(text) => Some(super::extract::quotation(text)),
            _ => None,
        })
        .collect();
    let said: Vec<_> =
        notes.iter().enumerate().filter(|(_, note)| note.source == Source::User).collect();
    let held = notes.iter().enumerate().filter(|(_, note)| matches!(note.source, Source::Held(_)));
    let mut pieces = Vec::from_iter(held.map(|(note, _)| (0, Pick { note, fact: None }, 0)));
    for (nth, &(note, Note { records, .. })) in said.iter().enumerate() {
        for (r, record) in records.iter().enumerate().filter(|(_, record)| !shown.contains(record))
        {
            let (mut offset, size) = (0, record.facts.iter().map(Fact::size).sum::<usize>());
            for (f, fact) in record.facts.iter().enumerate() {
                let lag = REQUEST_LAG * (said.len() - nth);
                let depth = offset.min((size - offset) * START_PACE);
                let due = if nth == 0 { depth / TASK_PACE } else { depth + lag };
                pieces.push((due, Pick { note, fact: Some((r, f)) }, fact.size()));
                offset += fact.size();
            }
        }
    }
    pieces.sort_unstable();
    pieces.into_iter().map(|(_, pick, size)| (pick, size)).collect()
}
