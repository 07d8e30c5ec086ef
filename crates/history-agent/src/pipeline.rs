//! The one turn loop: admit repaired messages, compact if due, recall, render and report.
//!
//! A `Session`, a `Playback`, a one-shot compaction and a `Conversation` differ only in where
//! their messages come from, and in where the view is kept between two calls.

use std::sync::Arc;

use history_core::{Message, Outcome, Part};
use history_format::Request;
use history_policy::{Archive, Compaction, Passages, Signatures, View};

use crate::correction::{Correction, Sent};
use crate::report::{Account, Report};
use crate::{Error, overrun::Workable, pause::yield_now, setup::Setup, transcript::Transcript};

#[derive(Clone, Debug)]
pub(crate) struct Pipeline {
    pub setup: Arc<Setup>,
    pub view: View<Message>,
    /// All that it has been given, if the policy recalls and no store has that.
    pub transcript: Option<Transcript>,
    /// Whether it has placed passages, which its view then cannot be made again without.
    pub has_recalled: bool,
    pub correction: Correction,
    pub signatures: Signatures,
    /// The messages that left outside a compaction, because they held only thinking that had to go.
    emptied: Vec<Outcome>,
    /// How often the prompt has changed other than by growing.
    pub generation: u64,
    /// Whether the view is just what a compaction made of it under this budget. If that had to
    /// leave it over `max`, it is sent as it is: another try would only break the cache.
    is_compacted: bool,
}

/// Where compactions may happen among messages that arrive together.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pace {
    /// After the last of them.
    AtOnce,
    /// Also before each of the model's replies, as if they had arrived one by one.
    TurnByTurn,
}

/// When the last turn of a call compacts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Trigger {
    OverMax,
    /// The caller has asked for a compaction now.
    OverTarget,
}

/// What a turn hands to its caller.
#[derive(Clone, Debug)]
pub(crate) struct Prompt {
    pub request: Request,
    pub messages: Vec<Message>,
    pub report: Report,
    pub sent: Sent,
}

impl Prompt {
    /// Whether there is any thinking in it that a provider could refuse.
    pub fn has_thinking(&self) -> bool {
        self.messages.iter().any(|message| message.parts.contains(&Part::Reasoning))
    }
}

impl Pipeline {
    /// For a history of which nothing has been seen yet.
    pub fn new(setup: Setup) -> Self {
        let transcript = setup.policy.recalls().then(Transcript::default);
        Self { transcript, ..Self::resume(Arc::new(setup), View::new(), &Correction::default(), 0) }
    }

    /// Goes on from `view`, with as much of `correction` as holds under `setup`.
    pub fn resume(
        setup: Arc<Setup>,
        view: View<Message>,
        correction: &Correction,
        generation: u64,
    ) -> Self {
        let correction = correction.under(&setup.settings);
        Self {
            setup,
            view,
            transcript: None,
            has_recalled: false,
            correction,
            signatures: Signatures::default(),
            emptied: Vec::new(),
            generation,
            is_compacted: false,
        }
    }

    /// Says that the view was compacted as it stands, under the same settings. That no longer
    /// counts once the provider has measured it, since the budget then differs.
    pub fn assume_compacted(&mut self) {
        self.is_compacted = self.correction.measure.is_none();
    }

    /// The budget in terms of our own count. It is adjusted for what must stay of the view only if a
    /// compaction may be due by `trigger`, since that takes a search of the view.
    fn budget(&self, trigger: Trigger) -> Workable {
        let Self { setup, view, correction, .. } = self;
        let given = if setup.has_parted_system_message(view) {
            setup.budget_for(view)
        } else {
            setup.budget
        };
        let budget = correction.budget(given, setup.settings.reply);
        match trigger == Trigger::OverTarget || view.over_by(budget) > 0 {
            true => Workable::of(setup, view, budget, correction),
            false => Workable::given(budget),
        }
    }

    /// Takes `new` messages up to the next prompt, and tells `on_compaction` of each compaction
    /// as soon as it is made. Only the last turn can fail: an earlier one that was too large is
    /// over by now, and must not refuse all that follow.
    ///
    /// Passages are recalled from `store`, or else from the transcript.
    pub async fn advance(
        &mut self,
        new: Vec<Message>,
        (pace, trigger): (Pace, Trigger),
        store: Option<&dyn Archive<Message>>,
        mut on_compaction: impl FnMut(&Self, Compaction),
    ) -> Result<(), Error> {
        for message in new {
            if pace == Pace::TurnByTurn && self.setup.starts_reply(self.view.newest(), &message) {
                self.turn(Trigger::OverMax, store, &mut on_compaction).await.ok();
                yield_now().await;
            }
            self.admit(message);
        }
        self.turn(trigger, store, &mut on_compaction).await?;
        // A compaction that the caller asked for may only be prepared, while another prompt is sent.
        if let Some(preamble) =
            self.setup.signed_preamble(&self.signatures).filter(|_| trigger == Trigger::OverMax)
        {
            self.signatures.record(&self.view, preamble);
        }
        Ok(())
    }

    /// Removes the thinking that was made with another prefix than it now has. Whatever changed that
    /// prefix, this is the one place that deals with it.
    fn enforce_signatures(&mut self) {
        if let Some(preamble) = self.setup.signed_preamble(&self.signatures) {
            self.emptied.extend(self.signatures.enforce(
                &mut self.view,
                &self.setup.codec,
                preamble,
            ));
        }
    }

    /// Takes messages again whose turns are known to have brought no compaction.
    pub async fn replay(&mut self, known: Vec<Message>) {
        for message in known {
            if self.setup.starts_reply(self.view.newest(), &message) {
                self.enforce_signatures();
                let passages = self.recall(None).await;
                self.place(passages);
                yield_now().await;
            }
            self.admit(message);
        }
    }

    /// What the provider has measured plays no part here or in recall. It is not known any more
    /// when a history is taken again, and the same prompt has to come of that.
    fn admit(&mut self, message: Message) {
        let Setup { policy, codec, budget, .. } = &*self.setup;
        self.transcript.iter_mut().for_each(|transcript| transcript.push(message.clone()));
        policy.admit(&mut self.view, message, codec, *budget);
        self.is_compacted = false;
    }

    async fn turn(
        &mut self,
        trigger: Trigger,
        store: Option<&dyn Archive<Message>>,
        on_compaction: &mut impl FnMut(&Self, Compaction),
    ) -> Result<(), Error> {
        self.enforce_signatures();
        if let Some(compaction) = self.compact(trigger).await? {
            on_compaction(self, compaction);
        }
        let mut passages = self.recall(store).await;
        let tokens = u128::from(self.view.tokens())
            + u128::from(passages.as_ref().map_or(0, Passages::tokens));
        // The compaction that is due soon anyway makes room for them now.
        if passages.is_some()
            && !self.is_compacted
            && self.budget(Trigger::OverMax).budget.over_max(tokens) > 0
            && let Some(compaction) = self.compact(Trigger::OverTarget).await?
        {
            on_compaction(self, compaction);
            passages = self.recall(store).await;
        }
        self.place(passages);
        Ok(())
    }

    async fn recall(&mut self, store: Option<&dyn Archive<Message>>) -> Option<Passages> {
        let Setup { policy, codec, budget, .. } = &*self.setup;
        policy.may_recall(&self.view).then_some(())?;
        let archive = store.or_else(|| Some(self.transcript.as_mut()?.indexed()))?;
        policy.recall(&self.view, archive, codec, *budget).await
    }

    fn place(&mut self, passages: Option<Passages>) {
        // After an overflow the max is lower, and that is remembered.
        let budget =
            self.correction.unmeasured_budget(self.setup.budget, self.setup.settings.reply);
        self.has_recalled |= passages.is_some_and(|it| {
            it.place(&mut self.view, &self.setup.policy, &self.setup.codec, budget)
        });
    }

    async fn compact(&mut self, trigger: Trigger) -> Result<Option<Compaction>, Error> {
        self.setup.discount_superseded(&mut self.view);
        let (workable, Setup { policy, codec, .. }) = (self.budget(trigger), &*self.setup);
        let budget = workable.budget;
        let compaction = match trigger {
            Trigger::OverMax if self.is_compacted => None,
            // A plain cut is due at the `max` that was asked for. Only results may take more room.
            Trigger::OverMax if workable.is_raised && !policy.summarizes() => {
                policy.compact_now(&mut self.view, codec, budget).await?
            }
            Trigger::OverMax => policy.compact(&mut self.view, codec, budget).await?,
            Trigger::OverTarget => policy.compact_now(&mut self.view, codec, budget).await?,
        };
        let Some(mut compaction) = compaction else { return Ok(None) };
        compaction.warnings.extend(self.setup.thinking_warning(&self.view));
        // Only the last turn tells whether the prompt goes over, so `prompt` says that.
        if !workable.is_raised && policy.summarizes() {
            compaction.warnings.extend(workable.warning(self.setup.budget.max()));
        }
        let (before, after) = (compaction.tokens_before, compaction.tokens_after);
        tracing::info!(before, after, gone = compaction.gone.len(), "compacted");
        compaction.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        self.note_change();
        self.is_compacted = true;
        Ok(Some(compaction))
    }

    /// Writes the summary again, if the budget has room for more of it than is shown.
    pub async fn rerender_summary(&mut self) -> Option<Compaction> {
        let (Setup { policy, codec, .. }, mut view) = (&*self.setup, self.view.clone());
        let compaction =
            policy.rerender_summary(&mut view, codec, self.budget(Trigger::OverMax).budget).await?;
        (view.tokens() > self.view.tokens()).then(|| {
            self.view = view;
            self.note_change();
            compaction
        })
    }

    /// The next prompt will not extend the last, so what was measured of that one is void.
    fn note_change(&mut self) {
        self.generation = self.generation.wrapping_add(1);
        self.correction.measure = None;
        self.enforce_signatures();
    }

    /// The prompt as it now stands, for a conversation of `length` messages.
    ///
    /// It fails if the provider has refused this very prompt, so that a loop that retries ends.
    pub fn prompt(&self, length: u64, mut account: Account) -> Result<Prompt, Error> {
        let Self { setup, view, correction, generation, .. } = self;
        let tokens = view.tokens().saturating_add(setup.budget.reserved());
        let sent = Sent {
            settings: setup.settings.clone(),
            generation: *generation,
            messages: length,
            counted: tokens.saturating_sub(setup.settings.reply),
            request: setup.fingerprint(),
        };
        correction.check_unrefused(&sent)?;
        account.emptied.extend(self.emptied.iter().cloned());
        let workable = self.budget(Trigger::OverMax);
        account
            .warnings
            .extend(workable.warning(setup.budget.max()).filter(|_| workable.is_raised));
        let (request, messages) = setup.render(view);
        Ok(Prompt {
            request,
            messages,
            report: Report::new(setup, view, correction, account),
            sent,
        })
    }
}
