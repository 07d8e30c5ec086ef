//! What a policy is made of.

use std::{fmt, sync::Arc};

use history_core::{MessageLike, Rule, Rules, Size};

use crate::{KeepPairs, LookUpWay, Oversize, PinLatestUser, PinSystem, RecallPassages, Reducer};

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
    pub(crate) look_up: Option<LookUpWay>,
    pub(crate) limit: Size,
    pub(crate) recall: Option<RecallPassages>,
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

    /// Tells the model how it can look up what a prompt omits or shortens. The top of the summary
    /// says so, as do the markers in capped and cleared results. Without a way they only cite handles.
    #[must_use]
    pub fn with_look_up(self, way: LookUpWay) -> Self {
        Self { look_up: Some(way), ..self }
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
}

impl<M> From<Rules<M>> for Policy<M> {
    fn from(rules: Rules<M>) -> Self {
        let (reducers, oversize, look_up, recall) = Default::default();
        Self { rules, reducers, oversize, look_up, limit: Size::MAX, recall }
    }
}

impl<M: MessageLike + Send + Sync> Default for Policy<M> {
    fn default() -> Self {
        Self::new()
    }
}

impl<M> Clone for Policy<M> {
    fn clone(&self) -> Self {
        let (rules, reducers) = (self.rules.clone(), self.reducers.clone());
        Self { rules, reducers, look_up: self.look_up.clone(), ..*self }
    }
}

impl<M: MessageLike + Send + Sync> fmt::Debug for Policy<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Policy").field(&self.name()).finish()
    }
}
