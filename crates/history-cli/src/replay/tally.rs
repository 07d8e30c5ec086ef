//! What a replay adds up.

use std::collections::BTreeSet;

/// Sums over turns; one turn is the least of them.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub turns: u64,
    pub compactions: u64,
    pub sent: u64,
    /// What a cache would serve that has no minimum size and never expires.
    pub cached: u64,
    /// The part of that which the model's own cache would not serve.
    pub missed: u64,
    pub billed: Bill,
    /// In how many conversations the bill is higher than the baseline's.
    pub dearer: u64,
    pub over_max: u64,
    /// Values in the model's calls that came from earlier messages, and those not in its prompt.
    pub reused: u64,
    pub forgotten: u64,
}

/// What the provider would charge. With a log's usage to go by, the tokens are in the provider's
/// count, and include what the log omits.
#[derive(Clone, Copy, Default)]
pub struct Bill {
    pub tokens: u64,
    /// The part of `tokens` that is read from the cache.
    pub cached: u64,
    /// The price, in uncached input tokens.
    pub cost: f64,
    /// Nothing for a model that has no price.
    pub dollars: f64,
}

/// The figures of one conversation, or the sums of several.
#[derive(Default)]
pub struct Comparison {
    pub ours: Tally,
    pub sliding: Tally,
    pub whole: Tally,
    /// What the agent pays by itself: the usage in its log, or else the whole history as far as
    /// the model's limit allows. It has only its turns, compactions and bill.
    pub baseline: Tally,
    /// Each value of `--budgets`, and the policy's figures under it.
    pub budgets: Vec<(u64, Tally)>,
    pub conversations: u64,
    /// The models that have a price, and how many conversations had replies but no such model.
    pub models: BTreeSet<String>,
    pub unpriced: u64,
    /// The models that those conversations name.
    pub unpriced_models: BTreeSet<String>,
    /// How many conversations with replies have their usage as the baseline, and how many do not.
    pub paid: u64,
    pub unpaid: u64,
    /// How many of the latter have a price.
    pub priced_but_unpaid: u64,
    /// How many of the latter grow too long for the model, so that their baseline compacts.
    pub unpaid_and_too_long: u64,
    /// Whether a model writes the summaries.
    pub asks_a_model: bool,
    /// Whether the policy has a room. `budgets` then vary that, and not its max.
    pub has_room: bool,
    /// The most tokens of a request that any log left out.
    pub unlogged: u64,
    /// The turns that came after the cache had expired.
    pub expiries: u64,
    /// The size of the longest history, and the prompts in which it passes the model's limit.
    pub longest: u64,
    pub over_limit: u64,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.turns += other.turns;
        self.compactions += other.compactions;
        self.sent = self.sent.saturating_add(other.sent);
        self.cached = self.cached.saturating_add(other.cached);
        self.missed = self.missed.saturating_add(other.missed);
        self.billed.tokens = self.billed.tokens.saturating_add(other.billed.tokens);
        self.billed.cached = self.billed.cached.saturating_add(other.billed.cached);
        self.billed.cost += other.billed.cost;
        self.billed.dollars += other.billed.dollars;
        self.dearer += other.dearer;
        self.over_max += other.over_max;
        self.reused += other.reused;
        self.forgotten += other.forgotten;
    }

    pub fn sum<'a>(turns: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = Self::default();
        turns.into_iter().for_each(|turn| sum.add(turn));
        sum
    }
}

impl Comparison {
    /// The option that `--budgets` varies.
    pub fn varied(&self) -> &'static str {
        if self.has_room { "room" } else { "max" }
    }

    pub fn add(&mut self, other: &Self) {
        self.ours.add(&other.ours);
        self.sliding.add(&other.sliding);
        self.whole.add(&other.whole);
        self.baseline.add(&other.baseline);
        self.budgets.resize(other.budgets.len(), Default::default());
        for (sum, (max, tally)) in self.budgets.iter_mut().zip(&other.budgets) {
            sum.0 = *max;
            sum.1.add(tally);
        }
        self.conversations += other.conversations;
        self.models.extend(other.models.iter().cloned());
        self.unpriced += other.unpriced;
        self.unpriced_models.extend(other.unpriced_models.iter().cloned());
        self.paid += other.paid;
        self.unpaid += other.unpaid;
        self.priced_but_unpaid += other.priced_but_unpaid;
        self.unpaid_and_too_long += other.unpaid_and_too_long;
        self.unlogged = self.unlogged.max(other.unlogged);
        self.expiries += other.expiries;
        self.longest = self.longest.max(other.longest);
        self.over_limit += other.over_limit;
    }
}
