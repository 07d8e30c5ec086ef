//! Cuts notes down to what was picked, keeping what it takes not to mislead.

use super::{Fact, Note, Pick, Record, Source};

const ELLIPSIS: &str = "[…]";

/// `notes` with only what is picked, and the leads that go with it.
pub(super) fn select(notes: &[Note], picks: &[Pick]) -> Vec<Note> {
    let mut picks = picks.to_vec();
    picks.sort_unstable();
    let note = |picks: &[Pick]| {
        let note = &notes[picks[0].note];
        let facts: Vec<_> = picks.iter().filter_map(|pick| pick.fact).collect();
        let record = |picks: &[(usize, usize)]| {
            let picked = |at| picks.binary_search(&(picks[0].0, at)).is_ok();
            note.records[picks[0].0].select(picked, &note.source)
        };
        let records = facts.chunk_by(|a, b| a.0 == b.0).map(record).collect();
        Note { source: note.source.clone(), id: note.id.clone(), records }
    };
    picks.chunk_by(|a, b| a.note == b.note).map(note).collect()
}

impl Record {
    /// An ellipsis shows where a user's words were left out, or the end of a tool's text.
    fn select(&self, picked: impl Fn(usize) -> bool, source: &Source) -> Self {
        let mut facts: Vec<Fact> = Vec::new();
        for (at, fact) in self.facts.iter().enumerate() {
            let is_marked = match source {
                Source::Call { .. } => fact.key.is_empty() && at + 1 == self.facts.len(),
                other => *other == Source::User,
            };
            // A thing that is listed is taken to be in order, unless it says otherwise.
            let denies = !fact.key.is_empty() && fact.text == "false";
            if fact.lead || denies || picked(at) {
                facts.push(fact.clone());
            } else if let Some(last) = facts.last_mut().filter(|_| is_marked)
                && !last.text.trim_end().ends_with(ELLIPSIS)
            {
                last.text = format!("{} {ELLIPSIS} ", last.text.trim_end());
            }
        }
        Self { label: self.label.clone(), facts }
    }
}
