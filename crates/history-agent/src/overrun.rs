//! Adjusts the budget for the part of a prompt that no compaction can take away.

use history_core::{Budget, Message};
use history_policy::{Oversize, View};

use crate::{correction::Correction, setup::Setup};

/// An agent cannot work with less than one part in this many of `max` for its calls and results.
const LEAST_ROOM: u64 = 8;

/// The budget that a view is compacted to.
#[derive(Clone, Copy)]
pub(crate) struct Workable {
    pub budget: Budget,
    /// The tokens that must stay, if they are why `budget` has a higher `max` than was asked for.
    pub overrun: Option<u64>,
}

impl Workable {
    /// Whether a view of this size could need another budget. It spares most turns the work.
    pub fn may_differ(view: &View<Message>, budget: Budget) -> bool {
        leaves_no_room(view.tokens().saturating_add(budget.reserved()), budget.max())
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

        if leaves_no_room(fixed, max) && policy.oversize() == Oversize::Shorten {
            // With no known limit, `max` may be that limit. It is passed only if it must be anyway.
            let unknown = if fixed >= max { u64::MAX } else { max };
            let limit = correction.ceiling(setup.input_limit().unwrap_or(unknown), max);
            let raised = fixed.saturating_add(max / 2).min(limit);
            if raised > max.max(fixed) {
                // With no summary there is no reason to keep more than a plain cut would.
                let target = if policy.summarizes() {
                    fixed + (raised - fixed) / 8 * 5
                } else {
                    budget.target()
                };
                return Self { budget: with(raised, target), overrun: Some(fixed) };
            }
        }
        // Such a target lies five eighths of the way from the system prompt and tools to `max`.
        // Standing instructions are as fixed as those are.
        let extra = if setup.derived.target { tokens.instructions / 8 * 3 } else { 0 };
        Self { budget: with(max, budget.target().saturating_add(extra)), overrun: None }
    }
}

fn leaves_no_room(tokens: u64, max: u64) -> bool {
    tokens > max - max / LEAST_ROOM
}
