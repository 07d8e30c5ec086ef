//! The reducer that keeps one rolling summary.

#[cfg(feature = "model")]
mod endpoint;
#[cfg(feature = "model")]
mod model;
mod state;
mod summarizer;

use std::{fmt, future, pin::pin, sync::Arc, task::Poll, time::Duration};

use async_trait::async_trait;
use history_core::MessageLike;

use state::State;
pub use summarizer::{Digest, Fold, Quote, Summarizer, SummarizerError};
#[cfg(feature = "model")]
pub use {endpoint::ModelError, model::Model};

use crate::{Draft, Reducer, is_request, secrets::Masked};

/// One rolling summary stands in for all that has left.
///
/// Whichever the summarizer, the [`Digest`]'s notes are kept too. They add the exact values that
/// its prose left out, and stand in when it fails, stalls or says nothing.
///
/// ```
/// use history_core::Message;
/// use history_policy::{Digest, Policy, Summarize};
///
/// let policy = Policy::<Message>::standard().with_reducer(Summarize::new(Digest));
/// ```
#[derive(Clone)]
pub struct Summarize {
    summarizer: Arc<dyn Summarizer>,
    allowance: Option<u64>,
    is_working_set: bool,
    keeps_secrets: bool,
    timeout: Duration,
}

impl Summarize {
    /// Summarizes with `summarizer`.
    pub fn new(summarizer: impl Summarizer + 'static) -> Self {
        Self {
            summarizer: Arc::new(summarizer),
            allowance: None,
            is_working_set: false,
            keeps_secrets: false,
            timeout: Duration::from_secs(600),
        }
    }

    /// Sets the tokens that the summary's message may take out of the target.
    ///
    /// The default is a quarter of what the target leaves beside the system prompt and tools, or
    /// up to 2,000 if that is more: in a small budget, notes hold more than a few whole messages.
    #[must_use]
    pub fn with_allowance(self, tokens: u64) -> Self {
        Self { allowance: Some(tokens), ..self }
    }

    /// Gives the summary 85% of that space by default, rather than a quarter. It then has room
    /// for the passages that the agent is working on, which do more for it than a longer tail.
    #[must_use]
    pub fn with_working_set(self) -> Self {
        Self { is_working_set: true, ..self }
    }

    /// Leaves keys and passwords as they are. By default they are masked before the summarizer
    /// sees them, since a summary would copy them into every later prompt.
    #[must_use]
    pub fn keep_secrets(self) -> Self {
        Self { keeps_secrets: true, ..self }
    }

    /// Sets how long the summarizer may take over one compaction. The default is ten minutes.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    async fn prose(&self, fold: &Fold<'_>) -> Result<Option<String>, String> {
        let mut work = self.summarizer.summarize(fold);
        // Polled second, so a summarizer that never waits starts no timer.
        let mut timer = pin!(async { futures_timer::Delay::new(self.timeout).await });
        let raced = future::poll_fn(|cx| match work.as_mut().poll(cx) {
            Poll::Ready(done) => Poll::Ready(Some(done)),
            Poll::Pending => timer.as_mut().poll(cx).map(|()| None),
        });
        match raced.await {
            None => Err(format!("it timed out after {:?}", self.timeout)),
            Some(Err(error)) => Err(error.to_string()),
            Some(Ok(Some(prose))) if prose.trim().is_empty() => Err("its reply had no text".into()),
            Some(Ok(prose)) => Ok(prose),
        }
    }
}

#[async_trait]
impl<M: MessageLike + Send + Sync> Reducer<M> for Summarize {
    fn name(&self) -> String {
        let allowance = self.allowance.map(|tokens| format!(":{tokens}")).unwrap_or_default();
        let kind = if self.is_working_set { "working-set" } else { "summarize" };
        format!("{kind}:{}{allowance}", self.summarizer.name())
    }

    fn allowance(&self, space: u64) -> u64 {
        let share = if self.is_working_set { space / 20 * 17 } else { space / 4 };
        self.allowance.unwrap_or(share.max(space.min(2_000))).max(1)
    }

    async fn after_cut(&self, draft: &mut Draft<'_, M>) {
        let masked = match self.keeps_secrets {
            true => Masked::default(),
            false => Masked::of(draft.gone()),
        };
        let quote = |message| Quote::new(message, draft.citation(message));
        let gone = masked.apply(draft.gone().map(quote).collect());
        let kept = Vec::from_iter(draft.messages().map(quote));
        if gone.is_empty() && draft.state().is_none() {
            return;
        }
        let mut warnings = Vec::new();
        let mut state = draft.state().map_or_else(State::default, |stored| {
            State::read(stored).unwrap_or_else(|| {
                warnings.push(
                    "the stored summary is in an unknown form, so it was read as text".into(),
                );
                State::from_text(draft.summary().unwrap_or(stored))
            })
        });
        // The requests that stay, each with how many of the messages that leave came before it.
        let requests = draft.messages().enumerate();
        let requests =
            requests.filter(|(at, it)| is_request(*it) && !draft.view.slots[*at].is_noted);
        let held = requests.map(|(at, _)| (draft.gone_before(at), &kept[at]));
        let held = Vec::from_iter(held.take_while(|(before, _)| *before < gone.len()));

        let (allowance, count) = (draft.allowance(), |text: &str| draft.count(text));
        if !gone.is_empty() {
            let previous = || state.render(&[], allowance, &count);
            // The rest of the allowance is for the marking and the values that prose leaves out.
            let tokens = (allowance / 2).max(1);
            let prose = self
                .prose(&Fold {
                    gone: &gone,
                    kept: &kept,
                    previous: &previous,
                    count: &count,
                    tokens,
                })
                .await;
            match prose {
                Ok(prose) => state.set_prose(prose, allowance, &count),
                Err(why) => warnings.push(format!(
                    "the digest stood in for the summarizer ({}): {why}",
                    self.summarizer.name()
                )),
            }
            let mut from = 0;
            for (before, request) in held {
                state.notes.fold(&gone[from..before], allowance);
                state.notes.hold(request);
                from = before;
            }
            state.notes.fold(&gone[from..], allowance);
        }

        state.notes.update(&kept);
        let body = state.render(&kept, draft.summary_room, &|body| draft.summary_tokens(body));
        drop((gone, kept));
        draft.summarize(state.write(), &body);
        warnings.into_iter().for_each(|warning: String| draft.warn(warning));
    }
}

impl fmt::Debug for Summarize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Summarize").field(&self.summarizer.name()).finish()
    }
}
