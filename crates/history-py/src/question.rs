//! What our threads ask of Python: to write a summary, to embed texts, or to fetch a job's news.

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
    /// The function of this number is to embed texts.
    Embedding(u64, Texts),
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

/// One vector for each text, or why there are none.
type Vectors = Result<Vec<Vec<f32>>, String>;

/// A request for vectors.
#[pyclass(frozen, module = "history_agent._native")]
pub struct Texts {
    #[pyo3(get)]
    pub texts: Vec<String>,
    pub answer: Mutex<Option<oneshot::Sender<Vectors>>>,
}

#[pymethods]
impl Texts {
    /// Gives the vectors. They must be plain lists of floats, so that no Python code runs here.
    fn answer(&self, vectors: Vec<Vec<f32>>) {
        self.send(Ok(vectors));
    }

    /// Says why there is no answer.
    fn fail(&self, why: String) {
        self.send(Err(why));
    }
}

impl Texts {
    fn send(&self, answer: Vectors) {
        lock(&self.answer).take().and_then(|sender| sender.send(answer).ok());
    }
}
