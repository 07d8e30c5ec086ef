//! The threads on which prompts are made.

use std::{sync::Arc, thread::available_parallelism};

use tokio::{sync::Semaphore, task::spawn_blocking};

use crate::failure::Failure;

/// There are this many more than cores, since some wait for a store or a summary.
const SPARE: usize = 14;

/// Their number is bounded, because the tokenizer keeps about a megabyte for each thread. A burst
/// of requests would otherwise take far more memory than its conversations.
#[derive(Clone)]
pub(crate) struct Workers(Arc<Semaphore>);

impl Workers {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(available_parallelism().map_or(1, usize::from) + SPARE)))
    }

    /// Runs `work` where it holds up no stream, and where a panic fails no request.
    pub async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let place = Arc::clone(&self.0).acquire_owned().await;
        let work = move || {
            let _place = place;
            work()
        };
        spawn_blocking(work).await.unwrap_or(Err(Failure::Bug))
    }
}
