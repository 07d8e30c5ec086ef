//! The one ranking of messages and their passages, for recall, look-ups and searches.
//!
//! Each word of a query weighs by how few messages have it, so no list of any language's common
//! words is needed. A passage scores the share of that weight which it has itself or finds nearby,
//! plus its message's nearness in meaning. The user's words and newer messages count a little more.
//!
//! It works in two steps. The index alone gives [`candidates`](Ranking::candidates), and only those
//! are read and given a [`score`](Ranking::score).

use std::collections::BTreeMap;
use std::ops::Range;

use crate::{Archive, text, words::rarity};

/// Of a longer query, only this many bytes at each end are searched for.
const END: usize = 400;
/// Each word is one query of the index. The longest are taken, as they tend to be the rarest.
const MOST_WORDS: usize = 48;
/// A search counts a word for this many of its newest messages.
const MOST_MATCHES: usize = 1_000;
/// How many messages are asked for by meaning.
const NEAREST: usize = 64;
/// The least nearness at which a message is found by its meaning alone. Something is nearest even to
/// a query that means nothing.
const NEAR: f32 = 0.1;
/// A passage ends at the first sentence's end after this many bytes.
const PASSAGE: usize = 320;

/// How far a word that a passage lacks counts if the message at this distance has it. An answer often
/// has none of the words that its question had.
const NEARBY: [(i64, f32); 5] = [(-2, 0.25), (-1, 0.6), (0, 0.4), (1, 0.4), (2, 0.25)];
/// Only the user can say what the user did or wants, while a reply mostly repeats it.
const USERS_WORDS: f32 = 1.25;
/// The number of later messages at which a message's score has fallen by a tenth. Each doubling of
/// the age takes about another tenth.
const AGEING: f32 = 200.0;

/// What becomes of a query's words that many messages have.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CommonWords {
    /// Common words count for the little that they tell. A search may have no other words.
    Kept,
    /// A word is left out if an eighth of the messages have it, or 400. That keeps recall fast, as it
    /// ranks on every turn.
    Ignored,
}

/// What one query has found in an archive's index.
pub(crate) struct Ranking<'a, M> {
    archive: &'a dyn Archive<M>,
    words: Vec<Word>,
    /// From 0 to 1, how far each message stands out as near in meaning.
    nearness: BTreeMap<u64, f32>,
    /// The positions that may be found. The last is that of the newest message.
    within: Range<u64>,
}

struct Word {
    word: String,
    /// Its share of the query's weight.
    weight: f32,
    /// The messages that have it, oldest first.
    positions: Vec<u64>,
}

impl<'a, M> Ranking<'a, M> {
    /// Looks up the words of `query`, for the messages at the positions `within`.
    pub async fn by_words(
        archive: &'a dyn Archive<M>,
        query: &str,
        within: Range<u64>,
        common: CommonWords,
    ) -> Self {
        let (start, rest) = query.split_at(query.floor_char_boundary(END));
        let end = &rest[rest.ceil_char_boundary(rest.len().saturating_sub(END))..];
        let mut wanted = archive.words(&format!("{start}{end}"));
        wanted.sort_by_key(|word| std::cmp::Reverse(word.len()));
        wanted.truncate(MOST_WORDS);

        let messages = usize::try_from(within.end).unwrap_or(usize::MAX);
        let limit = match common {
            CommonWords::Kept => MOST_MATCHES,
            CommonWords::Ignored => (messages / 8).clamp(8, 400),
        };
        let weight_of = |having: usize, all: usize| libm::powf(rarity(having, all).max(0.0), 1.5);
        let (mut words, mut whole) = (Vec::new(), 0.0);
        for word in wanted {
            // The index may also have the request itself.
            let mut positions = archive.find(&word, limit + 1).await;
            positions.retain(|position| *position < within.end);
            positions.truncate(limit);
            // Of the messages before the oldest one found, nothing is known.
            let unseen = positions.get(limit - 1).map(|oldest| *oldest as usize);
            if unseen.is_some() && common == CommonWords::Ignored {
                continue;
            }
            let weight = weight_of(positions.len(), messages - unseen.unwrap_or(0));
            // A word that nobody has used may be another word for one that was.
            whole += if positions.is_empty() { weight / 2.0 } else { weight };
            positions.reverse();
            words.push(Word { word, weight, positions });
        }
        // A query as weak as "Thanks!" must not match in full.
        let whole = f32::max(whole, weight_of(1, messages.max(2)));
        words.iter_mut().for_each(|word| word.weight /= whole);
        Self { archive, words, nearness: BTreeMap::new(), within }
    }

    /// Adds the messages that are near to `query` in meaning, if the archive has vectors.
    ///
    /// Each model has its own range of similarities. So a message counts by how far it stands above
    /// the middle one of those found, on the way to a perfect match.
    pub async fn with_meaning(mut self, query: &str) -> Self {
        let nearest = self.archive.nearest(query, self.within.clone(), NEAREST).await;
        if let Some(&(_, middle)) = nearest.get(nearest.len() / 2) {
            let above = nearest.into_iter().filter(|(_, similarity)| *similarity > middle);
            let nearness =
                |similarity: f32| (similarity - middle) / (1.0 - middle).max(f32::EPSILON);
            self.nearness = above.map(|(position, it)| (position, nearness(it))).collect();
        }
        self
    }

    /// The share of the query's words that each message has, by their weight.
    pub fn matches(&self) -> BTreeMap<u64, f32> {
        let mut matches = BTreeMap::new();
        for Word { weight, positions, .. } in &self.words {
            for position in positions.iter().filter(|it| self.within.contains(it)) {
                *matches.entry(*position).or_default() += weight;
            }
        }
        matches
    }

    /// Whether the message at `position` was found by its meaning.
    pub fn is_near(&self, position: u64) -> bool {
        self.nearness.get(&position).is_some_and(|nearness| *nearness >= NEAR)
    }

    /// The messages that match or are next to one that does, the most promising first. Each comes
    /// with the most that one of its passages can score.
    pub fn candidates(&self) -> Vec<(u64, f32)> {
        let mut bounds = BTreeMap::<u64, f32>::new();
        let nearness = self.nearness.iter().map(|(position, it)| (*position, *it));
        for (position, share) in self.matches().into_iter().chain(nearness) {
            for (distance, counts) in NEARBY {
                let counts = if distance == 0 { 1.0 } else { counts };
                let near = position.checked_add_signed(-distance);
                if let Some(near) = near.filter(|near| self.within.contains(near)) {
                    *bounds.entry(near).or_default() += counts * share;
                }
            }
        }
        let bound = |(position, it): (u64, f32)| (position, it * USERS_WORDS * self.age(position));
        let mut candidates = Vec::from_iter(bounds.into_iter().rev().map(bound));
        candidates.sort_by(|a, b| b.1.total_cmp(&a.1));
        candidates
    }

    /// The score of each of the `passages` that the message at `position` consists of. With each
    /// comes whether the user said it. A passage with all of the query's words scores about 1.
    pub fn score(&self, position: u64, passages: &[(&str, bool)]) -> Vec<f32> {
        // A long message has most words somewhere, which says little of any one passage.
        let spread = (passages.len().max(1) as f32).sqrt();
        let nearby = |has: &dyn Fn(u64) -> f32| {
            let at = |distance| position.checked_add_signed(distance).map_or(0.0, has);
            NEARBY.map(|(distance, counts)| counts * at(distance) / spread)
        };
        // Each place that has a word counts for its share of what the other places have left.
        let uncounted = |Word { positions, .. }: &Word| -> f32 {
            let counted = nearby(&|at| f32::from(positions.binary_search(&at).is_ok()));
            counted.iter().map(|counts| 1.0 - counts).product()
        };
        let uncounted = Vec::from_iter(self.words.iter().map(uncounted));
        let nearness = |at| self.nearness.get(&at).copied().unwrap_or(0.0);
        let around = nearby(&|at| if at == position { 0.0 } else { nearness(at) });
        let meaning = nearness(position) / spread + around.iter().sum::<f32>();

        let score = |&(text, is_users): &(&str, bool)| {
            // In a call's arguments, an escaped line break would hide the word after it.
            let own = self.archive.words(&text.replace("\\n", " ").replace("\\t", " "));
            let share = |(word, uncounted): (&Word, &f32)| {
                word.weight * if own.contains(&word.word) { 1.0 } else { 1.0 - uncounted }
            };
            let words: f32 = self.words.iter().zip(&uncounted).map(share).sum();
            (words + meaning) * self.age(position) * if is_users { USERS_WORDS } else { 1.0 }
        };
        passages.iter().map(score).collect()
    }

    fn age(&self, position: u64) -> f32 {
        let later = self.within.end.saturating_sub(position);
        libm::powf(1.0 + later as f32 / AGEING, -0.15)
    }
}

/// The passages of `text`. Put end to end they give it back.
pub(crate) fn passages(text: &str) -> Vec<&str> {
    let (mut passages, mut start, mut end) = (Vec::new(), 0, 0);
    for sentence in text::sentences(text) {
        if end - start >= PASSAGE && !sentence.trim().is_empty() {
            passages.push(&text[start..end]);
            start = end;
        }
        end += sentence.len();
    }
    passages.extend(Some(&text[start..]).filter(|rest| !rest.is_empty()));
    passages
}
