//! The summarizer that puts its question to a Python function, without calling that itself.

use std::sync::Mutex;

use async_trait::async_trait;
use history_agent::policy::{Fold, Summarizer, SummarizerError};
use tokio::sync::oneshot;

use crate::question::{Question, Ready};
use crate::{job::MAILBOX, process::Process};

/// Whom the question goes to.
pub enum Ask {
    /// Whoever waits for the job. The function so runs on its caller's thread or event loop, where
    /// Ctrl-C, cancellation and context variables work as usual.
    Caller,
    /// The watching thread, since a proxy prepares its summaries while no call waits.
    InBackground { process: &'static Process, proxy: u64 },
}

#[async_trait]
impl Summarizer for Ask {
    fn name(&self) -> String {
        "python".into()
    }

    async fn summarize(&self, fold: &Fold<'_>) -> Result<Option<String>, SummarizerError> {
        let (sender, answer) = oneshot::channel();
        let question = Question {
            previous: fold.previous(),
            transcript: fold.transcript(),
            tokens: fold.tokens(),
            answer: Mutex::new(Some(sender)),
        };
        match *self {
            Self::Caller => MAILBOX.try_with(|mailbox| mailbox.post(Ok(question)))?,
            Self::InBackground { process, proxy } => {
                process.ready.0.send(Ready::Summary(proxy, question))?
            }
        }
        match answer.await {
            Ok(answer) => Ok(answer?),
            // The caller has given up and is cancelling the job. Going on would save a compaction
            // without its summary.
            Err(_) => std::future::pending().await,
        }
    }
}
