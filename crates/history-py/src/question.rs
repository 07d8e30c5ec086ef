//! What our threads ask of Python: to write a summary, or to fetch a job's news.

use std::sync::Mutex;

use pyo3::prelude::*;
use tokio::sync::oneshot;

use crate::lock;

/// The summary's prose, `None` to leave it to the digest, or why there is no answer.
pub type Answer = Result<Option<String>, String>;

/// Something for Python's watching thread to do.
#[derive(IntoPyObject)]
pub enum Ready {
    /// The watched job of this number has news.
    Job(u64),
    /// The proxy of this number wants a summary.
    Summary(u64, Question),
}

/// A request for a summary.
#[pyclass(frozen, module = "history_agent._native")]
pub struct Question {
    #[pyo3(get)]
    pub previous: String,
    #[pyo3(get)]
    pub transcript: String,
    #[pyo3(get)]
    pub tokens: u64,
    pub answer: Mutex<Option<oneshot::Sender<Answer>>>,
}

#[pymethods]
impl Question {
    /// Gives the summary's prose, or leaves it to the digest.
    fn answer(&self, prose: Option<String>) {
        self.send(Ok(prose));
    }

    /// Says why there is no answer.
    fn fail(&self, why: String) {
        self.send(Err(why));
    }
}

impl Question {
    fn send(&self, answer: Answer) {
        // After a timeout nobody listens any more.
        lock(&self.answer).take().and_then(|sender| sender.send(answer).ok());
    }
}
