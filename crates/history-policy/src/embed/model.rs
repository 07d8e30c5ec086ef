//! The embedder that asks an OpenAI-compatible server.

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Embedder, EmbedderError};
use crate::endpoint::{Endpoint, Failure, ModelError, Remedy};

/// A server that refuses a text of this many bytes does not refuse it for its length.
const SHORT_BYTES: usize = 80;

/// Embeds through an OpenAI-compatible `/embeddings` endpoint. Needs a Tokio runtime.
///
/// If the server refuses a batch as too large, it gets each half by itself. If it refuses a single
/// text, it gets the first half of that text.
///
/// ```
/// use history_policy::EmbeddingModel;
///
/// let embedder = EmbeddingModel::new("http://127.0.0.1:8080/v1", "all-MiniLM-L6-v2")?;
/// # Ok::<(), history_policy::ModelError>(())
/// ```
#[derive(Debug)]
pub struct EmbeddingModel {
    endpoint: Endpoint,
}

/// One item of a reply's `data`.
#[derive(Deserialize)]
struct Item {
    /// Some servers leave it out, and keep the order of the texts.
    index: Option<usize>,
    embedding: Vec<f32>,
}

impl EmbeddingModel {
    /// Asks `model` at `base_url`, which usually ends in `/v1`.
    ///
    /// # Errors
    ///
    /// If that is not an HTTP URL, or no client can be set up.
    pub fn new(base_url: &str, model: impl Into<String>) -> Result<Self, ModelError> {
        Ok(Self { endpoint: Endpoint::new(base_url, "embeddings", model.into())? })
    }

    /// Sends `key` as a bearer token.
    #[must_use]
    pub fn with_key(mut self, key: impl Into<String>) -> Self {
        self.endpoint.key = Some(key.into());
        self
    }
}

impl EmbeddingModel {
    /// The length of the vector that the server gives for a harmless text, if it gives one.
    async fn dimension(&self) -> Option<usize> {
        let body = json!({"model": self.endpoint.model, "input": ["hello"]});
        Some(vectors_of(&self.endpoint.post(&body).await.ok()?, 1)?.first()?.len())
    }
}

#[async_trait]
impl Embedder for EmbeddingModel {
    fn name(&self) -> String {
        self.endpoint.model.clone()
    }

    async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, EmbedderError> {
        let mut vectors = Vec::new();
        // A stack, whose last batch holds the first of the texts that are left.
        let mut batches = vec![Vec::from_iter(texts.iter().map(String::as_str))];
        while let Some(mut batch) = batches.pop_if(|batch| !batch.is_empty()) {
            let body = json!({"model": self.endpoint.model, "input": batch});
            let failure = match self.endpoint.post(&body).await {
                Ok(reply) => {
                    vectors.extend(vectors_of(&reply, batch.len()).ok_or(ModelError::NoVectors)?);
                    continue;
                }
                Err(failure) => failure,
            };
            match (may_be_too_large(&failure), &batch[..]) {
                (true, [text]) if text.len() > SHORT_BYTES => {
                    batches.push(vec![&text[..text.floor_char_boundary(text.len() / 2)]]);
                }
                (true, [_, _, ..]) => {
                    let second_half = batch.split_off(batch.len() / 2);
                    batches.extend([second_half, batch]);
                }
                // A server that takes another text objects to this one, and must not hold up the rest.
                (true, [_]) => match self.dimension().await {
                    Some(dimension) => vectors.push(vec![0.0; dimension]),
                    None => return Err(failure.error.into()),
                },
                _ => return Err(failure.error.into()),
            }
        }
        Ok(vectors)
    }
}

/// Servers word this refusal in too many ways to list, so any bad request may be one.
fn may_be_too_large(failure: &Failure) -> bool {
    failure.remedy == Remedy::ShorterRequest
        || matches!(failure.error, ModelError::Refused { status: 400 | 422, .. })
}

/// The vectors in `reply`, in the order of the texts, if there are `count` of them.
fn vectors_of(reply: &Value, count: usize) -> Option<Vec<Vec<f32>>> {
    let mut items = Vec::<Item>::deserialize(&reply["data"]).ok()?;
    items.sort_by_key(|item| item.index.unwrap_or(0));
    (items.len() == count).then(|| items.into_iter().map(|item| item.embedding).collect())
}
