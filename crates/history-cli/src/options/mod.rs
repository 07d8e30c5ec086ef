//! The flags that say how to read, count and compact.
//!
//! They only fill [`history_agent::Options`], which decides what they mean and whether they go
//! together.

mod choice;
mod policy;
mod request;
mod summary;

pub use {policy::PolicyOptions, request::RequestOptions};
