//! Estimates what a turn saved, net of the cache misses that compacting causes.
//!
//! One of two prompts reached the provider: ours, or under `--observe` the client's. That prompt
//! costs what the provider reported. The other is simulated by the rules of the model's cache, and
//! corrected by that report. An unchanged request saves exactly nothing.

use std::time::Instant;

use history_agent::core::{Message, Role};
use history_agent::format::billing::{
    Baseline, BaselineLimits, Breakpoints, Growth, Observation, PromptCache,
};
use history_agent::format::{Codec, Prices, Route, Usage};
use history_agent::{Compacted, Compactor, History};
use tokio_util::sync::CancellationToken;

use crate::failure::Failure;

/// Tokens by our own count, each with the request's tools and system prompt.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizes {
    /// The request as the client sent it.
    pub whole: u64,
    /// The prompt that was made of it.
    pub sent: u64,
}

/// What the estimate needs of the client's request.
pub(crate) struct Terms {
    /// For each number of leading messages from 0 on, their tokens.
    totals: Vec<u64>,
    /// The tokens that each earlier request had, oldest first: all that precedes each reply.
    earlier_requests: Vec<u64>,
    codec: Codec,
    breakpoints: Breakpoints,
    prices: Prices,
    /// The model's limit is the one that the upstream has named, if that is lower.
    limits: BaselineLimits,
    /// The tokens that the budget sets aside for the reply, which are not billed.
    reply_reserve: u64,
}

/// What a turn leaves for the estimate of the next.
#[derive(Clone)]
pub(crate) struct Previous {
    /// What the provider has cached of our prompt.
    cache: PromptCache,
    at: Instant,
    /// Whether the provider has ever reported a cache read or write in this conversation.
    has_cached: bool,
    /// The size of the prompt that the provider got, in our count and in its own.
    sizes: Option<(u64, u64)>,
    growth: Growth,
}

pub(crate) struct Facts<'a> {
    pub terms: &'a Terms,
    pub prompt: &'a Compacted,
    pub sizes: Sizes,
    pub has_compacted: bool,
    /// Whether the provider got our prompt, rather than the client's request.
    pub was_sent: bool,
    pub at: Instant,
    pub usage: Option<Usage>,
}

pub(crate) struct Saving {
    pub sizes: Sizes,
    pub has_compacted: bool,
    /// Whether the client's request was too long for the model, so that the baseline is shorter.
    pub is_over_limit: bool,
    pub usage: Option<Usage>,
    /// What the turn would cost without the proxy and with it, in uncached input tokens.
    pub baseline_cost: f64,
    pub sent_cost: f64,
    /// The dollars of one such token.
    pub price: Option<f64>,
}

impl Terms {
    /// Counts the messages that are new in `history`. `context` is the size that the upstream has
    /// named for the model's context.
    pub fn new(
        compactor: &Compactor,
        route: &Route,
        context: Option<u64>,
        history: &History,
        cancellation: &CancellationToken,
    ) -> Result<Self, Failure> {
        let (mut totals, mut earlier_requests) = (vec![0], Vec::new());
        let (mut total, mut last_role) = (0_u64, Role::Assistant);
        for (role, tokens) in history.counts() {
            if cancellation.is_cancelled() {
                return Err(Failure::Abandoned);
            }
            if role == Role::Assistant && last_role != Role::Assistant {
                earlier_requests.push(total);
            }
            (total, last_role) = (total.saturating_add(tokens), role);
            totals.push(total);
        }
        let (document, request) = (history.document(), history.document().request());
        // The codec may be that of an earlier request, whose headers asked for another window.
        let codec = history.codec().clone().with_asked_window(route.window);
        let breakpoints = codec.breakpoints(request, document.messages());
        let mut limits = BaselineLimits::new(&codec, request);
        limits.model = limits.model.into_iter().chain(context).min();
        let (prices, reply_reserve) =
            (codec.prices_at(request, &breakpoints), compactor.reply_reserve());
        Ok(Self { totals, earlier_requests, codec, breakpoints, prices, limits, reply_reserve })
    }

    pub fn sizes(&self, prompt: &Compacted) -> Sizes {
        let beside = prompt.report().reserved;
        let whole = self.tokens_within(self.messages()).saturating_add(beside);
        let sent = prompt.iter().map(|it| it.tokens).fold(beside, u64::saturating_add);
        Sizes { whole, sent: if prompt.is_unchanged() { whole } else { sent } }
    }

    fn messages(&self) -> usize {
        self.totals.len() - 1
    }

    /// The tokens of this many of the first `messages`.
    fn tokens_within(&self, messages: usize) -> u64 {
        self.totals[messages.min(self.messages())]
    }
}

/// `previous` is what the conversation's latest accepted prompt left.
pub(crate) fn estimate(facts: &Facts<'_>, previous: Option<Previous>) -> (Saving, Previous) {
    let Facts { terms, prompt, was_sent, at, .. } = *facts;
    let prices = &terms.prices;
    let is_new = previous.is_none();
    let mut state = previous.unwrap_or_else(|| Previous::new(at));
    let has_paused = at.duration_since(state.at) > prices.cache_lifetime;
    let reported = facts.credible_usage();
    let caches = reported.is_some_and(|it| it.cached_tokens > 0 || it.cache_write_tokens > 0);
    // A reported usage tells better than the clock whether the cache has expired.
    let has_expired = has_paused && reported.is_none();
    if has_expired {
        state.cache.expire();
    }

    let (own_breakpoints, client_breakpoints) = facts.breakpoints(caches);
    let messages = (0, prompt.iter());
    let ours = state.cache.send(facts.overhead(), messages, own_breakpoints, prices).usage;
    let sizes = reported.map(|reported| (facts.counted(), reported.prompt_tokens));
    let is_rewritten = was_sent && (is_new || facts.has_compacted);
    if let Some((before, after)) = state.sizes.zip(sizes).filter(|_| !is_rewritten) {
        state.growth.add(before, after);
    }
    let (fixed, growth) = (facts.fixed(), state.growth);
    let observe = |simulated: Usage| {
        let reported = with_writes(reported?, simulated, prices, state.has_cached || caches);
        Some(Observation { reported, simulated, fixed, growth, is_rewritten })
    };

    let limit = terms.limits.under(prompt.report().soft_max());
    let limit = match was_sent && !prompt.is_unchanged() {
        true => limit.map(|limit| observe(ours).map_or(limit, |it| it.as_counted(limit))),
        // The provider has accepted the client's request.
        false => Some(u64::MAX),
    };
    let (baseline, is_over_limit) = facts.baseline(&client_breakpoints, limit, has_expired);
    let (baseline, ours) = match observe(if was_sent { ours } else { baseline }) {
        None if prompt.is_unchanged() => (ours, ours),
        None => (baseline, ours),
        Some(seen) if prompt.is_unchanged() => (seen.reported, seen.reported),
        Some(seen) if !was_sent => (seen.reported, seen.usage_of(ours, seen.has_lapsed())),
        Some(seen) => {
            // At a compaction there are only these signs of a lapse.
            let never_caches = !(state.has_cached || caches);
            let has_lapsed = match facts.has_compacted && !is_new {
                true => has_paused || never_caches || missed_system_prompt(&seen, prices),
                false => seen.has_lapsed(),
            };
            (seen.usage_of(baseline, has_lapsed), seen.reported)
        }
    };

    // A conversation that is new to us, as after a restart, may well be in the provider's cache.
    // The compactions that were just made again are then old ones.
    let goes_on = is_new && was_sent && ours.cached_tokens > fixed.midpoint(facts.sizes.sent);
    let saving = Saving {
        sizes: facts.sizes,
        has_compacted: facts.has_compacted && !goes_on,
        is_over_limit,
        usage: facts.usage,
        baseline_cost: prices.cost(baseline),
        sent_cost: prices.cost(ours),
        price: prices.dollars_per_token,
    };
    (saving, Previous { at, has_cached: state.has_cached || caches, sizes, ..state })
}

/// Some gateways report cache reads, but not the writes that the model charges for. All that was
/// not read then counts as written, if the provider `caches` and the prompt asks for a write.
fn with_writes(reported: Usage, simulated: Usage, prices: &Prices, caches: bool) -> Usage {
    let is_due = caches && prices.cache_write > 1.0 && simulated.cache_write_tokens > 0;
    if !is_due || reported.cache_write_tokens > 0 {
        return reported;
    }
    reported.with_cache_write_tokens(reported.prompt_tokens.saturating_sub(reported.cached_tokens))
}

/// A provider that charges for cache writes is sure to serve an unchanged system prompt with a
/// breakpoint. Near the minimum size, the error in our count would make that unsure.
fn missed_system_prompt(seen: &Observation, prices: &Prices) -> bool {
    seen.reported.cached_tokens == 0
        && seen.reported.cache_write_tokens > 0
        && seen.simulated.cached_tokens > 2 * prices.cache_minimum
}

impl Previous {
    fn new(at: Instant) -> Self {
        let (cache, growth) = Default::default();
        Self { cache, at, has_cached: false, sizes: None, growth }
    }
}

impl Facts<'_> {
    /// The billed tokens of the request that are no message.
    fn overhead(&self) -> u64 {
        self.prompt.report().reserved.saturating_sub(self.terms.reply_reserve)
    }

    fn system_messages(&self) -> impl Iterator<Item = &Message> {
        self.prompt.iter().take_while(|message| message.role == Role::System)
    }

    /// The tokens at the start of the prompt, which no compaction changes.
    fn fixed(&self) -> u64 {
        self.system_messages().fold(self.overhead(), |sum, it| sum.saturating_add(it.tokens))
    }

    /// Our count of the prompt that the provider got.
    fn counted(&self) -> u64 {
        let tokens = if self.was_sent { self.sizes.sent } else { self.sizes.whole };
        tokens.saturating_sub(self.terms.reply_reserve)
    }

    /// The reported usage, unless it sums several turns or is too small to be the prompt's, as
    /// when a server silently truncates.
    fn credible_usage(&self) -> Option<Usage> {
        self.usage.filter(|usage| !usage.summed && usage.prompt_tokens > self.counted() / 2)
    }

    /// The breakpoints of our prompt, and those of the client's request. If the provider `caches` a
    /// prompt that has none, a gateway adds them, and would add them to the other prompt too.
    fn breakpoints(&self, caches: bool) -> (Breakpoints, Breakpoints) {
        let (messages, client) = (self.prompt.iter().len(), &self.terms.breakpoints);
        let json = self.prompt.iter().map(|message| &*message.json);
        let own = self.terms.codec.breakpoints(self.prompt.request(), json);
        let observed = if self.was_sent { &own } else { client };
        if caches && observed.is_empty() {
            let system = self.system_messages().count();
            let usual = |count| Breakpoints::usual(&self.terms.prices, system, count);
            return (usual(messages), usual(self.terms.messages()));
        }
        (own, client.clone())
    }

    /// The simulated usage of the request that the client would have sent without the proxy, and
    /// whether the model's limit makes that request shorter than the one which came. `limit` is in
    /// our count of tokens.
    fn baseline(
        &self,
        breakpoints: &Breakpoints,
        limit: Option<u64>,
        has_expired: bool,
    ) -> (Usage, bool) {
        let (overhead, fixed) = (self.overhead(), self.fixed());
        let whole = overhead.saturating_add(self.terms.tokens_within(usize::MAX));
        let mut agent = Baseline::new(limit, self.prompt.report().soft_max(), fixed);
        for &tokens in &self.terms.earlier_requests {
            agent.next_prompt(overhead.saturating_add(tokens));
        }
        let prompt = agent.next_prompt(whole);

        let cacheable = breakpoints.longest(self.terms.messages()).map_or(0, |messages| {
            let marked = overhead.saturating_add(self.terms.tokens_within(messages));
            prompt.tokens.saturating_sub(whole - marked).max(marked.min(fixed))
        });
        let found = if has_expired { 0 } else { prompt.unchanged };
        (self.terms.prices.usage(prompt.tokens, found, cacheable), prompt.tokens < whole)
    }
}
