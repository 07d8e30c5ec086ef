//! The best policy that needs no model, and the budget that goes with it.

use history_core::{Budget, Message};
use history_format::Limits;
use history_policy::{
    CapResults, ClearStale, Digest, PointToRepeats, Policy, RecallPassages, RecognizeOutput,
    Summarize, TidyResults,
};

use crate::Compactor;

/// Which parts of the budget are worked out for each request, rather than given.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Derived {
    pub max: bool,
    pub target: bool,
    /// The provider's limits on bytes and images.
    pub limits: bool,
}

impl Compactor {
    /// The best compactor that needs no model. It is deterministic, but what it does may improve
    /// from release to release.
    ///
    /// It shrinks results as they enter, keeps a working set of what leaves, and brings passages
    /// back for a request that needs them. Its budget is the model's input limit less the reply,
    /// unless you set a lower [`max`](Self::with_max), which is what saves money. It also keeps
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
            .with_reducer(Summarize::new(Digest).as_working_set())
            .with_recall(RecallPassages::new());
        let derived = Derived { max: true, target: true, limits: true };
        Self { policy, derived, ..Self::default() }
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
        let max = limit.unwrap_or(given.max()).max(1);
        // A deeper cut would lower the bill a little, at the cost of much of the working set.
        let target = || {
            let fixed = fixed().saturating_add(given.reserved()).min(max);
            fixed + (max - fixed) / 8 * 5
        };
        let target = if self.target { target() } else { given.target() };
        let budget =
            Budget::new(max, target.clamp(1, max)).map_or(given, |it| it.reserve(given.reserved()));
        let warning = match limit {
            None => Some(format!(
                "the model's input limit is not known, so the budget is {max} tokens; set a max"
            )),
            Some(0) => {
                Some("the reply that the request allows takes all of the model's context".into())
            }
            Some(_) => None,
        };
        (budget, warning)
    }
}
