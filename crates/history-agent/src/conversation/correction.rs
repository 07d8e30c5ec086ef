//! What a provider said about a prompt's size, and the budget that follows from it.

use history_core::Budget;
use history_format::{Overflow, Usage};
use serde::{Deserialize, Serialize};

use super::checkpoint::Settings;
use super::{Context, Conversation};
use crate::{Error, Report};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Correction {
    /// Of a prompt that the current one extends. A compaction removes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub measure: Option<Measure>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    overflow: Option<Overflowed>,
}

/// One prompt, as we and the provider counted it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Measure {
    model: Option<String>,
    overhead: u64,
    /// How many messages the conversation had.
    pub messages: u64,
    counted: u64,
    reported: u64,
    /// Whether the provider found it too long.
    refused: bool,
}

/// The latest overflow. It holds until the model or the budget's `max` changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Overflowed {
    model: Option<String>,
    max: u64,
    /// The size of the model's context, if the provider gave it.
    limit: Option<u64>,
    /// The request's fingerprint.
    request: u64,
}

impl Conversation {
    /// Corrects the count by what the provider reported for `context`.
    /// [`push_response`](Self::push_response) does so too.
    ///
    /// It holds for the prompts that extend that one, so it ends with the next compaction, and
    /// is ignored if one has happened since. So is a figure under half of ours, which is how a
    /// server looks that silently truncates.
    ///
    /// ```
    /// use history_agent::{Compactor, Conversation, Request, format::Usage, store::MemoryStore};
    ///
    /// # #[tokio::main] async fn main() -> Result<(), history_agent::Error> {
    /// let chat = Conversation::open(MemoryStore::new(), "c1", Compactor::default()).await?;
    /// chat.push(r#"{"role":"user","content":"Stock of A7?"}"#).await?;
    /// let context = chat.context(&Request::default()).await?;
    ///
    /// // The reply was streamed, and its last event said that the prompt took 500 tokens.
    /// chat.push(r#"{"role":"assistant","content":"Twelve."}"#).await?;
    /// chat.record_usage(&context, Usage::new(500, 3)).await?;
    /// assert!(chat.context(&Request::default()).await?.report().tokens > 500);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// If the context is [another conversation's](Error::OtherConversation), or the store fails.
    pub async fn record_usage(&self, context: &Context, usage: Usage) -> Result<(), Error> {
        self.check_own(context, &self.state().await?)?;
        let measure = Measure { reported: usage.prompt_tokens, ..Measure::of(context) };
        if measure.reported <= measure.counted / 2 {
            return Ok(());
        }
        self.update(|state, checkpoint| {
            checkpoint.correction.measure = Some(measure.clone());
            context.is_extended_by(state, checkpoint)
        })
        .await
        .map(drop)
    }

    /// Notes that the provider found `context` too long, so that the next one is shorter.
    /// [`push_response`](Self::push_response) does so too.
    ///
    /// If the provider gave the size of the model's context, later prompts keep within that as
    /// well, until the model or the budget's `max` changes.
    ///
    /// # Errors
    ///
    /// [`Error::Irreducible`] if the prompt takes at most half of that size, or there is nothing
    /// to cut. The rest of the request is then at fault, and nothing is noted. Also as
    /// [`record_usage`](Self::record_usage).
    pub async fn record_overflow(
        &self,
        context: &Context,
        overflow: Overflow,
    ) -> Result<(), Error> {
        self.check_own(context, &self.state().await?)?;
        let (Settings { model, max, .. }, measure) = (&context.settings, Measure::of(context));
        let (reported, limit) = figures(context, overflow);
        tracing::warn!(conversation = self.name, reported, limit, max, "the prompt overflowed");
        if context.stored == 0 || limit.is_some_and(|limit| reported <= limit / 2) {
            return Err(Error::Irreducible { tokens: reported, limit });
        }
        self.update(|state, checkpoint| {
            if context.is_extended_by(state, checkpoint) {
                let measure = Measure { reported, refused: true, ..measure.clone() };
                checkpoint.correction.measure = Some(measure);
            }
            checkpoint.correction.overflow = Some(Overflowed {
                model: model.clone(),
                max: *max,
                limit,
                request: context.fingerprint,
            });
            state.serial == context.serial
        })
        .await
        .map(drop)
    }
}

/// The tokens of a prompt that overflowed, and the size of the model's context.
pub(super) fn figures(context: &Context, overflow: Overflow) -> (u64, Option<u64>) {
    let tokens = overflow.prompt_tokens.unwrap_or(0).max(context.counted);
    (tokens, overflow.limit.filter(|limit| *limit > 0))
}

impl Measure {
    fn of(context: &Context) -> Self {
        let Context { settings, stored, counted, .. } = context;
        Self {
            model: settings.model.clone(),
            overhead: settings.overhead,
            messages: *stored,
            counted: *counted,
            reported: *counted,
            refused: false,
        }
    }
}

impl Correction {
    /// The part that holds under `settings`.
    pub fn under(&self, settings: &Settings) -> Self {
        let Self { mut measure, mut overflow } = self.clone();
        overflow.take_if(|it| (&it.model, it.max) != (&settings.model, settings.max));
        measure.take_if(|it| (&it.model, it.overhead) != (&settings.model, settings.overhead));
        measure.take_if(|it| it.refused && overflow.is_none());
        Self { measure, overflow }
    }

    /// Fails if the provider refused the prompt for the first `messages` in this very request.
    pub fn check_unrefused(&self, messages: u64, fingerprint: u64) -> Result<(), Error> {
        match (&self.measure, &self.overflow) {
            (Some(it), Some(Overflowed { limit, request, .. }))
                if it.refused && (it.messages, *request) == (messages, fingerprint) =>
            {
                Err(Error::Irreducible { tokens: it.reported, limit: *limit })
            }
            _ => Ok(()),
        }
    }

    /// `budget` in terms of our count, so that one counter both triggers and cuts. `reply` is
    /// the part of what it reserves that is not in the prompt.
    pub fn budget(&self, budget: Budget, reply: u64) -> Budget {
        let max = self.max(budget.max());
        if self.measure.is_none() && max == budget.max() {
            return budget;
        }
        let mut target = scale(budget.target(), max, budget.max()).saturating_sub(reply);
        let mut max = max.saturating_sub(reply);
        if let Some(Measure { counted, reported, refused, .. }) = self.measure {
            // What came since is added to the provider's figure. But a cut removes part of what
            // was measured, and with it that part of the difference.
            let shifted = max.checked_sub(reported).map(|room| room.saturating_add(counted));
            max = shifted.unwrap_or(scale(max, counted, reported));
            target = target.min(scale(target, counted, reported));
            if refused {
                (max, target) = (max.min(scale(counted, 9, 10)), target.min(scale(counted, 3, 4)));
            }
        }
        let max = max.saturating_add(reply).max(1);
        let corrected = Budget::new(max, target.saturating_add(reply).clamp(1, max));
        corrected.map_or(budget, |corrected| corrected.reserve(budget.reserved()))
    }

    /// Puts the provider's figures in `report`.
    pub fn revise(&self, report: &mut Report) {
        if let Some(Measure { counted, reported, .. }) = self.measure {
            report.tokens = report.tokens.saturating_add(reported).saturating_sub(counted);
        }
        let max = self.max(report.max);
        if max < report.max {
            report.warnings.push(format!(
                "the budget's max of {} overflowed the model's context, so it is taken as {max}",
                report.max
            ));
            (report.target, report.max) = (scale(report.target, max, report.max), max);
        }
        if self.measure.is_some() || self.overflow.is_some() {
            report.over_by = report.tokens.saturating_sub(report.max);
        }
    }

    /// A tenth of a context that has overflowed is left for the reply and for miscounting.
    fn max(&self, max: u64) -> u64 {
        let limit = self.overflow.as_ref().and_then(|overflow| overflow.limit);
        limit.map_or(max, |limit| max.min(scale(limit, 9, 10)))
    }
}

fn scale(tokens: u64, times: u64, over: u64) -> u64 {
    let scaled = u128::from(tokens) * u128::from(times) / u128::from(over.max(1));
    scaled.try_into().unwrap_or(u64::MAX)
}
