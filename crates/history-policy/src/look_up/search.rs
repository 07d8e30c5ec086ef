//! Finds the messages that a look-up's words are about, and the best place in each.

use std::collections::{BTreeMap, BTreeSet};

use history_core::MessageLike;

use super::LookUp;
use super::answer::{HIT_BYTES, HITS, Quote};
use crate::{text::sentences, words::rarity};

/// Each word costs a query of the index, so only this many are used.
const MOST_WORDS: usize = 32;
/// A word counts for this many of its newest messages. One with more tells little.
const MOST_MATCHES: usize = 1_000;
/// The most messages that are read to find where the words stand together.
const MOST_READ: usize = 32;
/// The model can already see a message in the prompt, so it scores this share of what it would.
const SHOWN: f64 = 0.6;

impl<M: MessageLike + Send + Sync> LookUp<'_, M> {
    /// The best hits first. There is one more than are shown, if others match too.
    pub(super) async fn search(&self, query: &str) -> Vec<Quote> {
        let mut matches = BTreeMap::new();
        for word in self.archive.words(query).into_iter().take(MOST_WORDS) {
            let mut positions = self.archive.find(&word, MOST_MATCHES).await;
            positions.retain(|position| *position < self.end);
            matches.insert(word, positions);
        }
        let newest = matches.values().flatten().chain(&self.shown).max().copied().unwrap_or(0);
        let (mut weights, mut scores) = (BTreeMap::new(), BTreeMap::<u64, f64>::new());
        for (word, positions) in matches {
            let weight = f64::from(rarity(positions.len(), newest as usize + 1));
            for position in positions {
                *scores.entry(position).or_default() += weight;
            }
            weights.insert(word, weight);
        }
        let share = |position: u64| if self.shown.contains(&position) { SHOWN } else { 1.0 };
        // The sorts are stable, so of equal hits the newest comes first.
        let mut candidates = Vec::from_iter(scores.into_iter().rev());
        candidates.sort_by(|a, b| (b.1 * share(b.0)).total_cmp(&(a.1 * share(a.0))));

        let mut hits = Vec::new();
        for (position, anywhere) in candidates.into_iter().take(MOST_READ) {
            let Some(mut quote) = self.quote(position).await else { continue };
            let together;
            (quote.start, together) = self.best_place(&quote.text, &weights);
            // A long file has most words somewhere, so words that stand together count more.
            hits.push(((2.0 * together + anywhere) * share(position), quote));
        }
        hits.sort_by(|a, b| b.0.total_cmp(&a.0));
        hits.into_iter().take(HITS + 1).map(|(_, quote)| quote).collect()
    }

    /// The byte at which an excerpt of `text` shows the most of the words, and their weight there.
    fn best_place(&self, text: &str, weights: &BTreeMap<String, f64>) -> (usize, f64) {
        let (mut places, mut start) = (Vec::new(), 0);
        for sentence in sentences(text) {
            // In a call's arguments, an escaped line break would hide the word after it.
            let unescaped = sentence.replace("\\n", " ").replace("\\t", " ");
            let words = self.archive.words(&unescaped).into_iter();
            places
                .extend(words.filter(|word| weights.contains_key(word)).map(|word| (start, word)));
            start += sentence.len();
        }
        let mut best = (0, 0.0);
        for (index, (start, _)) in places.iter().enumerate() {
            let near = places[index..].iter().take_while(|(at, _)| at - start < HIT_BYTES / 2);
            let words = BTreeSet::from_iter(near.map(|(_, word)| word));
            let weight = words.into_iter().map(|word| weights[word]).sum();
            if weight > best.1 {
                best = (*start, weight);
            }
        }
        best
    }
}
