//! The best policy that needs no model, and the budget that goes with it.

use history_core::{Budget, Message};
use history_format::{Limits, Route};
use history_policy::{
    CapResults, ClearStale, Digest, PointToRepeats, Policy, RecallPassages, RecognizeOutput,
    Summarize, TidyResults,
};

use crate::{Compactor, Report};

/// The default target, as a percentage of the room that `max` leaves beside the fixed part.
const TARGET_PERCENT: u64 = 62;

/// Which parts of the budget are worked out for each request, rather than given.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Derived {
    pub max: bool,
    pub target: bool,
    /// The provider's limits on bytes and images.
    pub limits: bool,
    pub context: ContextSize,
}

/// What a server's own answers tell of the size of its model's context.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum ContextSize {
    /// The caller may never pass its answers on, so an unknown limit is worth a warning.
    #[default]
    Unheard,
    /// It has refused nothing so far.
    Untried,
    /// It has named this many tokens.
    Reported(u64),
}

impl Report {
    /// The [`max`](Self::max) of a request that has no known limit. No request holds so many tokens.
    pub const NO_LIMIT: u64 = 1 << 40;
}

impl Compactor {
    /// The best compactor that needs no model. It is deterministic, but what it does may improve
    /// from release to release.
    ///
    /// It shrinks results as they enter, keeps a working set of what leaves, and brings passages
    /// back for a request that needs them. Its budget is the model's input limit less the reply,
    /// unless you set a lower [`max`](Self::with_max), which is what saves money. For a model
    /// whose limit is not known, no message leaves until the server refuses a prompt. It also keeps
    /// within the provider's limits on bytes and images.
    ///
    /// ```
    /// use history_agent::Compactor;
    ///
    /// # #[tokio::main] async fn main() -> Result<(), history_agent::Error> {
    /// let mut session = Compactor::auto().with_max(32_000).session();
    /// let request = r#"{"model":"gpt-5","messages":[{"role":"user","content":"Stock of A7?"}]}"#;
    /// assert_eq!(session.advance(request).await?.report().max, 32_000);
    /// # Ok(()) }
    /// ```
    pub fn auto() -> Self {
        let policy = with_shrinking(
            Policy::standard().with_reducer(RecognizeOutput::by_shape()),
            CapResults::new(),
        );
        let policy = policy
            .with_reducer(Summarize::new(Digest).with_working_set())
            .with_recall(RecallPassages::new());
        let derived = Derived { max: true, target: true, limits: true, ..Derived::default() };
        Self { policy, derived, ..Self::default() }
    }

    /// For requests to `route` whose overflows the caller will see. `context` is the size that the
    /// server has named in one.
    #[doc(hidden)]
    #[must_use]
    pub fn for_route(mut self, route: &Route, context: Option<u64>) -> Self {
        self.derived.context = context.map_or(ContextSize::Untried, ContextSize::Reported);
        self.asked_window = route.window;
        Self { format: Some(route.format), model: self.model.or(route.model.clone()), ..self }
    }

    /// The tokens that the budget sets aside for the reply. Reports count them, and bills do not.
    #[doc(hidden)]
    pub fn reply_reserve(&self) -> u64 {
        self.budget.reserved()
    }
}

/// A result is tidied before it is capped, and capped before it is compared with earlier ones.
pub(crate) fn with_shrinking(policy: Policy<Message>, cap: CapResults) -> Policy<Message> {
    policy
        .with_reducer(TidyResults)
        .with_reducer(cap)
        .with_reducer(PointToRepeats)
        .with_reducer(ClearStale)
}

impl Derived {
    /// The budget for a request that takes `fixed` tokens whatever is cut, beside those that
    /// `given` reserves. With it comes a warning if the model's limit is needed and not known.
    pub fn budget(
        self,
        given: Budget,
        fixed: impl Fn() -> u64,
        limits: impl Fn() -> Limits,
    ) -> (Budget, Option<String>) {
        let limit = if self.max { limits().input_tokens } else { Some(given.max()) };
        let limit = match self.context {
            ContextSize::Unheard => limit,
            ContextSize::Untried => limit.or(Some(Report::NO_LIMIT)),
            // A tenth is left for miscounting. Some servers let a request allow a longer reply
            // than there is room for, so the reply is not given more than half.
            ContextSize::Reported(size) => {
                let reply = limits().reply_tokens.unwrap_or(0).min(size / 2);
                Some(limit.unwrap_or(Report::NO_LIMIT).min((size - reply) / 10 * 9))
            }
        };
        let max = limit.unwrap_or(Report::NO_LIMIT).max(1);
        // A deeper cut would lower the bill a little, at the cost of much of the working set.
        let target = || {
            let fixed = fixed().saturating_add(given.reserved()).min(max);
            fixed + (max - fixed) / 100 * TARGET_PERCENT
        };
        let is_overtaken =
            matches!(self.context, ContextSize::Reported(_)) && given.target() >= max;
        let target = if self.target || is_overtaken { target() } else { given.target() };
        let budget =
            Budget::new(max, target.clamp(1, max)).map_or(given, |it| it.reserve(given.reserved()));
        let warning = match limit {
            None => Some(
                "the model's input limit is not known, so no message leaves until the server \
                 refuses a prompt; set a max to compact sooner"
                    .into(),
            ),
            Some(0) => {
                Some("the reply that the request allows takes all of the model's context".into())
            }
            Some(_) => None,
        };
        (budget, warning)
    }
}
