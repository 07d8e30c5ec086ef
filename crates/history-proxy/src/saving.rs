//! Estimates what a turn saved, net of the cache misses that compacting causes.
//!
//! The whole history and our prompt are priced by one rule, so an unchanged request saves exactly
//! nothing. The provider's usage decides whether its cache was working at the time.

use std::time::Instant;

use history_agent::format::{Prices, Usage};

/// Tokens by our own count, each with the request's tools and system prompt.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizes {
    /// The request as the client sent it.
    pub whole: u64,
    /// The client's request before that.
    pub earlier: u64,
    /// The prompt that was made of it.
    pub sent: u64,
    /// The start of the prompt, which no compaction changes.
    pub fixed: u64,
}

/// What a turn leaves for the estimate of the next.
#[derive(Clone, Copy)]
pub(crate) struct Previous {
    sent: u64,
    at: Instant,
    /// Whether the provider was seen to cache this conversation, or did not say.
    caches: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Facts {
    pub sizes: Sizes,
    pub has_compacted: bool,
    /// Whether the provider got our prompt, rather than the whole history.
    pub was_sent: bool,
    pub at: Instant,
    pub previous: Option<Previous>,
    pub usage: Option<Usage>,
    pub prices: Prices,
}

pub(crate) struct Saving {
    pub sizes: Sizes,
    pub has_compacted: bool,
    pub usage: Option<Usage>,
    /// What the two would cost, in uncached input tokens.
    pub whole_cost: f64,
    pub sent_cost: f64,
    /// The dollars of one such token.
    pub price: Option<f64>,
}

pub(crate) fn estimate(facts: &Facts) -> (Saving, Previous) {
    let Facts { sizes, has_compacted, was_sent, at, previous, usage, prices } = *facts;
    let Sizes { whole, earlier, sent, fixed } = sizes;
    // A conversation that is new to us, as after a restart, may well be in the provider's cache.
    // The compactions that were just made again are then old ones.
    let cached = usage.filter(|_| was_sent).map_or(0, |usage| usage.cached_tokens.min(sent));
    let goes_on = previous.is_none() && cached > fixed.midpoint(sent);
    let has_compacted = has_compacted && !goes_on;
    let is_rewritten = has_compacted || previous.is_none();
    let shared = match previous {
        _ if sent == whole => earlier,
        None if goes_on => cached,
        Some(previous) if !has_compacted => previous.sent.min(sent),
        _ => fixed.min(earlier),
    };

    let is_recent = |previous: &Previous| at.duration_since(previous.at) < prices.cache_lifetime;
    let (is_warm, caches) = match usage {
        // With no word from the provider, assume the cache that makes the saving smallest.
        None => (previous.as_ref().is_none_or(is_recent), true),
        Some(usage) => {
            let caches = usage.cached_tokens > 0 || usage.cache_write_tokens > 0;
            // The miss was ours, so the turn before has to tell what the whole history would have met.
            if was_sent && is_rewritten && sent != whole {
                let before = previous.map_or(caches, |it| it.caches && is_recent(&it));
                (before, caches || before)
            } else {
                (usage.cached_tokens > if was_sent { shared } else { earlier } / 2, caches)
            }
        }
    };
    let cost = |tokens: u64, shared: u64| {
        let read = if is_warm && shared >= prices.cache_minimum { shared.min(tokens) } else { 0 };
        let written = if caches && tokens >= prices.cache_minimum { tokens - read } else { 0 };
        prices.cost(Usage::new(tokens, read).with_cache_write_tokens(written))
    };
    let (whole_cost, sent_cost) = (cost(whole, earlier), cost(sent, shared));
    let saving = Saving {
        sizes,
        has_compacted,
        usage,
        whole_cost,
        sent_cost,
        price: prices.dollars_per_token,
    };
    (saving, Previous { sent, at, caches })
}
