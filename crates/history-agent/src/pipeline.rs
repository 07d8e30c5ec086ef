//! The one turn loop: admit repaired messages, compact if due, render and report.
//!
//! A `Session`, a `Playback`, a one-shot compaction and a `Conversation` differ only in where
//! their messages come from, and in where the view is kept between two calls.

use std::sync::Arc;

use history_core::{Budget, Message};
use history_format::Request;
use history_policy::{Compaction, View};

use crate::correction::{Correction, Sent};
use crate::report::{Account, Report};
use crate::{Error, setup::Setup};

#[derive(Clone, Debug)]
pub(crate) struct Pipeline {
    pub setup: Arc<Setup>,
    pub view: View<Message>,
    pub correction: Correction,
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

impl Pipeline {
    /// For a history of which nothing has been seen yet.
    pub fn new(setup: Setup) -> Self {
        Self::resume(Arc::new(setup), View::new(), &Correction::default(), 0)
    }

    /// Goes on from `view`, with as much of `correction` as holds under `setup`.
    pub fn resume(
        setup: Arc<Setup>,
        view: View<Message>,
        correction: &Correction,
        generation: u64,
    ) -> Self {
        let correction = correction.under(&setup.settings);
        Self { setup, view, correction, generation, is_compacted: false }
    }

    /// Says that the view was compacted as it stands, under the same settings. That no longer
    /// counts once the provider has measured it, since the budget then differs.
    pub fn assume_compacted(&mut self) {
        self.is_compacted = self.correction.measure.is_none();
    }

    /// The budget in terms of our own count.
    pub fn budget(&self) -> Budget {
        self.correction.budget(self.setup.budget, self.setup.settings.reply)
    }

    /// Takes `new` messages up to the next prompt, and tells `on_compaction` of each compaction
    /// as soon as it is made. Only the last turn can fail: an earlier one that was too large is
    /// over by now, and must not refuse all that follow.
    pub async fn advance(
        &mut self,
        new: Vec<Message>,
        pace: Pace,
        trigger: Trigger,
        mut on_compaction: impl FnMut(&Self, Compaction),
    ) -> Result<(), Error> {
        for message in new {
            if pace == Pace::TurnByTurn
                && self.setup.starts_reply(self.view.newest(), &message)
                && let Ok(Some(compaction)) = self.compact(Trigger::OverMax).await
            {
                on_compaction(self, compaction);
            }
            self.admit(message);
        }
        if let Some(compaction) = self.compact(trigger).await? {
            on_compaction(self, compaction);
        }
        Ok(())
    }

    fn admit(&mut self, message: Message) {
        self.view.push(message);
        self.is_compacted = false;
    }

    async fn compact(&mut self, trigger: Trigger) -> Result<Option<Compaction>, Error> {
        self.setup.discount_superseded(&mut self.view);
        let (budget, Setup { policy, codec, .. }) = (self.budget(), &*self.setup);
        let compaction = match trigger {
            Trigger::OverMax if self.is_compacted => None,
            Trigger::OverMax => policy.compact(&mut self.view, codec, budget).await?,
            Trigger::OverTarget => policy.compact_now(&mut self.view, codec, budget).await?,
        };
        let Some(mut compaction) = compaction else { return Ok(None) };
        compaction.warnings.extend(self.setup.thinking_warning(&self.view));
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
        let compaction = policy.rerender_summary(&mut view, codec, self.budget()).await?;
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
    }

    /// The prompt as it now stands, for a conversation of `length` messages.
    ///
    /// It fails if the provider has refused this very prompt, so that a loop that retries ends.
    pub fn prompt(&self, length: u64, account: Account) -> Result<Prompt, Error> {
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
        let (request, messages) = setup.render(view);
        Ok(Prompt {
            request,
            messages,
            report: Report::new(setup, view, correction, account),
            sent,
        })
    }
}
