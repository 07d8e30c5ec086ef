//! Finds messages by their meaning, for a history in memory and for a stored conversation alike.
//!
//! [`Vectors`] holds a conversation's vectors, and embeds its new messages in the background. A
//! [`Search`] belongs to one call: it waits a limited time for the embedder, and compares vectors.

mod corpus;
mod error;
mod fill;
mod index;
mod search;
mod settings;
mod vectors;

pub(crate) use corpus::Corpus;
pub use error::EmbeddingError;
pub(crate) use search::Search;
pub(crate) use settings::{EmbeddingSettings, Wait};
pub(crate) use vectors::Vectors;
