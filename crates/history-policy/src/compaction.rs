//! The account of one compaction.

use history_core::Outcome;
use serde::Serialize;

/// What one compaction did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Compaction {
    /// The tokens of the prompt's messages before.
    pub tokens_before: u64,
    /// The same after.
    pub tokens_after: u64,
    /// The messages that left, oldest first.
    pub gone: Vec<Outcome>,
    /// What did not go as meant, such as why a model's summary was not used.
    pub warnings: Vec<String>,
    /// Whether a message left that the summary was not made from, as under a policy without one.
    #[serde(skip)]
    pub has_forgotten: bool,
}
