//! The rule that keeps calls with their results, and questions with their answers.

use history_core::{MessageLike, Part, Role, Rule, Scope, Tie};

use super::{has_result, is_request};

/// Keeps messages that only make sense together in one piece.
///
/// It goes by adjacency rather than by ids, which get reused. For providers' JSON, add the rule
/// that `history-format` has for the format: some allow messages between a call and its result.
#[derive(Clone, Copy, Debug)]
pub struct KeepPairs {
    turns: bool,
}

impl KeepPairs {
    /// Reasoning, the call that it led to and all its results are one unit.
    pub const fn tools() -> Self {
        Self { turns: false }
    }

    /// A request and its whole answer stay or leave together. Where such a turn must stay but
    /// would pass `max`, it is cut as by [`tools`](Self::tools).
    pub const fn turns() -> Self {
        Self { turns: true }
    }
}

impl<M: MessageLike> Rule<M> for KeepPairs {
    fn name(&self) -> String {
        if self.turns { "pairs:turns" } else { "pairs:tools" }.into()
    }

    fn scope(&self) -> Scope {
        Scope::Nowhere
    }

    fn tie(&self, before: &M, after: &M) -> Tie {
        let answers = after.role() == Role::Tool || has_result(after);
        let calls = || before.parts().any(|part| matches!(part, Part::Call { .. }));
        let reasons =
            || after.role() == Role::Assistant && before.parts().last() == Some(Part::Reasoning);
        if answers || calls() || reasons() {
            Tie::Unit
        } else if self.turns && before.role() != Role::System && !is_request(after) {
            Tie::Turn
        } else {
            Tie::None
        }
    }
}
