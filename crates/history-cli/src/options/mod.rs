//! The flags that say how to read, count and compact.
//!
//! They only fill [`history_agent::Options`], which decides what they mean and whether they go
//! together.

mod choice;
mod model;
mod policy;
mod request;
mod summary;

pub use {
    model::ModelOptions, policy::PolicyOptions, request::RequestOptions, summary::SUMMARY_KEY,
};
