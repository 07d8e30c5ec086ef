//! Summarizers that put their question to a Python function, without calling it themselves.

use std::sync::Mutex;

use async_trait::async_trait;
use history_agent::policy::{Fold, Summarizer, SummarizerError};

use tokio::sync::oneshot;

use crate::question::{Question, Ready};
use crate::{job::MAILBOX, process::Process};

/// What reports and checkpoints call either summarizer.
const NAME: &str = "python";

/// Asks whoever waits for the job. The function so runs on its caller's thread or event loop,
/// where Ctrl-C, cancellation and context variables work as usual.
pub struct AskCaller;

#[async_trait]
impl Summarizer for AskCaller {
    fn name(&self) -> String {
        NAME.into()
    }

    async fn summarize(&self, fold: &Fold<'_>) -> Result<Option<String>, SummarizerError> {
        ask(fold, |question| Ok(MAILBOX.try_with(|mailbox| mailbox.post(Ok(question)))?)).await
    }
}

/// Asks the watching thread, since a proxy prepares its summaries while no call waits.
pub struct AskInBackground {
    pub process: &'static Process,
    pub proxy: u64,
}

#[async_trait]
impl Summarizer for AskInBackground {
    fn name(&self) -> String {
        NAME.into()
    }

    async fn summarize(&self, fold: &Fold<'_>) -> Result<Option<String>, SummarizerError> {
        let (ready, _) = &self.process.ready;
        ask(fold, |question| Ok(ready.send(Ready::Summary(self.proxy, question))?)).await
    }
}

async fn ask(
    fold: &Fold<'_>,
    put: impl FnOnce(Question) -> Result<(), SummarizerError>,
) -> Result<Option<String>, SummarizerError> {
    let (sender, answer) = oneshot::channel();
    put(Question {
        previous: fold.previous(),
        transcript: fold.gone().iter().map(ToString::to_string).collect(),
        tokens: fold.tokens(),
        answer: Mutex::new(Some(sender)),
    })?;
    match answer.await {
        Ok(answer) => Ok(answer?),
        // The caller has given up and is cancelling the job. Going on would save a compaction
        // without its summary.
        Err(_) => std::future::pending().await,
    }
}
