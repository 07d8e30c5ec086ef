//! The settings of a compaction, and the ways to run one.

use std::{fmt, sync::Arc, time::Duration};

use crate::Error;
use crate::auto::{ContextSize, Derived, kept_of};
use crate::meaning::EmbeddingSettings;
use history_core::{Budget, Message, Rule, Rules};
use history_format::{Codec, Counter, Document, Format, Models, Request, Route, Server};
use history_policy::{Embedder, Policy};

/// Turns histories in any format into valid requests within a budget.
///
/// It repairs a history that arrives broken, takes the request's tools and system prompt off the
/// budget, and adds to the policy what the provider needs: replies stay whole, its own compaction
/// item stays, and where it must, the history starts on a user's message and loses its thinking.
///
/// ```
/// use history_agent::source::{Loader, MemorySource, Record};
/// use history_agent::{Budget, Compactor, Document};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let said = |n| format!(r#"{{"id":{n},"role":"user","content":"Hi","tokens":10}}"#);
/// let compactor = Compactor::new(Budget::new(50, 20)?);
///
/// let file = Document::from_messages((0..1000).map(said).collect());
/// assert_eq!(compactor.compact(file).await?.messages().len(), 2);
///
/// // From a source, only the pages that matter are read.
/// let source = MemorySource::new((0..1000).map(|n| Record::new(Some(n.to_string()), said(n))));
/// let compacted = compactor.compact_source(&Loader::new(source), None).await?;
/// assert_eq!((compacted.messages().len(), compacted.report().pages), (2, Some(2)));
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Compactor {
    pub(crate) budget: Budget,
    pub(crate) derived: Derived,
    pub(crate) room: Option<u64>,
    pub(crate) max_bytes: Option<u64>,
    pub(crate) policy: Policy<Message>,
    /// The policy with which a session prepares compactions in the background.
    pub(crate) slow_policy: Option<Policy<Message>>,
    /// The rules from `with_rule`. They are in `policy` too, and outlast its replacement.
    pub(crate) added_rules: Rules<Message>,
    pub(crate) embedding: EmbeddingSettings,
    pub(crate) format: Option<Format>,
    pub(crate) model: Option<String>,
    pub(crate) server: Option<Server>,
    pub(crate) models: Models,
    /// The context window that the requests' headers ask for.
    pub(crate) asked_window: Option<u64>,
    pub(crate) counter: Option<Arc<dyn Counter>>,
    pub(crate) thinking: Option<Thinking>,
    pub(crate) start_on_user: Option<bool>,
    pub(crate) format_rules: bool,
    pub(crate) cache_markers: bool,
    pub(crate) pace: Pace,
    pub(crate) whole: bool,
}

/// Where compactions may happen among messages that arrive together.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pace {
    /// After the last of them.
    AtOnce,
    /// Also before each of the model's replies, as if they had arrived one by one.
    TurnByTurn,
}

/// What becomes of the model's signed thinking when something before it changes, as in a compaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Thinking {
    /// Leaves it byte for byte, until the provider refuses it.
    Keep,
    /// Removes it, as models need that bind it to all that came before.
    Strip,
}

impl Compactor {
    /// Compacts to `budget` under [`Policy::standard`]. To leave room for the reply,
    /// [`reserve`](Budget::reserve) it in the budget.
    pub fn new(budget: Budget) -> Self {
        Self {
            budget,
            derived: Derived::default(),
            room: None,
            max_bytes: None,
            policy: Policy::standard(),
            slow_policy: None,
            added_rules: Rules::new(),
            embedding: EmbeddingSettings::default(),
            format: None,
            model: None,
            server: None,
            models: Models::default(),
            asked_window: None,
            counter: None,
            thinking: None,
            start_on_user: None,
            format_rules: true,
            cache_markers: false,
            pace: Pace::AtOnce,
            whole: false,
        }
    }

    /// Replaces the budget.
    #[must_use]
    pub fn with_budget(self, budget: Budget) -> Self {
        Self { budget, derived: Derived { max: false, target: false, ..self.derived }, ..self }
    }

    /// Compacts above this many tokens, or 1 if it is 0. The target is then seven tenths of the
    /// way there from what no cut can reduce: the tools, the system prompt and what is reserved.
    #[must_use]
    pub fn with_max(self, tokens: u64) -> Self {
        let budget = Budget::new(tokens.max(1), kept_of(tokens).max(1))
            .map_or(self.budget, |it| it.reserve(self.budget.reserved()));
        Self { budget, derived: Derived { max: false, target: true, ..self.derived }, ..self }
    }

    /// Lets the history take about this many tokens beside the system prompt, the tools, the
    /// standing instructions and the current request.
    ///
    /// The limit is soft. A compaction waits until it is likely to pay for the prompt cache that it
    /// breaks, so a short run is left alone. The budget's `max` still holds.
    ///
    /// ```
    /// let compactor = history_agent::Compactor::auto().with_room(32_000);
    /// ```
    #[must_use]
    pub fn with_room(self, tokens: u64) -> Self {
        Self {
            room: Some(tokens.max(1)),
            derived: Derived { target: true, ..self.derived },
            ..self
        }
    }

    /// Also compacts a request whose body passes this many bytes. Old images and files go first.
    #[must_use]
    pub fn with_max_bytes(self, bytes: u64) -> Self {
        Self { max_bytes: Some(bytes), ..self }
    }

    /// Adds a rule to the policy, and leaves the rest of the policy as it is.
    ///
    /// ```
    /// use history_agent::{Compactor, policy::PinFirstUser};
    ///
    /// let compactor = Compactor::auto().with_max(32_000).with_rule(PinFirstUser);
    /// ```
    #[must_use]
    pub fn with_rule(self, rule: impl Rule<Message> + 'static) -> Self {
        let rule = Arc::new(rule);
        let added_rules = self.added_rules.with(Arc::clone(&rule));
        Self { policy: self.policy.with(rule), added_rules, ..self }
    }

    /// Replaces the policy. Rules from [`with_rule`](Self::with_rule) stay, unless `policy` has
    /// one of the same name.
    ///
    /// An [`auto`](Self::auto) compactor also keeps its own rules, summary, recall and reducers,
    /// except where `policy` has one of the same kind. To have nothing but `policy`, start from
    /// [`new`](Self::new).
    #[must_use]
    pub fn with_policy(self, policy: Policy<Message>) -> Self {
        // Only `auto` works out the provider's limits.
        let is_auto = self.derived.limits;
        let base = if is_auto { self.policy } else { Policy::from(self.added_rules.clone()) };
        Self { policy: policy.with_defaults_from(&base), ..self }
    }

    /// Has recall, look-ups and a conversation's search find messages by their meaning as well as
    /// by their words. It needs a Tokio runtime with its timer on.
    ///
    /// Each message is embedded once, in the background. If the embedder is slow or fails, the turn
    /// goes on by words, and its report has a warning.
    ///
    /// ```
    /// # #[cfg(feature = "model")] {
    /// use history_agent::{Compactor, policy::EmbeddingModel};
    ///
    /// let embedder = EmbeddingModel::new("http://127.0.0.1:8080/v1", "all-MiniLM-L6-v2").unwrap();
    /// let compactor = Compactor::auto().with_max(8_000).with_embedder(embedder);
    /// # }
    /// ```
    #[must_use]
    pub fn with_embedder(mut self, embedder: impl Embedder + 'static) -> Self {
        self.embedding.embedder = Some(Arc::new(embedder));
        self
    }

    /// Sets how long one call may wait for the embedder in all. The default is two seconds for a
    /// turn, a look-up or a search. It is ten minutes for [`compact`](Self::compact),
    /// [`play`](Self::play) and [`embed_missing`](crate::Conversation::embed_missing).
    #[must_use]
    pub fn with_embedding_timeout(mut self, timeout: Duration) -> Self {
        self.embedding.timeout = Some(timeout);
        self
    }

    /// Sends keys and passwords to the embedder as they are, rather than masking them.
    #[must_use]
    pub fn keep_secrets_for_embedder(mut self) -> Self {
        self.embedding.keeps_secrets = true;
        self
    }

    /// Reads messages as `format`, rather than detecting it.
    #[must_use]
    pub fn with_format(self, format: Format) -> Self {
        Self { format: Some(format), ..self }
    }

    /// Counts and checks for `model`, whichever the request names. The request is left as it is.
    #[must_use]
    pub fn with_model(self, model: impl Into<String>) -> Self {
        Self { model: Some(model.into()), ..self }
    }

    /// Meets the rules of `server`, rather than those that the model's name implies.
    #[must_use]
    pub fn with_server(self, server: Server) -> Self {
        Self { server: Some(server), ..self }
    }

    /// Takes limits and prices from `models`, rather than from those that are built in.
    #[must_use]
    pub fn with_models(self, models: Models) -> Self {
        Self { models, ..self }
    }

    /// Counts text with `counter`.
    #[must_use]
    pub fn with_counter(self, counter: impl Counter + 'static) -> Self {
        Self { counter: Some(Arc::new(counter)), ..self }
    }

    /// Decides about thinking, rather than going by the model.
    #[must_use]
    pub fn with_thinking(self, thinking: Thinking) -> Self {
        Self { thinking: Some(thinking), ..self }
    }

    /// Decides whether the history starts on a user's message, rather than going by the format.
    #[must_use]
    pub fn with_start_on_user(self, start_on_user: bool) -> Self {
        Self { start_on_user: Some(start_on_user), ..self }
    }

    /// Keeps together only what the policy does. The provider may then refuse the request.
    #[must_use]
    pub fn without_format_rules(self) -> Self {
        Self { format_rules: false, ..self }
    }

    /// Places Anthropic's `cache_control` markers where they pay. Other providers need none.
    #[must_use]
    pub fn with_cache_markers(self) -> Self {
        Self { cache_markers: true, ..self }
    }

    /// Gives the prompt that compacting before each of the model's replies would have reached.
    /// An application that sends its full history each time then gets prompts that caches hit.
    /// A [`session`](Self::session) gives the same without starting over on every turn.
    #[must_use]
    pub fn stable(self) -> Self {
        Self { pace: Pace::TurnByTurn, ..self }
    }

    /// Reads and reports every message, even those that are certain to leave.
    #[must_use]
    pub fn whole(self) -> Self {
        Self { whole: true, ..self }
    }

    /// Has a [`Session`](crate::Session) prepare each compaction in the background, before it is
    /// due, with the policy of `slow`. The two compactors should differ only in their summarizer.
    ///
    /// A turn waits at most two seconds for a compaction that is not ready, and this compactor's
    /// own policy then makes it. The session needs a Tokio runtime with its timer on.
    #[must_use]
    pub fn prepare_ahead_with(self, slow: Self) -> Self {
        Self { slow_policy: Some(slow.policy), ..self }
    }

    /// For the requests that a proxy gets at `route`. The route tells their format, and may tell
    /// their model and its window.
    ///
    /// `context` is the size of the model's context, if the server has named it in an overflow.
    /// A model with no known limit brings no warning, since the proxy will see any overflow.
    #[must_use]
    pub fn for_route(mut self, route: &Route, context: Option<u64>) -> Self {
        self.derived.context = context.map_or(ContextSize::Untried, ContextSize::Reported);
        self.asked_window = route.window;
        Self { format: Some(route.format), model: self.model.or(route.model.clone()), ..self }
    }

    /// The tokens that its budget [reserves](Budget::reserve) for the reply. Reports count them.
    pub fn reply_reserve(&self) -> u64 {
        self.budget.reserved()
    }

    /// The codec that reads and counts `document`.
    ///
    /// # Errors
    ///
    /// If its format is to be detected, and cannot be.
    pub fn codec(&self, document: &Document) -> Result<Codec, Error> {
        let format = self.format.map_or_else(|| document.detect(), Ok)?;
        Ok(self.codec_for(format, document.request()))
    }

    /// Sets the format of `document`, so that it is not detected again, and returns its codec.
    /// A format that the compactor names holds even if the document speaks against it, since the
    /// caller may know better. A warning then comes with the codec.
    pub(crate) fn settle_format(
        &self,
        document: &mut Document,
    ) -> Result<(Codec, Option<String>), Error> {
        let codec = self.codec(document)?;
        document.set_format(codec.format());
        match document.check_format(codec.format()) {
            Err(conflict) if self.format.is_none() => Err(conflict.into()),
            checked => Ok((codec, checked.err().map(|conflict| conflict.to_string()))),
        }
    }

    /// Makes sure that messages of `format` can go to the model of a `request` that came apart from
    /// them. A caller who names the format knows best.
    pub(crate) fn check_model(&self, request: &Request, format: Format) -> Result<(), Error> {
        match self.format {
            Some(_) => Ok(()),
            None => Ok(request.check_model(format)?),
        }
    }

    pub(crate) fn codec_for(&self, format: Format, request: &Request) -> Codec {
        let model = self.model.as_deref().or(request.model());
        #[cfg(feature = "tokenizer")]
        let codec = Codec::new(format, model);
        #[cfg(not(feature = "tokenizer"))]
        let codec = Codec::without_vocabulary(format, model);
        let codec = self.server.into_iter().fold(codec, Codec::with_server);
        let codec = codec.with_models(self.models.clone()).with_asked_window(self.asked_window);
        let codec = codec.with_deferred_tools(request);
        match &self.counter {
            Some(counter) => codec.with_counter(Shared(Arc::clone(counter))),
            None => codec,
        }
    }
}

impl Default for Compactor {
    fn default() -> Self {
        Self::new(Budget::default())
    }
}

impl fmt::Debug for Compactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut compactor = f.debug_struct("Compactor");
        compactor
            .field("budget", &self.budget)
            .field("policy", &self.policy)
            .finish_non_exhaustive()
    }
}

struct Shared(Arc<dyn Counter>);

impl Counter for Shared {
    fn count(&self, text: &str) -> u64 {
        self.0.count(text)
    }

    fn is_estimate(&self) -> bool {
        self.0.is_estimate()
    }
}
