//! Ranks a conversation's messages for a text, the same for every store.

use std::collections::BTreeMap;

use super::{Store, StoreError, Stored, Words};

/// Each term costs a query, so only this many are used.
const TERMS: usize = 64;
/// A term counts for this many of its newest messages. One with more tells little.
const COMMON: usize = 1_000;

pub(super) async fn search<S: Store + ?Sized>(
    store: &S,
    conversation: &str,
    text: &str,
    limit: usize,
) -> Result<Vec<Stored>, StoreError> {
    let terms = Words::terms(text, TERMS);
    let Some(state) = store.state(conversation).await?.filter(|_| !terms.is_empty()) else {
        return Ok(Vec::new());
    };
    let mut best = store.find(conversation, &Words::union(&terms), limit).await?;
    if best.len() < limit && terms.len() > 1 {
        let mut scores = BTreeMap::<u64, f64>::new();
        for term in &terms {
            let found = store.find(conversation, term, COMMON).await?;
            let weight = rarity(&found, state.messages);
            found.into_iter().for_each(|position| *scores.entry(position).or_default() += weight);
        }
        for position in &best {
            scores.remove(position);
        }
        let mut others = Vec::from_iter(scores.into_iter().rev());
        others.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        best.extend(others.iter().map(|(position, _)| position).take(limit - best.len()));
    }
    let mut hits = Vec::new();
    for position in best {
        hits.extend(store.read(conversation, position..=position).await?);
    }
    Ok(hits)
}

/// The inverse document frequency, as BM25 has it, over the stretch that was looked at.
fn rarity(found: &[u64], messages: u64) -> f64 {
    let unseen = found.get(COMMON - 1).map_or(0, |oldest| oldest.saturating_sub(1));
    let without = messages.saturating_sub(unseen).saturating_sub(found.len() as u64);
    ((without as f64 + 0.5) / (found.len() as f64 + 0.5)).ln_1p()
}
