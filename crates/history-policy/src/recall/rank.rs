//! Decides whether a request is about what has left, and ranks the passages for it.
//!
//! A word weighs by how few messages have it, so no list of any language's common words is needed.

use std::collections::{BTreeMap, HashSet};

use super::{Archive, passages::Passage};
use crate::{shapes::QUESTION_MARKS, words::rarity};

/// Of a longer request, only this many bytes at each end are searched for.
const END: usize = 400;
/// Each word is one lookup in the index. The longest are taken, as they tend to be the rarest.
const MOST_WORDS: usize = 48;
/// The most messages that are read.
const MOST_READ: usize = 48;
/// The most passages that are offered for the room that there is.
const MOST_PASSAGES: usize = 64;

// What the best message must match before anything is recalled.

/// Its share of the weight of a question's words, and of any other request's.
const OF_A_QUESTION: f32 = 0.35;
const OF_A_STATEMENT: f32 = 0.8;
/// The most and the least that this share comes to, in words that only one message has.
const ENOUGH: f32 = 3.5;
const LEAST: f32 = 0.6;
/// Its share of the score of the best message that the prompt still shows.
const OF_THE_SHOWN: f32 = 0.7;
/// The share of all this that must be in one passage, rather than spread over a long message.
const IN_ONE_PASSAGE: f32 = 0.8;

// What a passage gains from the words around it.
const OWN_MESSAGE: f32 = 0.3;
const MESSAGE_BEFORE: f32 = 0.3;
const MESSAGE_AFTER: f32 = 0.15;
/// Only the user can say what the user did or wants, while a reply mostly repeats it.
const USERS_WORDS: f32 = 1.5;

pub(super) struct Query {
    /// The request's words that tell messages apart, with their weights.
    weights: BTreeMap<String, f32>,
    /// The weight of the words that each message has, for those that have left.
    scores: BTreeMap<u64, f32>,
    /// The least that the best passage has to score.
    threshold: f32,
}

impl Query {
    /// `None` means that nothing that has left matches well enough to be read.
    pub async fn new<M>(
        request: &str,
        archive: &dyn Archive<M>,
        shown: HashSet<u64>,
    ) -> Option<Self> {
        let newest = *shown.iter().max()?;
        let (start, rest) = request.split_at(request.floor_char_boundary(END));
        let mut words = archive.words(&format!(
            "{start}{}",
            &rest[rest.ceil_char_boundary(rest.len().saturating_sub(END))..]
        ));
        words.sort_by_key(|word| std::cmp::Reverse(word.len()));
        words.truncate(MOST_WORDS);

        // A word that so many messages have says nothing, and there is no need to list them all.
        let common = usize::try_from(newest / 5).unwrap_or(usize::MAX).clamp(8, 400);
        let messages = usize::try_from(newest + 1).unwrap_or(usize::MAX);
        let (mut weights, mut scores, mut whole) = (BTreeMap::new(), BTreeMap::new(), 0.0);
        for word in words {
            let mut found = archive.find(&word, common + 1).await;
            found.retain(|position| *position < newest);
            if found.len() < common {
                let weight = rarity(found.len(), messages);
                // A word that nobody has used is most likely another form of one that was.
                whole += if found.is_empty() { weight / 2.0 } else { weight };
                found
                    .into_iter()
                    .for_each(|position| *scores.entry(position).or_default() += weight);
                weights.insert(word, weight);
            }
        }
        let in_prompt =
            shown.iter().filter_map(|position| scores.remove(position)).fold(0.0, f32::max);

        // One rare word must do for a short question, but not for a long request.
        let asks = request.contains(QUESTION_MARKS);
        let rare = rarity(1, messages);
        let share = if asks { OF_A_QUESTION } else { OF_A_STATEMENT };
        let threshold =
            (whole * share).min(rare * ENOUGH).max(rare * LEAST).max(in_prompt * OF_THE_SHOWN);
        scores.values().any(|score| *score >= threshold).then_some(Self {
            weights,
            scores,
            threshold,
        })
    }

    /// The messages that are worth reading.
    pub fn candidates(&self) -> Vec<u64> {
        let mut positions = Vec::from_iter(self.scores.keys().copied());
        let score = |position: &u64| self.scores[position] + self.context(*position);
        positions.sort_by(|a, b| score(b).total_cmp(&score(a)).then(b.cmp(a)));
        positions.truncate(MOST_READ);
        positions
    }

    /// The passages that are worth their place, best first, or `None` if the best is too weak.
    pub fn rank<M>(
        &self,
        passages: Vec<Passage>,
        archive: &dyn Archive<M>,
        is_shown: impl Fn(&Passage) -> bool,
    ) -> Option<Vec<Passage>> {
        let own = |passage: &Passage| -> f32 {
            archive.words(&passage.text).iter().filter_map(|word| self.weights.get(word)).sum()
        };
        let mut scored = Vec::from_iter(passages.into_iter().map(|it| (own(&it), it)));
        scored.iter().any(|(own, _)| *own >= self.threshold * IN_ONE_PASSAGE).then_some(())?;
        // What the rest of its message and its neighbours say is what a passage is about, too.
        for (score, Passage { position, is_users, .. }) in &mut scored {
            *score += OWN_MESSAGE * self.scores[position] + self.context(*position);
            *score *= if *is_users { USERS_WORDS } else { 1.0 };
        }
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        let least = scored.first()?.0 / 2.0;
        let good = scored.into_iter().take_while(|(score, _)| *score >= least).map(|(_, it)| it);
        Some(good.filter(|passage| !is_shown(passage)).take(MOST_PASSAGES).collect())
    }

    /// An answer often has none of the words that its question had.
    fn context(&self, position: u64) -> f32 {
        let score = |position| self.scores.get(&position).copied().unwrap_or(0.0);
        MESSAGE_BEFORE * score(position.wrapping_sub(1)) + MESSAGE_AFTER * score(position + 1)
    }
}
