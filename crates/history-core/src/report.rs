//! What became of each message.

use alloc::string::String;

use crate::{MessageLike, Role};

/// What became of a message. Each has exactly one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Fate {
    /// In the prompt as it came.
    Kept,
    /// In the prompt, changed.
    Edited,
    /// Gone, and handed to the summary.
    Summarized,
    /// Gone.
    Dropped,
}

/// One message's line in a report.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Outcome {
    /// Its place in the history, from 0.
    pub position: usize,
    /// Its id, if it has one.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub id: Option<String>,
    /// Who it is from.
    pub role: Role,
    /// Its tokens as it came.
    pub tokens: u64,
    /// What became of it.
    pub fate: Fate,
    /// Why, in words for people.
    pub reason: String,
}

impl Outcome {
    /// The line for `message`.
    pub fn new(
        position: usize,
        message: &impl MessageLike,
        fate: Fate,
        reason: impl Into<String>,
    ) -> Self {
        Self {
            position,
            id: message.id().map(Into::into),
            role: message.role(),
            tokens: message.tokens(),
            fate,
            reason: reason.into(),
        }
    }
}

impl core::fmt::Display for Fate {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.pad(match self {
            Self::Kept => "kept",
            Self::Edited => "edited",
            Self::Summarized => "summarized",
            Self::Dropped => "dropped",
        })
    }
}
