//! What can go wrong between a history and a request.

use history_format::Format;

/// Why a request could not be made, or a message stored.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A message or the request could not be read.
    #[error(transparent)]
    Format(#[from] history_format::Error),
    /// The source failed.
    #[error(transparent)]
    Load(#[from] history_source::LoadError),
    /// What must stay passes `max`, and the policy is to refuse.
    #[error(transparent)]
    Oversize(#[from] history_policy::OversizeError),
    /// The store refused or failed.
    #[error(transparent)]
    Store(#[from] history_source::store::StoreError),
    /// The conversation ends with these calls. Push their results, or a user's message, after
    /// which they count as interrupted.
    #[error("{}", .0.join("; "))]
    AwaitingResults(Vec<String>),
    /// New messages, or the compactor, have another format than the conversation.
    #[error("the conversation is in the {expected} format, not {found}")]
    OtherFormat {
        /// The conversation's.
        expected: Format,
        /// The other.
        found: Format,
    },
    /// The stored message with this id cannot be read.
    #[error("the stored message {0:?} cannot be read")]
    Unreadable(String, #[source] history_format::Error),
    /// No message of the conversation has this id.
    #[error("there is no message {0:?}")]
    UnknownMessage(String),
    /// The checkpoint has this version, which is newer than this build knows.
    #[error("the checkpoint has version {0}, which needs a newer release; it was left as it is")]
    NewerCheckpoint(u64),
    /// The checkpoint cannot be used, for this reason. [`reset`](crate::Conversation::reset)
    /// replaces it.
    #[error("the checkpoint is damaged: {0}")]
    DamagedCheckpoint(String),
    /// The provider found the prompt too long. That has been noted, so ask for the context again.
    #[error("the prompt is too long for the model; the next one will be shorter")]
    Overflow,
    /// The provider found the prompt too long, and all that is in it must stay.
    #[error("the prompt is too long for the model, and nothing more can leave it")]
    Irreducible,
    /// The provider's response holds no reply. This is what it says instead.
    #[error("the response holds no reply: {0:?}")]
    NoReply(String),
}
