//! Estimates the usage that a provider would report for prompts that were never sent.
//!
//! `history-cli replay` and the proxy share this module, so that both follow one set of rules. It
//! is not part of the crate's stable API.

mod baseline;
mod breakpoints;
mod observation;
mod prompt_cache;

pub use baseline::{Baseline, BaselineLimits, BaselinePrompt};
pub use breakpoints::Breakpoints;
pub use observation::{Growth, Observation};
pub use prompt_cache::{CachedPrompt, PromptCache};
