//! Puts the calls and the exact values in the order in which they deserve a place.

use std::collections::{HashMap, HashSet};

use history_core::{Part, Role};

use super::changes::{Change, changes};
use super::greedy::{self, Greedy};
use super::terms::{Rarity, fact_terms, terms};
use super::values::{HANDLE, is_error, is_handle_key, weight, words};
use super::{Fact, Item, Note, Pick, Record, Source};
use crate::Quote;

// The weights are rough on purpose: they say what matters more, not by exactly how much.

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
/// Once a result has been given this many bytes, the rest of it is worth half.
const SATED: f32 = 2_000.0;
/// What is worth less than this for each byte is left out even if there is room, as all is billed.
const FLOOR: f32 = 0.003;
/// The facts of a result that has no more bytes than this cost so little that they have no floor.
const FEW_FACTS: usize = 256;

// What a text is worth as a whole, on the scale of `values::weight`.
const ERROR_LINE: f32 = 0.8;
const CALL_THAT_CHANGES: f32 = 0.8;
const CHANGE: f32 = 0.5;
const PHRASE_WITH_NUMBER: f32 = 0.4;
const CALL_THAT_READS: f32 = 0.3;
const ASKED_FOR: f32 = 0.15;
const PHRASE: f32 = 0.1;
const WORD: f32 = 0.05;
const LINE: f32 = 0.02;
/// A value that the prompt has elsewhere, since here it says something else.
const ECHO: f32 = 0.01;

/// Greedily by worth for size. A value counts once, so what repeats it sinks.
pub(super) fn order(notes: &[Note], visible: &[Quote<'_>]) -> Vec<(Pick, usize)> {
    let mut ranking = Ranking::new(notes, visible);
    ranking.candidates = ranking.candidates();
    let (mut order, mut opened) = (Vec::new(), HashSet::new());
    for at in greedy::order(&mut ranking) {
        let Candidate { pick, size, .. } = ranking.candidates[at];
        if opened.insert(pick.note) {
            // Without it, a call that failed would look like one that worked.
            let outcome =
                notes[pick.note].outcome().map(|(r, f)| Pick { item: Item::Fact(r, f), ..pick });
            let is_true = |it: &Pick| ranking.changes.get(it) != Some(&Change::Outdated);
            order.extend(outcome.filter(is_true).map(|it| (it, 0)));
        }
        order.push((pick, size));
    }
    order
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
    floor: f32,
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
    /// The words of the user's alone, in lower case.
    asked: HashSet<String>,
    candidates: Vec<Candidate<'a>>,
    /// The bytes given to each note that has a line already.
    taken: HashMap<usize, usize>,
}

impl Greedy for Ranking<'_> {
    fn len(&self) -> usize {
        self.candidates.len()
    }

    fn worth(&self, at: usize) -> f32 {
        let Candidate { pick, values, own, interest, size, .. } = &self.candidates[at];
        let new = values.iter().filter(|(value, _)| !self.shown.contains(value));
        let worth = new.map(|(value, weight)| {
            let uses = self.uses.get(value).copied().unwrap_or(0).min(MOST_USES);
            weight * (1.0 + REUSE * (uses as f32).sqrt())
        });
        let taken = self.taken.get(&pick.note).copied();
        let own = if pick.item == Item::Opening && taken.is_some() { 0.0 } else { *own };
        let fill = 1.0 + taken.unwrap_or(0) as f32 / SATED;
        worth.fold(own, |sum, worth| sum + worth) * interest / (*size as f32 + OVERHEAD) / fill
    }

    fn floor(&self, at: usize) -> f32 {
        self.candidates[at].floor
    }

    fn take(&mut self, at: usize) {
        let Candidate { pick, values, size, .. } = &self.candidates[at];
        if let (Source::Call { arguments, .. }, None) =
            (&self.notes[pick.note].source, self.taken.get(&pick.note))
        {
            self.shown.extend(words(arguments));
        }
        *self.taken.entry(pick.note).or_default() += size;
        self.shown.extend(values.iter().map(|(value, _)| value));
    }
}

impl<'a> Ranking<'a> {
    fn new(notes: &'a [Note], visible: &[Quote<'a>]) -> Self {
        let (shown, uses, topics, asked, candidates, taken) = Default::default();
        let changes = changes(notes);
        let mut this = Self { notes, shown, uses, topics, changes, asked, candidates, taken };
        for (at, note) in notes.iter().enumerate() {
            let facts = note.records.iter().flat_map(|record| &record.facts);
            match &note.source {
                Source::Call { arguments, .. } => this.hear(arguments, 0.0),
                Source::User => facts.for_each(|fact| {
                    this.hear(&fact.text, recency(notes, at));
                    this.asked.extend(terms(&fact.text));
                }),
                _ => facts.for_each(|fact| this.hear(&fact.text, MODEL_TOPIC * recency(notes, at))),
            }
        }
        for (role, part) in
            visible.iter().flat_map(|it| it.parts.iter().map(|part| (it.role, part)))
        {
            if let (Role::User, Part::Text(text)) = (role, part) {
                this.asked.extend(terms(text));
            }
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

    fn candidates(&self) -> Vec<Candidate<'a>> {
        let mut candidates = Vec::new();
        for (at, note) in self.notes.iter().enumerate() {
            let recency = recency(self.notes, at);
            if let Source::Call { arguments, .. } = &note.source {
                // Agents run the same command again, and must know what they have done.
                let values = exact(arguments).collect();
                let pick = Pick { note: at, item: Item::Opening };
                candidates.push(Candidate {
                    pick,
                    values,
                    own: if is_read(note) { CALL_THAT_READS } else { CALL_THAT_CHANGES },
                    interest: recency,
                    size: note.source.size(),
                    floor: FLOOR,
                });
            }
            let facts = || note.records.iter().flat_map(|record| &record.facts);
            let mut alike: HashMap<&str, f32> = HashMap::new();
            facts().for_each(|fact| *alike.entry(&fact.key).or_default() += 1.0);
            let rarity = Rarity::of(note);
            let opening = note.source.size() / facts().count().clamp(1, 4);
            let is_brief = facts().map(Fact::size).sum::<usize>() <= FEW_FACTS;
            let floor = if is_brief && !note.source.is_quoted() { 0.0 } else { FLOOR };

            for (r, record) in note.records.iter().enumerate() {
                let about = self
                    .relevance(record.facts.iter().filter(|fact| fact.is_field(record)), &rarity);
                let lead: usize =
                    record.facts.iter().filter(|fact| fact.lead).map(Fact::size).sum();
                for (f, fact) in record.facts.iter().enumerate() {
                    let relevance = about + self.relevance([fact].into_iter(), &rarity);
                    // One of a long list is less likely to be wanted than one of a few.
                    let crowd = alike[&*fact.key].sqrt().sqrt();
                    let pick = Pick { note: at, item: Item::Fact(r, f) };
                    let own = match self.changes.get(&pick) {
                        Some(Change::Outdated) => continue,
                        Some(Change::Current) => CHANGE,
                        None if note.source.is_quoted() => 0.0,
                        // An id is of little use without the price that the user asked about.
                        None if terms(&fact.key)
                            .last()
                            .is_some_and(|it| self.asked.contains(&it)) =>
                        {
                            ASKED_FOR
                        }
                        None => ECHO,
                    };
                    candidates.push(Candidate {
                        pick,
                        values: values(fact),
                        own,
                        interest: recency * (1.0 + RELEVANCE * relevance) / crowd,
                        size: fact.size() + if fact.lead { 0 } else { lead / 2 } + opening,
                        floor,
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

/// A call that returns much more than it was given has looked something up, which can be done
/// again. Any other has most likely changed something, which must not be.
fn is_read(note: &Note) -> bool {
    let sent = note.excerpts.iter().filter(|it| it.sent).map(|it| it.text.len()).sum::<usize>()
        + note.source.size();
    note.size() - sent > 3 * sent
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
        let notes = vec![Note::new(Source::User, Vec::new()); 25];
        assert_eq!([recency(&notes, 24), recency(&notes, 0)], [1.0, 0.5]);
    }
}
