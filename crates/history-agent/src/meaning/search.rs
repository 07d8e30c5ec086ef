//! The searches by meaning of one call, which share one limit on the time that they wait.

use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use history_policy::{Embedding, Pieces};
use tokio::time::{Instant, timeout};
use tokio::{runtime::Handle, sync::Mutex};

use super::{Corpus, EmbeddingError, Vectors, Wait};

pub(crate) struct Search {
    vectors: Arc<Vectors>,
    corpus: Arc<dyn Corpus>,
    wait: Wait,
    /// How much longer the call may wait for the embedder. It is `None` before the first search.
    time_left: Mutex<Option<Duration>>,
    /// The first reason why a search did not cover every message.
    problem: OnceLock<EmbeddingError>,
}

impl Search {
    /// Nothing is embedded until the first search, or until [`Vectors::update`] is called.
    pub fn new(vectors: Arc<Vectors>, corpus: Arc<dyn Corpus>, wait: Wait) -> Self {
        Self { vectors, corpus, wait, time_left: Mutex::default(), problem: OnceLock::new() }
    }

    /// The `limit` messages of the positions `within` that are nearest to `text`. It cannot
    /// fail: it finds fewer or none, and [`problem`](Self::problem) then says why.
    pub async fn nearest(&self, text: &str, within: Range<u64>, limit: usize) -> Vec<(u64, f32)> {
        let query = match self.query(text).await {
            Ok(query) if query.dimension().is_some() => query,
            Ok(_) => return Vec::new(),
            Err(error) => {
                self.note(error);
                return Vec::new();
            }
        };
        let nearest = self.vectors.filler.index().nearest(&*self.corpus, &query, within, limit);
        if !nearest.is_complete && self.problem.get().is_none() {
            self.note(self.vectors.failure().unwrap_or(EmbeddingError::Behind));
            // The query's own vector may have shown that the dimension has changed.
            self.vectors.update(Arc::clone(&self.corpus));
        }
        nearest.found
    }

    /// Why a search did not cover every message, or else why the background task has failed.
    pub fn problem(&self) -> Option<EmbeddingError> {
        self.problem.get().cloned().or_else(|| self.vectors.failure())
    }

    /// Keeps the first problem, and logs it too, since a look-up or a search has no report.
    fn note(&self, problem: EmbeddingError) {
        let warning = problem.warning();
        if self.problem.set(problem).is_ok() {
            tracing::warn!("{warning}");
        }
    }

    /// The vector of `text`. The first call also waits for the messages that lack theirs.
    async fn query(&self, text: &str) -> Result<Embedding, EmbeddingError> {
        Handle::try_current().map_err(|_| EmbeddingError::NoRuntime)?;
        let mut time_left = self.time_left.lock().await;
        let time_left = match &mut *time_left {
            Some(time_left) => time_left,
            None => time_left.insert(self.wait_for_messages().await),
        };
        let filler = &self.vectors.filler;
        let pieces = Pieces::of_text(text, filler.keeps_secrets);
        if let Some(known) = filler.index().find_text(&*self.corpus, &pieces) {
            return Ok(known.mean());
        }
        if time_left.is_zero() {
            return Err(self.vectors.failure().unwrap_or(EmbeddingError::Late));
        }
        let start = Instant::now();
        let answer = timeout(*time_left, filler.embed(&[&pieces])).await;
        let answer = answer.unwrap_or(Err(EmbeddingError::Late));
        // An embedder that has failed is not asked again in this call.
        let spent = if answer.is_ok() { start.elapsed() } else { Duration::MAX };
        *time_left = time_left.saturating_sub(spent);
        Ok(answer?.pop().unwrap_or_default().mean())
    }

    /// Has the missing messages embedded, waits for that, and returns the time that is then left.
    async fn wait_for_messages(&self) -> Duration {
        let (start, limit) = (Instant::now(), self.vectors.limit(self.wait));
        self.vectors.update(Arc::clone(&self.corpus));
        // A task that has already run for longer has a large backlog, which must not delay each turn.
        match self.vectors.finish(limit.saturating_sub(self.vectors.busy_for())).await {
            Ok(()) | Err(EmbeddingError::Late) => limit.saturating_sub(start.elapsed()),
            Err(_) => Duration::ZERO,
        }
    }
}
