//! `Conversation`, case by case.
#![allow(clippy::unwrap_used)]

mod auto;
mod catch_up;
mod common;
mod context;
mod counting;
mod dates;
mod embedders;
#[cfg(feature = "sqlite")]
mod example;
mod forks;
mod meaning_in_memory;
mod meaning_stored;
mod owners;
mod providers;
mod push;
mod recall;
mod requests;
mod responses;
mod rewriting;
mod session;
mod streams;
mod summarizing;
#[cfg(feature = "sqlite")]
mod tables2;
#[cfg(feature = "sqlite")]
mod version1;
#[cfg(feature = "sqlite")]
mod version2;
mod version3;
mod writers;
