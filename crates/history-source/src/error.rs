//! Why a page could not be had.

use std::{error::Error, time::Duration};

type Cause = Box<dyn Error + Send + Sync>;

/// Why a source could not give a page, and whether asking again may help.
#[derive(Debug, derive_more::Display)]
#[display("{cause}")]
pub struct SourceError {
    cause: Cause,
    transient: bool,
    wait: Option<Duration>,
}

impl SourceError {
    /// A failure that ends the load at once. `cause` is an error or a text.
    pub fn permanent(cause: impl Into<Cause>) -> Self {
        Self { cause: cause.into(), transient: false, wait: None }
    }

    /// A failure that may pass, so the page is asked for again.
    pub fn transient(cause: impl Into<Cause>) -> Self {
        Self { transient: true, ..Self::permanent(cause) }
    }

    /// A failure that may pass once `wait` is over.
    pub fn retry_after(wait: Duration, cause: impl Into<Cause>) -> Self {
        Self { wait: Some(wait), ..Self::transient(cause) }
    }

    /// Whether asking again may help.
    pub fn is_transient(&self) -> bool {
        self.transient
    }

    /// How long the source asked to be left alone.
    pub fn wait(&self) -> Option<Duration> {
        self.wait
    }

    /// The cause, if it is an `E`.
    pub fn downcast_ref<E: Error + 'static>(&self) -> Option<&E> {
        self.cause.downcast_ref()
    }
}

impl Error for SourceError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.cause.source()
    }
}

/// What ended a load.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// The source failed in a way that asking again would not mend.
    #[error(transparent)]
    Source(SourceError),
    /// The source kept failing, or asked for a longer wait than [`Retry`](crate::Retry) allows.
    #[error("gave up after {attempts} {}{}", if *attempts == 1 { "attempt" } else { "attempts" }, asked(last))]
    #[non_exhaustive]
    GaveUp {
        /// How often the page was asked for.
        attempts: u32,
        /// How the last attempt failed.
        #[source]
        last: SourceError,
    },
    /// A page named a cursor that had been followed before.
    #[error("its cursor leads back to a page that was already read")]
    CursorCycle,
    /// One page kept coming, whatever was asked for.
    #[error("the same page keeps coming: the server seems to ignore the page number or cursor")]
    RepeatedPage,
    /// There are more pages than the limit.
    #[error("there is no end after {0} pages")]
    TooManyPages(u64),
    /// The pages went back over messages already read, and never returned to where they had been.
    /// Resuming cannot mend this; load again from the start.
    #[error("the pages changed while they were read, so their order is not certain")]
    Shifted,
    /// The message to catch up from is not in the conversation.
    #[error("the conversation has no message with the id {0:?}")]
    UnknownMessage(String),
    /// The source offers no order at all, or not the one that a bookmark was taken in.
    #[error("the source cannot be read in the order needed")]
    OrderNotOffered,
}

fn asked(error: &SourceError) -> String {
    let seconds = error.wait().map(|wait| wait.as_secs_f64().ceil());
    seconds.map(|seconds| format!(", told to wait {seconds} s")).unwrap_or_default()
}
