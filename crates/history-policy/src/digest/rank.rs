//! Puts the facts in the order in which they deserve a place.
//!
//! Only arithmetic that IEEE 754 fixes exactly is used, so the order is the same everywhere.

use std::collections::{BinaryHeap, HashMap, HashSet};

use history_core::Part;

use super::changes::{Change, changes};
use super::terms::{Rarity, fact_terms, terms};
use super::values::{HANDLE, is_error, is_handle_key, weight, words};
use super::{Fact, Note, Pick, Record, Source};
use crate::Quote;

// The weights are rough on purpose: they say what matters more, not by exactly how much.

/// Bytes of the user's words for each byte of values. A request is of no use in scraps.
const REQUEST_PACE: f32 = 3.0;
/// How many notes back a fact is half as likely to be wanted.
const HALF_LIFE: f32 = 24.0;
/// What the model talks about, beside what the user does.
const MODEL_TOPIC: f32 = 0.5;
/// A value that was used once is likely to be used again; past a few times that says no more.
const REUSE: f32 = 1.5;
const MOST_USES: u32 = 4;
/// How far being talked about lifts a fact, and the point past which more talk does not.
const RELEVANCE: f32 = 2.0;
const MOST_RELEVANCE: f32 = 1.5;
/// The bytes that any fact costs in punctuation, so that the tiniest do not always win.
const OVERHEAD: f32 = 8.0;
/// An object with more fields is a map of many things rather than one thing.
const MOST_FIELDS: usize = 16;

// What a text is worth as a whole, on the scale of `values::weight`.
const ERROR_LINE: f32 = 0.8;
const WHOLE_CALL: f32 = 0.5;
const CHANGE: f32 = 0.5;
const PHRASE_WITH_NUMBER: f32 = 0.4;
const PHRASE: f32 = 0.1;
const WORD: f32 = 0.05;
const LINE: f32 = 0.02;
/// A value that the prompt has elsewhere, since here it says something else.
const ECHO: f32 = 0.01;

/// The user's words and the values take turns, so that neither crowds the other out.
pub(super) fn rank(notes: &[Note], visible: &[&Quote<'_>]) -> Vec<Pick> {
    let requests = super::requests::order(notes, visible);
    let values = Ranking::new(notes, visible).order();
    let timed = |picks: Vec<(Pick, usize)>, pace: f32| {
        picks.into_iter().scan(0, move |bytes, (pick, size)| {
            let due = *bytes as f32 / pace;
            *bytes += size;
            Some((due, pick))
        })
    };
    let mut all: Vec<_> = timed(requests, REQUEST_PACE).chain(timed(values, 1.0)).collect();
    all.sort_by(|a, b| a.0.total_cmp(&b.0));
    all.into_iter().map(|(_, pick)| pick).collect()
}

/// Something that can be shown, with the values that showing it would save.
struct Candidate<'a> {
    pick: Pick,
    values: Vec<(&'a str, f32)>,
    /// What it is worth whatever else is shown.
    own: f32,
    /// How likely this place is to matter, whatever its values.
    interest: f32,
    size: usize,
}

struct Ranking<'a> {
    notes: &'a [Note],
    /// Values that the prompt shows already.
    shown: HashSet<&'a str>,
    /// How often each word was said or passed to a tool, rather than only returned by one.
    uses: HashMap<&'a str, u32>,
    /// The words of the talk, in lower case, with more weight on the recent.
    topics: HashMap<String, f32>,
    changes: HashMap<Pick, Change>,
    /// The notes that have a line already.
    opened: HashSet<usize>,
}

impl<'a> Ranking<'a> {
    fn new(notes: &'a [Note], visible: &[&Quote<'a>]) -> Self {
        let (shown, uses, topics, opened) = Default::default();
        let mut this = Self { notes, shown, uses, topics, changes: changes(notes), opened };
        for (at, note) in notes.iter().enumerate() {
            let facts = note.records.iter().flat_map(|record| &record.facts);
            match &note.source {
                Source::Call { arguments, .. } => this.hear(arguments, 0.0),
                Source::User => facts.for_each(|fact| this.hear(&fact.text, recency(notes, at))),
                Source::Speaker(_) | Source::Held(_) => {
                    facts.for_each(|fact| this.hear(&fact.text, MODEL_TOPIC * recency(notes, at)))
                }
            }
        }
        for part in visible.iter().flat_map(|quote| &quote.parts) {
            match *part {
                Part::Text(text) | Part::Call { arguments: text, .. } => {
                    this.hear(text, 1.0);
                    this.shown.extend(words(text));
                }
                Part::Result { text, .. } => this.shown.extend(words(text)),
                _ => {}
            }
        }
        this
    }

    fn hear(&mut self, text: &'a str, strength: f32) {
        for word in words(text) {
            *self.uses.entry(word).or_default() += 1;
        }
        for term in terms(text).filter(|_| strength > 0.0) {
            let topic = self.topics.entry(term).or_default();
            *topic = topic.max(strength);
        }
    }

    /// Greedily by worth for size. A value counts once, so what repeats it sinks.
    fn order(mut self) -> Vec<(Pick, usize)> {
        let candidates = self.candidates();
        // Floats that are not negative order as their bits do.
        let score = |this: &Self, at: usize| (this.worth(&candidates[at]).to_bits(), at);
        let mut heap: BinaryHeap<_> = (0..candidates.len()).map(|at| score(&self, at)).collect();
        let mut order = Vec::new();
        while let Some(best) = heap.pop().filter(|(worth, _)| *worth > 0) {
            let now = score(&self, best.1);
            if now != best {
                heap.push(now);
                continue;
            }
            let Candidate { pick, values, size, .. } = &candidates[best.1];
            let note = &self.notes[pick.note];
            if self.opened.insert(pick.note)
                && let Source::Call { arguments, .. } = &note.source
            {
                self.shown.extend(words(arguments));
                // Without it, a call that failed would look like one that worked.
                let outcome = note.outcome().map(|fact| Pick { fact: Some(fact), ..*pick });
                order.extend(outcome.filter(|it| !self.is_outdated(it)).map(|it| (it, 0)));
            }
            order.push((*pick, *size));
            self.shown.extend(values.iter().map(|(value, _)| value));
        }
        order
    }

    fn worth(&self, candidate: &Candidate<'_>) -> f32 {
        let new = candidate.values.iter().filter(|(value, _)| !self.shown.contains(value));
        let worth = new.map(|(value, weight)| {
            let uses = self.uses.get(value).copied().unwrap_or(0).min(MOST_USES);
            weight * (1.0 + REUSE * (uses as f32).sqrt())
        });
        let is_idle = candidate.pick.fact.is_none() && self.opened.contains(&candidate.pick.note);
        let own = if is_idle { 0.0 } else { candidate.own };
        worth.fold(own, |sum, worth| sum + worth) * candidate.interest
            / (candidate.size as f32 + OVERHEAD)
    }

    fn is_outdated(&self, pick: &Pick) -> bool {
        self.changes.get(pick) == Some(&Change::Outdated)
    }

    fn candidates(&self) -> Vec<Candidate<'a>> {
        let mut candidates = Vec::new();
        for (at, note) in self.notes.iter().enumerate() {
            let recency = recency(self.notes, at);
            if let Source::Call { arguments, .. } = &note.source {
                // Agents run the same command again, and must know what they have done.
                let values = exact(arguments).collect();
                let pick = Pick { note: at, fact: None };
                candidates.push(Candidate {
                    pick,
                    values,
                    own: WHOLE_CALL,
                    interest: recency,
                    size: note.source.size(),
                });
            }
            let facts = || note.records.iter().flat_map(|record| &record.facts);
            let mut alike: HashMap<&str, f32> = HashMap::new();
            facts().for_each(|fact| *alike.entry(&fact.key).or_default() += 1.0);
            let rarity = Rarity::of(note);
            let opening = note.source.size() / facts().count().clamp(1, 4);

            for (r, record) in note.records.iter().enumerate() {
                let about = self
                    .relevance(record.facts.iter().filter(|fact| fact.is_field(record)), &rarity);
                let lead: usize =
                    record.facts.iter().filter(|fact| fact.lead).map(Fact::size).sum();
                for (f, fact) in record.facts.iter().enumerate() {
                    let relevance = about + self.relevance([fact].into_iter(), &rarity);
                    // One of a long list is less likely to be wanted than one of a few.
                    let crowd = alike[&*fact.key].sqrt().sqrt();
                    let pick = Pick { note: at, fact: Some((r, f)) };
                    let own = match self.changes.get(&pick) {
                        Some(Change::Outdated) => continue,
                        Some(Change::Current) => CHANGE,
                        None if note.source == Source::User => 0.0,
                        None => ECHO,
                    };
                    candidates.push(Candidate {
                        pick,
                        values: values(fact),
                        own,
                        interest: recency * (1.0 + RELEVANCE * relevance) / crowd,
                        size: fact.size() + if fact.lead { 0 } else { lead / 2 } + opening,
                    });
                }
            }
        }
        candidates
    }

    /// How far the talk is about `facts`, going by the words that set them apart in their note.
    fn relevance<'f>(&self, facts: impl Iterator<Item = &'f Fact>, rarity: &Rarity) -> f32 {
        let terms = facts.flat_map(fact_terms);
        let hits = terms.filter_map(|term| Some(self.topics.get(&term)? * rarity.0.get(&term)?));
        hits.fold(0.0, |sum, hit| sum + hit).min(MOST_RELEVANCE)
    }
}

impl Fact {
    /// Whether it describes the same thing as the other facts of `record`. Lines of text do not,
    /// nor do the entries of a long map.
    fn is_field(&self, record: &Record) -> bool {
        !self.key.is_empty() && record.facts.len() <= MOST_FIELDS
    }
}

fn values(fact: &Fact) -> Vec<(&str, f32)> {
    let whole = &*fact.text;
    if fact.key.is_empty() {
        let line = if is_error(whole) { ERROR_LINE } else { LINE };
        return exact(whole).chain([(whole, line)]).collect();
    }
    let shape = match whole.contains(' ') {
        true if whole.contains(|c: char| c.is_ascii_digit()) => PHRASE_WITH_NUMBER,
        true => PHRASE,
        false => weight(whole).max(WORD),
    };
    let named = is_handle_key(&fact.key) || is_error(&fact.key);
    vec![(whole, if named { HANDLE } else { shape })]
}

fn exact(text: &str) -> impl Iterator<Item = (&str, f32)> {
    let mut seen = HashSet::new();
    let values = words(text).map(|word| (word, weight(word)));
    values.filter(move |(word, weight)| *weight > 0.0 && seen.insert(*word))
}

/// 1 for the newest note, and half that for one some way back.
fn recency(notes: &[Note], at: usize) -> f32 {
    1.0 / (1.0 + (notes.len() - 1 - at) as f32 / HALF_LIFE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_worth_its_shape_unless_its_key_says_more() {
        let worth =
            |key: &str| values(&Fact { key: key.into(), text: "none".into(), lead: false })[0].1;
        assert_eq!(["order_id", "error", "colour"].map(worth), [HANDLE, HANDLE, WORD]);
    }

    #[test]
    fn a_line_counts_each_of_its_values_once() {
        assert!(exact("move QX4471 to QX4471").eq([("QX4471", HANDLE)]));
    }

    #[test]
    fn recency_halves_over_the_half_life() {
        let notes = vec![Note { source: Source::User, id: None, records: Vec::new() }; 25];
        assert_eq!([recency(&notes, 24), recency(&notes, 0)], [1.0, 0.5]);
    }
}
