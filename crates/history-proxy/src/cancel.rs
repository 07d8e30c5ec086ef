//! Tells the thread that makes a prompt when nobody waits for that prompt any more.

use tokio::{runtime::Handle, sync::watch};

use crate::failure::Failure;

/// Held by whoever waits for the work. Dropping it cancels the work.
pub(crate) struct CancelOnDrop {
    _sender: watch::Sender<()>,
}

/// Held by the work, which looks at it between its steps.
pub(crate) struct Cancellation(watch::Receiver<()>);

pub(crate) fn pair() -> (CancelOnDrop, Cancellation) {
    let (sender, receiver) = watch::channel(());
    (CancelOnDrop { _sender: sender }, Cancellation(receiver))
}

impl Cancellation {
    /// Fails if the work is cancelled.
    pub fn check(&self) -> Result<(), Failure> {
        self.0.has_changed().map(drop).map_err(|_| Failure::Abandoned)
    }

    /// Blocks until `work` is done, or drops it at its next await once it is cancelled.
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        let mut cancelled = self.0.clone();
        Handle::current().block_on(async {
            tokio::select! {
                biased;
                _ = cancelled.changed() => Err(Failure::Abandoned),
                outcome = work => Ok(outcome),
            }
        })
    }
}
