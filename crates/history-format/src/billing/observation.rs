//! Corrects a simulated usage by what the provider really reported at the same turn.

use crate::Usage;

/// Providers cache in steps of up to this many tokens, so a smaller miss is no sign of a lapse.
const LARGEST_STEP: u64 = 2048;

/// One prompt that was really sent, as the provider reported it and as we simulated it.
#[derive(Clone, Copy, Debug)]
pub struct Observation {
    /// What the provider reported.
    pub reported: Usage,
    /// What the simulation gave for the same prompt, in our count of tokens.
    pub simulated: Usage,
    /// The tokens of the tools and the system prompt, in our count. Other conversations may keep
    /// those in the cache when the rest has lapsed.
    pub fixed: u64,
    /// How the provider's count of this conversation's messages compares with ours.
    pub growth: Growth,
    /// Whether the prompt does not extend the previous one. It then misses the cache anyway, and
    /// the size of that miss tells nothing of what another prompt would have met.
    pub is_rewritten: bool,
}

/// The tokens by which a conversation's prompts have grown, in our count and in the provider's.
/// Their ratio holds for messages, whatever the error in our count of the tools.
#[derive(Clone, Copy, Debug, Default)]
pub struct Growth {
    counted: f64,
    reported: f64,
}

impl Growth {
    /// Takes two successive prompts, each as our count and the provider's. They are ignored unless
    /// the second is the larger in both.
    pub fn add(&mut self, before: (u64, u64), after: (u64, u64)) {
        if after.0 > before.0 && after.1 > before.1 {
            self.counted += (after.0 - before.0) as f64;
            self.reported += (after.1 - before.1) as f64;
        }
    }

    /// The provider's tokens for each of ours, once a prompt has grown.
    pub fn rate(&self) -> Option<f64> {
        (self.counted > 0.0).then(|| self.reported / self.counted)
    }
}

impl Observation {
    /// Whether the provider served less than half of the history that it should have had cached.
    pub fn has_lapsed(&self) -> bool {
        let expected = self.as_reported(self.simulated.cached_tokens);
        let history = expected.saturating_sub(self.as_reported(self.fixed));
        let missed = expected.saturating_sub(self.reported.cached_tokens);
        let missed_all = expected > 0 && self.reported.cached_tokens == 0;
        !self.is_rewritten && (missed_all || missed > LARGEST_STEP.max(history / 2))
    }

    /// What the provider would have reported at this turn for another prompt, whose simulated
    /// usage is `other`.
    ///
    /// The other prompt misses the cache by as many tokens as the
    /// observed one did. If the cache `has_lapsed`, it reads no more than the observed one did.
    pub fn usage_of(&self, other: Usage, has_lapsed: bool) -> Usage {
        let reported = self.reported;
        if other == self.simulated {
            return reported;
        }
        let (total, read) = (other.prompt_tokens, other.cached_tokens);
        let cacheable = read.saturating_add(other.cache_write_tokens);
        let [total, read, cacheable] = [total, read, cacheable].map(|it| self.as_reported(it));
        let expected = self.as_reported(self.simulated.cached_tokens);

        let fixed_read = read.min(self.as_reported(self.fixed)).min(reported.cached_tokens);
        let read = match self.is_rewritten {
            true => read.max(reported.cached_tokens),
            false => read.saturating_add(reported.cached_tokens).saturating_sub(expected),
        };
        let read = read.max(fixed_read).min(cacheable);
        let read = if has_lapsed { read.min(reported.cached_tokens) } else { read };
        let written = if reported.cache_write_tokens > 0 { cacheable - read } else { 0 };
        Usage::new(total, read).with_cache_write_tokens(written)
    }

    /// Converts the size of a prompt or a prefix from our count to the provider's.
    fn as_reported(&self, tokens: u64) -> u64 {
        convert(tokens, self.simulated.prompt_tokens, self.reported.prompt_tokens, self.rate())
    }

    /// Converts the size of a prompt or a prefix from the provider's count to ours.
    pub fn as_counted(&self, tokens: u64) -> u64 {
        let (from, to) = (self.reported.prompt_tokens, self.simulated.prompt_tokens);
        convert(tokens, from, to, 1.0 / self.rate())
    }

    fn rate(&self) -> f64 {
        let overall =
            self.reported.prompt_tokens as f64 / self.simulated.prompt_tokens.max(1) as f64;
        self.growth.rate().unwrap_or(overall)
    }
}

/// The observed prompt has `from` tokens in one count and `to` in the other. A smaller size keeps
/// that proportion. What a larger size adds is messages, which convert at `rate`.
fn convert(tokens: u64, from: u64, to: u64, rate: f64) -> u64 {
    let within = tokens.min(from) as f64 * to as f64 / from.max(1) as f64;
    (within + tokens.saturating_sub(from) as f64 * rate).round() as u64
}
