//! Adjusts the budget for the part of a prompt that no compaction can take away.

use history_core::{Budget, Message};
use history_policy::{Oversize, View};

use crate::{auto::kept_of, correction::Correction, setup::Setup};

/// An agent cannot work with less than one part in this many of `max` for its calls and results.
const LEAST_ROOM: u64 = 4;

/// The budget that a view is compacted to.
#[derive(Clone, Copy)]
pub(crate) struct Workable {
    pub budget: Budget,
    /// The tokens that must stay, with what the budget reserves. It is 0 if they were not sought.
    pub fixed: u64,
    /// The tokens that must stay, if they leave no room to work in under the `max` that was asked for.
    pub crowding: Option<u64>,
    /// Whether `budget` has a higher `max` for that reason.
    pub is_raised: bool,
}

impl Workable {
    /// `budget` as it is.
    pub fn given(budget: Budget) -> Self {
        Self { budget, fixed: 0, crowding: None, is_raised: false }
    }

    /// `budget`, unless what must stay of `view` leaves the agent no room to work in. Results would
    /// then be cut to nothing, and often the budget would be missed all the same. So the agent gets
    /// half of `max` beside what must stay, as far as the model takes that.
    pub fn of(
        setup: &Setup,
        view: &View<Message>,
        budget: Budget,
        correction: &Correction,
    ) -> Self {
        let Setup { policy, codec, .. } = setup;
        let tokens = policy.fixed_tokens(view, codec, budget);
        let (fixed, max) = (tokens.total.saturating_add(budget.reserved()), budget.max());
        let with = |max, target: u64| {
            Budget::new(max, target.clamp(1, max))
                .map_or(budget, |it| it.reserve(budget.reserved()))
        };

        let is_crowded = fixed > max - max / LEAST_ROOM && policy.oversize() == Oversize::Shorten;
        let crowding = is_crowded.then_some(fixed);
        if is_crowded {
            // With no known limit, `max` may be that limit. It is passed only if it must be anyway.
            let unknown = if fixed >= max { u64::MAX } else { max };
            let limit = correction.ceiling(setup.input_limit().unwrap_or(unknown), max);
            let raised = fixed.saturating_add(max / 2).min(limit);
            if raised > max.max(fixed) {
                // With no summary there is no reason to keep more than a plain cut would.
                let target = if policy.summarizes() {
                    fixed + kept_of(raised - fixed)
                } else {
                    budget.target()
                };
                return Self { budget: with(raised, target), fixed, crowding, is_raised: true };
            }
        }
        // Such a target lies seven tenths of the way from the system prompt and tools to `max`.
        // Standing instructions are as fixed as those are.
        let instructions = if setup.derived.target { tokens.instructions } else { 0 };
        let extra = instructions - kept_of(instructions);
        let target = match setup.room.filter(|_| setup.derived.target) {
            Some(room) => fixed.saturating_add(kept_of(room.tokens.min(max.saturating_sub(fixed)))),
            None => budget.target().saturating_add(extra),
        };
        Self { budget: with(max, target), fixed, crowding, is_raised: false }
    }

    /// What to tell the caller, who asked for this `max`.
    pub fn warning(&self, max: u64) -> Option<String> {
        let outcome = if self.is_raised { "the prompt goes over" } else { "results are cut short" };
        Some(format!(
            "the tools, instructions and current request take {} tokens, which leaves no room to work \
             within a max of {max}, so {outcome}; raise the max",
            self.crowding?
        ))
    }
}
