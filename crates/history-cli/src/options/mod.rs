//! The flags that say how to read, count and compact.
//!
//! They only fill [`history_agent::Options`], which decides what they mean and whether they go
//! together.

mod build;
mod choice;
mod embedding;
mod model;
mod policy;
mod request;
mod summary;

pub use embedding::{EMBEDDING_KEY, EmbedderOnly};
pub use {
    model::ModelOptions, policy::PolicyOptions, request::RequestOptions, summary::SUMMARY_KEY,
};
