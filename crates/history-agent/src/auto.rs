//! Works out the budget of `auto` for one request.

use history_core::Budget;
use history_format::Limits;

/// The `max` of a request that has no known limit. No request holds so many tokens.
pub(crate) const NO_LIMIT: u64 = 1 << 40;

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

/// What a compaction keeps of a history that may take this many `tokens`.
pub(crate) fn kept_of(tokens: u64) -> u64 {
    tokens / 10 * 7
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
            ContextSize::Untried => limit.or(Some(NO_LIMIT)),
            // A tenth is left for miscounting. Some servers let a request allow a longer reply
            // than there is room for, so the reply is not given more than half.
            ContextSize::Reported(size) => {
                let reply = limits().reply_tokens.unwrap_or(0).min(size / 2);
                Some(limit.unwrap_or(NO_LIMIT).min((size - reply) / 10 * 9))
            }
        };
        let max = limit.unwrap_or(NO_LIMIT).max(1);
        // The record takes up to 54% of the room, and whole messages another 16%. A higher target
        // raises the bill and keeps little more.
        let target = || {
            let fixed = fixed().saturating_add(given.reserved()).min(max);
            fixed + kept_of(max - fixed)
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
