//! What the prompts of one conversation cost in dollars, under the terms of its model's cache.

use std::collections::{HashMap, HashSet, VecDeque};

use history_core::{Message, Role};
use history_format::{Codec, Document, Prices, Usage};
use history_source::logs::Recording;

use super::hash::hash;
use super::tally::{Comparison, Tally};

pub struct Billing {
    model: Option<String>,
    prices: Prices,
    /// The tokens that the request has besides its messages.
    overhead: u64,
    /// The tokens that the provider counted in the first prompt beyond what the log holds. They
    /// are the agent's system prompt and tools, which every prompt has.
    unlogged: u64,
    /// The position of the first reply, and of those that came after the cache had expired.
    first_reply: Option<usize>,
    expired: HashSet<usize>,
    /// What the log's own usage comes to, in uncached input tokens.
    recorded: Option<f64>,
}

impl Billing {
    /// `history` is the document's, after repair.
    pub fn new(
        codec: &Codec,
        document: &Document,
        history: &[Message],
        recording: Option<&Recording>,
    ) -> Self {
        let prices = codec.prices(document.request());
        let overhead = codec.overhead(document.request());
        let overhead = codec.overhead_beside(overhead, document.messages().next()).total();
        let first_reply = history.iter().position(|message| message.role == Role::Assistant);
        let opening = history.iter().take(first_reply.unwrap_or(0));
        let counted = opening.fold(overhead, |sum, message| sum.saturating_add(message.tokens));
        let usage = recording.map_or(&[][..], |recording| &recording.usage);
        Self {
            model: codec.model().map(Into::into),
            prices,
            overhead,
            unlogged: usage.first().map_or(0, |first| first.prompt_tokens.saturating_sub(counted)),
            first_reply,
            expired: recording.map(|it| expired(it, history, &prices)).unwrap_or_default(),
            recorded: usage.iter().map(|usage| prices.cost(*usage)).reduce(|sum, it| sum + it),
        }
    }

    /// Whether the cache had expired when the reply at this position was asked for.
    pub fn has_expired(&self, reply: usize) -> bool {
        self.expired.contains(&reply)
    }

    /// Adds the cost to the tally of the prompt before `reply`. Its tokens include `reserved`,
    /// which may have room for the reply in it, and that is not paid for.
    pub fn charge(&self, tally: Tally, reply: usize, reserved: u64) -> Tally {
        let fixed = self.overhead.saturating_add(self.unlogged);
        let [prompt, same] =
            [tally.sent, tally.cached].map(|it| it.saturating_sub(reserved).saturating_add(fixed));
        let is_warm = self.first_reply != Some(reply) && !self.has_expired(reply);
        let read = if is_warm && same >= self.prices.cache_minimum { same } else { 0 };
        let written =
            if prompt >= self.prices.cache_minimum { prompt.saturating_sub(read) } else { 0 };
        let cost = self.prices.cost(Usage::new(prompt, read).with_cache_write_tokens(written));
        let dollars = cost * self.prices.dollars_per_token.unwrap_or(0.0);
        Tally { dollars, missed: if read == 0 { tally.cached } else { 0 }, ..tally }
    }

    /// A comparison with no figures yet, which says what its dollars rest on.
    pub fn basis(&self) -> Comparison {
        let mut basis = Comparison { conversations: 1, ..Comparison::default() };
        match (self.first_reply, self.prices.dollars_per_token) {
            (None, _) => {}
            (Some(_), None) => {
                basis.unpriced = 1;
                basis.unpriced_models.extend(self.model.clone());
            }
            (Some(_), Some(price)) => {
                basis.models.extend(self.model.clone());
                basis.unlogged = self.unlogged;
                basis.recorded_dollars = self.recorded.unwrap_or(0.0) * price;
                basis.unrecorded = self.recorded.is_none().into();
            }
        }
        basis
    }
}

/// The positions of the replies that came more than a cache's lifetime after the reply before.
fn expired(recording: &Recording, history: &[Message], prices: &Prices) -> HashSet<usize> {
    // Repairs move messages, so each is found by its text. One that was rewritten has no time.
    let mut times: HashMap<u64, VecDeque<_>> = HashMap::new();
    for entry in &recording.entries {
        times.entry(hash(&entry.json)).or_default().push_back(entry.time);
    }
    let (mut expired, mut previous) = (HashSet::new(), None);
    for (at, message) in history.iter().enumerate().filter(|it| it.1.role == Role::Assistant) {
        let time = times.get_mut(&hash(&message.json)).and_then(VecDeque::pop_front).flatten();
        let pause = time.zip(previous).and_then(|(now, before)| now.duration_since(before).ok());
        if pause.is_some_and(|pause| pause > prices.cache_lifetime) {
            expired.insert(at);
        }
        previous = time;
    }
    expired
}
