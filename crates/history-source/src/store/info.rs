//! What a store knows of a conversation beside its messages, and how to ask for a page of them.

use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{fmt, str::FromStr};

use serde::ser::{Serialize, SerializeStruct, Serializer};
use serde_json::value::RawValue;

use super::StoreError;
use crate::time;

/// A conversation, as a list of them shows it. It serializes as the JSON that `history-cli info`
/// writes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Info {
    /// Its name.
    pub name: String,
    /// How many messages it has.
    pub messages: u64,
    /// Whose it is. All conversations of one family have the same owner.
    pub owner: Option<String>,
    /// The title that the application gave it.
    pub title: Option<String>,
    /// The application's own JSON.
    pub metadata: Option<String>,
    /// When it got its first message, or was forked.
    pub created: SystemTime,
    /// When it last got a message, or was forked.
    pub updated: SystemTime,
    /// A random number that a conversation shares with its forks, and with theirs.
    pub family: u64,
    /// The name of the conversation that it was forked from, which may have been deleted since.
    pub forked_from: Option<String>,
    /// How many messages it began with as a fork. It is 0 for any other conversation.
    pub forked_at: u64,
}

impl Info {
    /// A conversation without messages, which begins a family of its own at the time `created`.
    pub fn new(name: impl Into<String>, created: SystemTime) -> Self {
        Self {
            name: name.into(),
            messages: 0,
            owner: None,
            title: None,
            metadata: None,
            created,
            updated: created,
            family: super::random_id(),
            forked_from: None,
            forked_at: 0,
        }
    }

    /// Its place in its owner's list. The next page starts [after](Listing::after) the last one's.
    pub fn cursor(&self) -> Cursor {
        Cursor { updated: self.updated, name: self.name.clone() }
    }
}

impl Serialize for Info {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let written = |instant| time::from_system(instant, 0).map(time::format);
        let metadata = self.metadata.as_deref().map(serde_json::from_str::<&RawValue>).transpose();
        let mut object = serializer.serialize_struct("Info", 11)?;
        object.serialize_field("name", &self.name)?;
        object.serialize_field("messages", &self.messages)?;
        object.serialize_field("owner", &self.owner)?;
        object.serialize_field("title", &self.title)?;
        object.serialize_field("metadata", &metadata.map_err(serde::ser::Error::custom)?)?;
        object.serialize_field("created", &written(self.created))?;
        object.serialize_field("updated", &written(self.updated))?;
        // JavaScript would round so large a number.
        object.serialize_field("family", &self.family.to_string())?;
        object.serialize_field("forked_from", &self.forked_from)?;
        object.serialize_field("forked_at", &self.forked_at)?;
        object.serialize_field("cursor", &self.cursor().to_string())?;
        object.end()
    }
}

/// A conversation of the same [family](Info::family) as the one that was asked about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Relative {
    /// The conversation.
    pub info: Info,
    /// How many first messages the two have in common, going by their [`uid`](super::Stored::uid).
    pub shared: u64,
}

impl Relative {
    /// A conversation that has `shared` first messages in common with another.
    pub fn new(info: Info, shared: u64) -> Self {
        Self { info, shared }
    }
}

/// Which page of one owner's conversations to [list](super::Store::recent).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Listing {
    /// The most conversations to give.
    pub limit: usize,
    /// Only conversations with a smaller cursor are given.
    pub after: Option<Cursor>,
    /// Whether to give only the most recently updated conversation of each family.
    pub one_per_family: bool,
}

impl Listing {
    /// The first page, of at most `limit` conversations.
    pub fn first(limit: usize) -> Self {
        Self { limit, after: None, one_per_family: false }
    }

    /// Starts after the conversation that had this cursor, even if it has moved or gone since.
    pub fn after(self, cursor: impl Into<Option<Cursor>>) -> Self {
        Self { after: cursor.into(), ..self }
    }

    /// Leaves out a conversation if another of its family was updated later. Use it where each
    /// regenerated answer is a fork, and the list should show the chat once.
    pub fn one_per_family(self) -> Self {
        Self { one_per_family: true, ..self }
    }
}

/// A place in a list of conversations. It can be displayed, sent to a client, and parsed again.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Cursor {
    /// When the conversation at this place was updated.
    pub updated: SystemTime,
    /// Its name, which orders conversations that were updated at the same time.
    pub name: String,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let since_1970 = self.updated.duration_since(UNIX_EPOCH).unwrap_or_default();
        write!(f, "{}.{}", since_1970.as_nanos(), self.name)
    }
}

impl FromStr for Cursor {
    type Err = StoreError;

    fn from_str(text: &str) -> Result<Self, StoreError> {
        let read = || {
            let (nanoseconds, name) = text.split_once('.')?;
            let updated =
                UNIX_EPOCH.checked_add(Duration::from_nanos(nanoseconds.parse().ok()?))?;
            (!name.contains(char::is_control)).then(|| Self { updated, name: name.into() })
        };
        read().ok_or_else(|| StoreError::Invalid("that is not the cursor of a list".into()))
    }
}
