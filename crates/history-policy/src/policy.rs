//! The driver: one compaction from start to end, with no store.

use std::{fmt, sync::Arc};

use history_core::{Budget, Edit, Editor, Fate, MessageLike, Outcome, Rule, Rules, Size};
use serde::Serialize;

use crate::cut::{room_beside, with_target};
use crate::oversize::{self, Oversize, OversizeError};
use crate::{Draft, KeepPairs, PinLatestUser, PinSystem, RecallPassages, Reducer, View};
use crate::{is_summary, recall::RECALLED, size};

/// A stack of rules and reducers, and what to do when they are not enough.
///
/// ```
/// use history_policy::core::{Budget, Editor, Message};
/// use history_policy::{Digest, OversizeError, Policy, Summarize, View};
///
/// /// Call it before each reply. `history-format`'s `Codec` is an editor.
/// async fn fit(view: &mut View<Message>, editor: &dyn Editor<Message>) -> Result<(), OversizeError> {
///     let policy = Policy::standard().with_reducer(Summarize::new(Digest));
///     policy.compact(view, editor, Budget::default()).await.map(drop)
/// }
/// ```
pub struct Policy<M> {
    pub(crate) rules: Rules<M>,
    pub(crate) reducers: Vec<Arc<dyn Reducer<M>>>,
    pub(crate) oversize: Oversize,
    pub(crate) cites: bool,
    pub(crate) limit: Size,
    pub(crate) recall: Option<RecallPassages>,
}

/// What one compaction did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Compaction {
    /// The tokens of the prompt's messages before.
    pub tokens_before: u64,
    /// The same after.
    pub tokens_after: u64,
    /// The messages that left, oldest first.
    pub gone: Vec<Outcome>,
    /// What did not go as meant, such as why a model's summary was not used.
    pub warnings: Vec<String>,
    /// Whether a message left that the summary was not made from, as under a policy without one.
    #[serde(skip)]
    pub has_forgotten: bool,
}

impl<M: MessageLike + Send + Sync> Policy<M> {
    /// No rules and no reducers.
    pub fn new() -> Self {
        Self::from(Rules::new())
    }

    /// What most agents want: [`PinSystem`], [`PinLatestUser`] and [`KeepPairs::tools`].
    pub fn standard() -> Self {
        Self::new().with(PinSystem).with(PinLatestUser).with(KeepPairs::tools())
    }

    /// Adds a rule.
    #[doc(alias = "with_rule")]
    #[must_use]
    pub fn with(self, rule: impl Rule<M> + 'static) -> Self {
        Self { rules: self.rules.with(rule), ..self }
    }

    /// Adds a reducer. There is one summary, so of several that write it the last wins.
    #[must_use]
    pub fn with_reducer(mut self, reducer: impl Reducer<M> + 'static) -> Self {
        self.reducers.push(Arc::new(reducer));
        self
    }

    /// Adds a reducer that runs before the others.
    #[must_use]
    pub fn with_first_reducer(mut self, reducer: impl Reducer<M> + 'static) -> Self {
        self.reducers.insert(0, Arc::new(reducer));
        self
    }

    /// Sets what happens when what must stay passes `max`.
    #[must_use]
    pub fn with_oversize(self, oversize: Oversize) -> Self {
        Self { oversize, ..self }
    }

    /// Keeps the prompt's messages within `limit` too, or within an earlier one that is lower. A
    /// prompt that passes it is compacted: old images and files go first, then old messages.
    #[must_use]
    pub fn with_limit(self, limit: Size) -> Self {
        let (bytes, images) =
            (self.limit.bytes.min(limit.bytes), self.limit.images.min(limit.images));
        Self { limit: Size::new(bytes, images), ..self }
    }

    /// Lets [`recall`](Self::recall) bring back passages that have left.
    #[must_use]
    pub fn with_recall(self, recall: RecallPassages) -> Self {
        Self { recall: Some(recall), ..self }
    }

    /// Has stubs and summaries give the ids of the messages they stand for. That costs tokens,
    /// and pays only if the agent can fetch a message by id.
    #[must_use]
    pub fn cite_ids(self) -> Self {
        Self { cites: true, ..self }
    }

    /// Its rules.
    pub fn rules(&self) -> &Rules<M> {
        &self.rules
    }

    /// Whether its result may depend on the messages that leave. That is so for any reducer, recall
    /// or limit. Under rules alone, only the messages that stay have to be loaded.
    pub fn needs_whole_history(&self) -> bool {
        !self.reducers.is_empty() || self.recall.is_some() || self.limit != Size::MAX
    }

    /// The names of all its parts, by which a stored checkpoint can tell that it has changed.
    pub fn name(&self) -> String {
        let names = self.rules.names().chain(self.reducers.iter().map(|reducer| reducer.name()));
        let names = names.chain(self.recall.iter().map(|_| "recall".into()));
        names.chain([format!("oversize:{}", self.oversize)]).collect::<Vec<_>>().join(",")
    }

    /// If `view` is over `max` or the [limit](Self::with_limit), brings it down to the target. `None` means that it is unchanged.
    ///
    /// Dropping the future, like an error, leaves `view` as it was.
    ///
    /// # Errors
    ///
    /// Under [`Oversize::Error`], when what must stay passes `max`.
    pub async fn compact(
        &self,
        view: &mut View<M>,
        editor: &dyn Editor<M>,
        budget: Budget,
    ) -> Result<Option<Compaction>, OversizeError> {
        match view.over_by(budget) {
            0 if self.is_within_limit(view, editor) => Ok(None),
            _ => self.compact_now(view, editor, budget).await,
        }
    }

    /// As [`compact`](Self::compact), but goes down to the target even from within `max`.
    ///
    /// # Errors
    ///
    /// Under [`Oversize::Error`], when what must stay passes `max`.
    pub async fn compact_now(
        &self,
        view: &mut View<M>,
        editor: &dyn Editor<M>,
        budget: Budget,
    ) -> Result<Option<Compaction>, OversizeError> {
        if budget.over_target(view.exact_tokens()) == 0 && self.is_within_limit(view, editor) {
            return Ok(None);
        }
        let mut draft = self.reduce(view, editor, budget).await?;
        // The engine cuts by tokens, so a limit on bytes is met by asking for fewer of those.
        for _ in 0..size::ATTEMPTS {
            let Some(narrower) = size::narrower_budget(&draft, self.limit) else { break };
            draft = self.reduce(view, editor, narrower).await?;
        }
        Ok(draft.commit(view))
    }

    async fn reduce<'a>(
        &self,
        view: &View<M>,
        editor: &'a dyn Editor<M>,
        budget: Budget,
    ) -> Result<Draft<'a, M>, OversizeError> {
        let mut draft = self.draft(view, editor, budget);
        draft.revert(RECALLED);
        size::remove_oldest_media(&mut draft, self.limit);
        for reducer in &self.reducers {
            reducer.before_cut(&mut draft).await;
            draft.evict_emptied();
        }
        if draft.excess() > 0 {
            self.cut(&mut draft)?;
            self.after_cut(&mut draft).await;
            self.enforce(&mut draft);
            if draft.allowance == 0 && draft.gone().any(is_summary) {
                draft.warn("an earlier summary left, since this policy does not summarize");
            }
        }
        Ok(draft)
    }

    /// Writes the summary of `view` again for `budget`, and cuts nothing. After a change of budget
    /// or policy, that shows what an earlier one had no room for. `None` means that it is unchanged.
    pub async fn rerender_summary(
        &self,
        view: &mut View<M>,
        editor: &dyn Editor<M>,
        budget: Budget,
    ) -> Option<Compaction> {
        let mut draft = self.draft(view, editor, budget);
        view.summary.as_ref().filter(|_| draft.allowance > 0)?;
        draft.summary_room = room_beside(draft.view.total, budget).min(draft.allowance);
        self.after_cut(&mut draft).await;
        draft.commit(view)
    }

    /// Why each of the history's messages in a compacted `view` is there. With what each
    /// [`Compaction`] says has left, that accounts for every message once.
    pub fn report(&self, view: &View<M>, budget: Budget) -> Vec<Outcome> {
        let plan =
            self.rules.cut(&view.slots, view.intact(), &[], with_target(budget, budget.max()));
        let reasons = self.rules.report(&view.slots, &plan);
        let slots = view.slots.iter().zip(reasons);
        slots
            .map(|(slot, kept)| {
                let edits = slot.edits.iter().filter(|it| it.edit != Edit::AsToolOutput);
                let mut edits: Vec<&str> = edits.map(|it| &*it.reason).collect();
                edits.dedup();
                let (fate, reason) = match kept.fate {
                    _ if !edits.is_empty() => (Fate::Edited, edits.join(", ")),
                    Fate::Kept => (Fate::Kept, kept.reason),
                    _ => (Fate::Kept, "not compacted yet".into()),
                };
                Outcome::new(slot.position, &*slot.original, fate, reason)
            })
            .collect()
    }

    fn draft<'a>(&self, view: &View<M>, editor: &'a dyn Editor<M>, budget: Budget) -> Draft<'a, M> {
        Draft {
            view: view.clone(),
            editor,
            budget,
            cites: self.cites,
            allowance: self.allowance(view, budget),
            summary_room: 0,
            gone: Vec::new(),
            unnoted: Vec::new(),
            emptied: Vec::new(),
            warnings: Vec::new(),
        }
    }

    async fn after_cut(&self, draft: &mut Draft<'_, M>) {
        for reducer in &self.reducers {
            reducer.after_cut(draft).await;
            draft.evict_emptied();
        }
    }

    /// Makes the budget hold whatever the reducers did. The summary yields before the budget does.
    fn enforce(&self, draft: &mut Draft<'_, M>) {
        let too_large = draft.budget.over_max(draft.view.total) > 0;
        let shortens = too_large && self.oversize == Oversize::Shorten;
        if draft.view.over_by(draft.budget) > 0 && !(shortens && oversize::shorten_to_fit(draft)) {
            draft.hide_summary();
            if shortens && !oversize::shorten_to_fit(draft) {
                oversize::shorten_anyway(draft);
            }
        }
        if draft.view.summary.is_some() && draft.view.summary().is_none() {
            draft.warn("this prompt has no room for the summary, or there was nothing to note");
        }
    }
}

impl<M> From<Rules<M>> for Policy<M> {
    fn from(rules: Rules<M>) -> Self {
        let (reducers, oversize, cites, recall) = Default::default();
        Self { rules, reducers, oversize, cites, limit: Size::MAX, recall }
    }
}

impl<M: MessageLike + Send + Sync> Default for Policy<M> {
    fn default() -> Self {
        Self::new()
    }
}

impl<M> Clone for Policy<M> {
    fn clone(&self) -> Self {
        Self { rules: self.rules.clone(), reducers: self.reducers.clone(), ..*self }
    }
}

impl<M: MessageLike + Send + Sync> fmt::Debug for Policy<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Policy").field(&self.name()).finish()
    }
}
