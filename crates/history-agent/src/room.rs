//! The soft limit on a history's size, and when a compaction pays for the cache that it breaks.

use history_core::{Budget, Message, Role};
use history_format::Prices;
use history_policy::View;

/// A conversation's first compaction may cost this share of what the conversation has cost so far.
/// If the run ends right after it, that is all that is lost. The promise is a tenth, and the rest
/// is a margin for miscounting.
const FIRST_COST_SHARE: f64 = 0.08;

/// The room that was asked for, as it applies to one request.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Room {
    /// What the history may take.
    pub tokens: u64,
    /// The tokens of the tools, the system prompt and the reply, which no compaction changes.
    pub preamble: u64,
    pub prices: Prices,
}

/// What a compaction would leave of a prompt, in tokens.
#[derive(Clone, Copy)]
pub(crate) struct Remainder {
    /// What stays in any case: the preamble, the standing instructions and the current request.
    pub fixed: u64,
    /// That and the history that would be kept.
    pub target: u64,
}

impl Room {
    /// `budget`, with no higher `max` than the room implies. Limits that are a share of `max`, such
    /// as the cap on a result, go by this.
    pub fn narrow(&self, budget: Budget) -> Budget {
        let max = self.preamble.saturating_add(self.tokens).clamp(budget.target(), budget.max());
        Budget::new(max, budget.target()).map_or(budget, |it| it.reserve(budget.reserved()))
    }

    /// How far a prompt of `tokens` is on its way from the target, at 0, to outgrowing the room, at 1.
    pub fn growth(&self, tokens: u64, Remainder { fixed, target }: Remainder) -> f64 {
        let way = fixed.saturating_add(self.tokens).saturating_sub(target).saturating_add(1);
        tokens.saturating_sub(target) as f64 / way as f64
    }

    /// How near a compaction of `view` is. At 1 or above it is due, which takes all of these:
    ///
    /// - The history has outgrown the room.
    /// - Reading the part that would leave from the cache, turn after turn, has cost as much as
    ///   writing the shorter prompt will. With a steady growth, that interval is the cheapest.
    /// - If it is the first compaction, it costs little beside the run so far. Later ones are paid
    ///   for by what the earlier ones have saved.
    pub fn progress(&self, view: &View<Message>, reserved: u64, remainder: Remainder) -> f64 {
        let Remainder { fixed, target } = remainder;
        let Prices { cache_read, cache_write, .. } = self.prices;
        // The prompt before each of the model's replies, as far as the view still shows it.
        let (mut tokens, mut was_reply) = (reserved, false);
        let (mut read, mut read_above_target) = (0.0, 0.0);
        for message in view.messages() {
            let is_reply = message.role == Role::Assistant;
            if is_reply && !was_reply {
                read += tokens as f64;
                read_above_target += tokens.saturating_sub(target) as f64;
            }
            (tokens, was_reply) = (tokens.saturating_add(message.tokens), is_reply);
        }
        let growth = self.growth(tokens, remainder);

        // Only the first compaction moves the standing instructions.
        let is_first = view.originals().count() == view.pushed();
        let rewritten = target.saturating_sub(if is_first { self.preamble } else { fixed });
        let cost = rewritten as f64 * (cache_write - cache_read);
        if cost <= 0.0 {
            return growth;
        }
        let spent = tokens as f64 * cache_write + read * cache_read;
        let affordable = if is_first { spent * FIRST_COST_SHARE / cost } else { f64::INFINITY };
        growth.min(read_above_target * cache_read / cost).min(affordable)
    }
}
