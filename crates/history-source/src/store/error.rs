//! Why a store refused or failed.

use std::error::Error;

type Cause = Box<dyn Error + Send + Sync>;

/// Why a store refused or failed.
///
/// A store of your own makes these too, except the two that only [`Pending`](super::Pending) can
/// tell: a taken id or key.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// A message has this id and other content.
    #[error("the id {id:?} already belongs to a message with other content")]
    #[non_exhaustive]
    IdTaken {
        /// The id.
        id: String,
    },
    /// A batch had this key and other messages.
    #[error("the key {key:?} was already used for other messages")]
    #[non_exhaustive]
    KeyTaken {
        /// The key.
        key: String,
    },
    /// The conversation has grown, or was deleted, undone or redacted, since the state that a batch
    /// [expects](super::Batch::with_expected) or that a fork starts from.
    #[error("the conversation has changed, so nothing was written")]
    Changed,
    /// A name, id, key, message or address cannot be used, for this reason.
    #[error("{0}")]
    Invalid(String),
    /// There is no conversation of this name.
    #[error("there is no conversation {0:?}")]
    UnknownConversation(String),
    /// There is already a conversation of this name.
    #[error("there is already a conversation {0:?}")]
    ConversationExists(String),
    /// The conversation of this name has another owner, or none.
    #[error("the conversation {0:?} does not belong to this owner")]
    OtherOwner(String),
    /// The file or the tables belong to another program.
    #[error("it is not a history store, and was left as it is")]
    Foreign,
    /// The store has this version, which is newer than this build knows.
    #[error("the store has version {0}, which needs a newer release; it was left as it is")]
    Newer(i32),
    /// There is no room to write. What was stored before can still be read.
    #[error("the disk is full, so nothing was written")]
    Full,
    /// The storage is locked or out of reach, which may pass. A write may or may not have
    /// happened, so repeat it with the same ids or key.
    #[error("the store is not available")]
    Unavailable(#[source] Cause),
    /// A deletion or redaction is made and durable, but the old text may still be in the store's
    /// files. Remove the cause and repeat the call, which finishes the wipe.
    #[error("the change is made, but the old text is not yet wiped from the store's files")]
    Unwiped(#[source] Cause),
    /// The storage failed in another way.
    #[error(transparent)]
    Storage(Cause),
}
