//! Makes the prompt for one request, and takes in what the provider answered to it.

use std::{sync::Arc, time::Instant};

use bytes::Bytes;
use history_agent::format::{Overflow, Route, Usage};
use history_agent::{Compacted, Document, Session};
use tokio::runtime::Handle;

use crate::conversations::{
    Claim, Compactors, Extent, Follower, Scope, Seat, ShelfError, Spellings, Trail,
};
use crate::saving::{self, Sizes, Terms};
use crate::{Proxy, cancel::Cancellation, failure::Failure, lock, uploads::Reservation};

/// A request as the client sent it, with its body unpacked.
pub(crate) struct Incoming {
    pub route: Route,
    pub credentials: Scope,
    pub body: Bytes,
    /// Whether it only asks for the number of its tokens. Its conversation is then left as it is.
    pub only_counts: bool,
    pub cancellation: Cancellation,
    /// The memory that unpacking added to the body.
    pub _reservation: Reservation,
}

pub(crate) struct Turn {
    pub proxy: Proxy,
    pub prompt: Compacted,
    pub sizes: Sizes,
    pub has_compacted: bool,
    /// That of the credentials and the model.
    scope: Scope,
    /// The size that the upstream had named for that model's context.
    context: Option<u64>,
    conversation: u64,
    trail: Arc<Trail>,
    seat: Arc<Seat>,
    terms: Terms,
    started: Instant,
}

/// The way back from cuts that did not help, as when the provider refuses a request of any size.
pub(crate) struct Retreat {
    seat: Arc<Seat>,
    context: Option<u64>,
    session: Session,
}

impl Retreat {
    pub fn restore(self) {
        self.seat.peek(|follower| {
            // A context size that the provider has named meanwhile is still worth keeping to.
            if follower.context == self.context {
                follower.session = self.session;
            }
        });
    }
}

impl Turn {
    /// Blocks for as long as it takes to read and compact the history.
    pub fn make(proxy: &Proxy, incoming: &Incoming) -> Result<Self, Failure> {
        let turn = Self::advance(proxy, incoming)?;
        if turn.has_compacted && !incoming.only_counts {
            turn.share();
        }
        Ok(turn)
    }

    fn advance(proxy: &Proxy, incoming: &Incoming) -> Result<Self, Failure> {
        let Incoming { route, credentials, body, only_counts, cancellation, .. } = incoming;
        // Parsing the old messages again would be the largest part of a turn.
        let latest = lock(&proxy.memory).latest(*credentials);
        let recognize = |index, text: &str| latest.iter().find_map(|it| it.recognize(index, text));
        let document = Document::parse_again(&**body, recognize)?;
        if document.is_empty() || !route.has_whole_history(document.request()) {
            return Err(Failure::NoHistory);
        }
        proxy.check_length(document.len())?;
        // Gemini's request for a count names the model again, which its request for a reply does not.
        let model = document.request().model().filter(|_| !only_counts || route.model.is_none());
        let scope = credentials.with(model.unwrap_or_default());
        // A limit that was learned under one window does not hold under another.
        let scope = route.window.map_or(scope, |window| scope.with(window.to_le_bytes()));
        let context = lock(&proxy.memory).context(scope);
        let settings = &*proxy.settings;
        let slow = settings.slow_compactor.clone().filter(|_| !settings.observes && !only_counts);
        let compactors = Compactors {
            context,
            quick: settings.compactor.clone().for_route(route, context),
            slow: slow.map(|slow| slow.for_route(route, context)),
        };

        let (codec, spellings) = (compactors.quick.codec(&document)?, Spellings::of(&document));
        let nearest = lock(&proxy.memory).nearest(scope, &spellings).unwrap_or_default();
        let trail = Arc::new(Trail::new(&document, &codec, &spellings, &nearest, cancellation)?);
        let terms = Terms::new(&compactors, &codec, &document);
        let frame = body.len().saturating_sub(document.messages().map(str::len).sum());
        let extent = Extent { body: body.len(), frame };
        drop(document);

        let claim = match only_counts {
            true => lock(&proxy.memory).branch(scope, &trail),
            false => lock(&proxy.memory).claim((*credentials, scope), Arc::clone(&trail), extent),
        };
        let advanced = claim.seat.work(|own| {
            let mut follower = follow(proxy, &compactors, &claim, own, (scope, &trail));
            let advanced = follower.advance(&compactors, body, cancellation);
            (follower, advanced)
        });
        let shortage = lock(&proxy.memory).make_room(&claim, settings.memory);
        shortage.into_iter().for_each(|warning| proxy.warn(warning));
        let advanced = advanced?;
        advanced.warnings.iter().filter(|_| !only_counts).for_each(|warning| proxy.warn(warning));

        Ok(Self {
            proxy: proxy.clone(),
            sizes: sizes(&advanced.prompt, &trail),
            prompt: advanced.prompt,
            has_compacted: advanced.has_compacted,
            scope,
            context,
            conversation: claim.conversation,
            trail,
            seat: claim.seat,
            terms,
            started: Instant::now(),
        })
    }

    /// Where the conversation stands, before it is cut in answer to an overflow.
    pub fn retreat(&self) -> Option<Retreat> {
        let session = self.seat.peek(|follower| follower.session.snapshot())?;
        Some(Retreat { seat: Arc::clone(&self.seat), context: self.context, session })
    }

    /// A shorter turn for the same request, after this one met with `overflow`. It blocks. Other
    /// replicas learn of it only once the provider has accepted it.
    pub fn shorten(&self, incoming: &Incoming, overflow: Overflow) -> Result<Self, Failure> {
        let waited = self.seat.wait();
        self.note_overflow(overflow)?;
        drop(waited);
        let shorter = Self::advance(&self.proxy, incoming)?;
        Ok(Self { has_compacted: true, ..shorter })
    }

    /// A turn for the same request without its thinking, after the provider refused a signature. It
    /// blocks, and fails if there was no thinking to remove.
    pub fn without_thinking(&self, incoming: &Incoming) -> Result<Self, Failure> {
        let waited = self.seat.wait();
        if self.seat.peek(|it| it.session.record_refused_thinking(&self.prompt)) != Some(true) {
            return Err(Failure::Thinking);
        }
        drop(waited);
        // The prompt no longer extends the last, and other replicas must learn of the refusal.
        Ok(Self { has_compacted: true, ..Self::advance(&self.proxy, incoming)? })
    }

    /// Notes that the client's own request is sent in place of the prompt.
    pub fn note_unsent(&self) {
        self.seat.peek(|it| it.session.record_unsent(&self.prompt));
    }

    /// Notes that the prompt was too long. It fails if cutting cannot help.
    pub fn note_overflow(&self, overflow: Overflow) -> Result<(), Failure> {
        self.seat.peek(|it| it.session.record_overflow(&self.prompt, overflow)).transpose()?;
        if let Some(tokens) = overflow.limit.filter(|tokens| *tokens > 0) {
            lock(&self.proxy.memory).set_context(self.scope, tokens);
        }
        Ok(())
    }

    /// Notes that the provider accepted the prompt, and reported `usage` for it.
    pub fn note_reply(&self, usage: Option<Usage>) {
        let (settings, report) = (&*self.proxy.settings, self.prompt.report());
        let reported = usage.map_or(0, |usage| usage.prompt_tokens);
        let is_far_off = reported.saturating_sub(self.sizes.sent) > report.max / 5;
        let corrects = !settings.observes && (settings.trusts_usage || is_far_off);

        let previous = self.seat.peek(|follower| follower.previous.clone()).flatten();
        let facts = saving::Facts {
            terms: &self.terms,
            prompt: &self.prompt,
            trail: &self.trail,
            sizes: self.sizes,
            has_compacted: self.has_compacted,
            was_sent: !settings.observes,
            at: self.started,
            usage,
        };
        let (saving, previous) = saving::estimate(&facts, previous);
        self.seat.peek(|follower| {
            follower.previous = Some(previous);
            if let Some(usage) = usage.filter(|_| corrects) {
                follower.session.record_usage(&self.prompt, usage);
            }
        });
        lock(&self.proxy.ledger).add(self.conversation, report, &saving);
        // Usage matters only near a compaction, so short conversations are never stored.
        let is_near = usage.is_some() && reported.max(self.sizes.sent) > report.target / 2;
        if is_near || self.has_compacted {
            self.share();
        }
    }

    /// Has the session written to the store in the background.
    fn share(&self) {
        let Some(shelf) = self.proxy.shelf().cloned() else { return };
        let (Some(saving), Ok(runtime)) = (shelf.begin_save(), Handle::try_current()) else {
            return;
        };
        let (proxy, scope) = (self.proxy.clone(), shelved(self.scope, self.context));
        let (trail, seat) = (Arc::clone(&self.trail), Arc::clone(&self.seat));
        runtime.spawn_blocking(move || {
            let snapshot = || {
                let _turn = seat.wait();
                seat.peek(|follower| follower.session.snapshot())
            };
            let save = shelf.save(scope, &trail, || Some(snapshot()?.checkpoint()));
            Handle::current().block_on(save).unwrap_or_else(|error| proxy.warn(error));
            drop(saving);
        });
    }
}

/// The follower that has come furthest along `trail`: the claim's `own`, its parent's or the store's.
fn follow(
    proxy: &Proxy,
    compactors: &Compactors,
    claim: &Claim,
    own: Option<Follower>,
    (scope, trail): (Scope, &Trail),
) -> Follower {
    let inherited = || {
        let parent = claim.parent.as_ref()?;
        let _turn = parent.wait();
        parent.peek(|parent| parent.branch())
    };
    let at_hand = own.or_else(inherited);
    // Under a newly named context size a conversation starts anew, so that its prompts do not
    // depend on when the size was learned.
    let at_hand = at_hand.filter(|follower| follower.context == compactors.context);
    let known = if at_hand.is_some() { claim.known } else { 0 };
    let mut follower = at_hand.unwrap_or_else(|| Follower::new(compactors));
    if let Some(shelf) = proxy.shelf() {
        match Handle::current().block_on(shelf.load(
            shelved(scope, compactors.context),
            trail,
            known,
        )) {
            Ok(None) => {}
            Ok(Some(checkpoint)) => match compactors.quick.resume(&checkpoint) {
                Ok(session) => follower.session = session,
                Err(_) => proxy.warn(ShelfError::Unreadable),
            },
            Err(error) => proxy.warn(error),
        }
    }
    follower
}

/// Only replicas that have been told the same context size share their sessions.
fn shelved(scope: Scope, context: Option<u64>) -> Scope {
    scope.with(context.unwrap_or(0).to_le_bytes())
}

fn sizes(prompt: &Compacted, trail: &Trail) -> Sizes {
    let beside = prompt.report().reserved;
    let whole = trail.tokens().saturating_add(beside);
    let sent = prompt.messages().iter().map(|it| it.tokens).fold(beside, u64::saturating_add);
    Sizes { whole, sent: if prompt.is_unchanged() { whole } else { sent } }
}
