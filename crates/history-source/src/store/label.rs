//! What an application can note on a conversation or a message after it was stored.

use serde_json::value::RawValue;

use super::StoreError;
use super::pending::check_owner;

/// One thing to [set](super::Store::label). `None` removes what was set before.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Label {
    /// Gives the conversation, and all others of its [family](super::Info::family), to this owner.
    Owner(String),
    /// The conversation's title, which is any text without a NUL.
    Title(Option<String>),
    /// The conversation's metadata, which is any JSON.
    Metadata(Option<String>),
    /// A message's metadata.
    MessageMetadata {
        /// The message's position, from 1.
        position: u64,
        /// Any JSON.
        json: Option<String>,
    },
}

impl Label {
    /// Checks that it can be stored, for those who implement [`Store::label`](super::Store::label).
    ///
    /// # Errors
    ///
    /// If the owner is no valid name, the title has a NUL, or the metadata is not JSON.
    pub fn check(&self) -> Result<(), StoreError> {
        match self {
            Self::Owner(owner) => check_owner(owner),
            Self::Title(Some(title)) if title.contains('\0') => {
                Err(StoreError::Invalid("a title cannot hold a NUL".into()))
            }
            Self::Metadata(Some(json)) | Self::MessageMetadata { json: Some(json), .. } => {
                let fault = |why| StoreError::Invalid(format!("the metadata is not JSON: {why}"));
                serde_json::from_str::<&RawValue>(json).map(drop).map_err(fault)
            }
            _ => Ok(()),
        }
    }
}
