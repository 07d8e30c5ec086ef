//! Cuts notes down to what was picked, keeping what it takes not to mislead.

use super::{Fact, Item, Note, Pick, Record, Source};

const ELLIPSIS: &str = "[…]";

/// `notes` with only what is picked, and the leads that go with it.
pub(super) fn select(notes: &[Note], mut picks: Vec<Pick>) -> Vec<Note> {
    picks.sort_unstable();
    picks.dedup();
    picks
        .chunk_by(|a, b| a.note == b.note)
        .map(|picks| notes[picks[0].note].select(picks))
        .collect()
}

impl Note {
    fn select(&self, picks: &[Pick]) -> Self {
        let (mut facts, mut excerpts) = (Vec::new(), Vec::new());
        for pick in picks {
            match pick.item {
                Item::Opening => {}
                Item::Fact(record, fact) => facts.push((record, fact)),
                Item::Excerpt(index) => excerpts.push(self.excerpts[index].clone()),
            }
        }
        // Without it, a call that failed would look like one that worked.
        facts.extend(self.outcome().filter(|_| !excerpts.is_empty()));
        facts.sort_unstable();

        let mut records: Vec<Record> = Vec::new();
        let mut picked = facts.chunk_by(|a, b| a.0 == b.0).peekable();
        let mut at = 0;
        for list in self.records.chunk_by(|a, b| a.label == b.label) {
            let (start, mut left_out) = (records.len(), 0);
            for record in list {
                match picked.next_if(|picks| picks[0].0 == at) {
                    Some(picks) => records.push(
                        record.select(|it| picks.binary_search(&(at, it)).is_ok(), &self.source),
                    ),
                    None => left_out += 1 + record.more,
                }
                at += 1;
            }
            records[start..].last_mut().into_iter().for_each(|last| last.more += left_out);
        }
        Self {
            source: self.source.clone(),
            id: self.id.clone(),
            times: self.times,
            records,
            excerpts,
        }
    }
}

impl Record {
    /// An ellipsis shows where words were left out, or some lines of a tool's text or of a list.
    fn select(&self, picked: impl Fn(usize) -> bool, source: &Source) -> Self {
        let mut facts: Vec<Fact> = Vec::new();
        let mut at = 0;
        for alike in self.facts.chunk_by(|a, b| a.key == b.key) {
            let (start, mut is_cut) = (facts.len(), false);
            for fact in alike {
                // A thing that is listed is taken to be in order, unless it says otherwise.
                let denies = !fact.key.is_empty() && fact.text == "false";
                if fact.lead || denies || picked(at) {
                    let opens_late = source.is_quoted() && is_cut && facts.is_empty();
                    let text = if opens_late {
                        format!("{ELLIPSIS} {}", fact.text)
                    } else {
                        fact.text.clone()
                    };
                    facts.push(Fact { text, key: fact.key.clone(), lead: fact.lead });
                } else {
                    is_cut = true;
                    facts.last_mut().filter(|_| source.is_quoted()).into_iter().for_each(mark_gap);
                }
                at += 1;
            }
            facts[start..]
                .last_mut()
                .filter(|_| is_cut && !source.is_quoted())
                .into_iter()
                .for_each(mark_gap);
        }
        Self { label: self.label.clone(), facts, more: self.more }
    }
}

fn mark_gap(fact: &mut Fact) {
    let words = fact.text.trim_end();
    if !words.ends_with(ELLIPSIS) {
        let gap = match &fact.text[words.len()..] {
            "" if fact.key.is_empty() => " ",
            gap => gap,
        };
        fact.text = format!("{words} {ELLIPSIS}{gap}");
    }
}
