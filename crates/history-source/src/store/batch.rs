//! What is appended, and what became of it.

use super::State;
use crate::time::Time;

/// A message to append.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Entry {
    /// Without one it is given a short one, such as `h17`.
    pub id: Option<String>,
    /// A JSON object.
    pub json: String,
    /// The text that a search finds it by.
    pub text: String,
    /// When it was written. Without one it gets the time of the append, at the UTC offset of the
    /// message before it. A repeat keeps the time that it got at first.
    pub time: Option<Time>,
    /// The name of the provider's format that it is in. Without one it is in the conversation's.
    /// A repeat keeps the format that it had at first.
    pub format: Option<String>,
}

impl Entry {
    /// A message with no id, which no search finds.
    pub fn new(json: impl Into<String>) -> Self {
        Self { id: None, json: json.into(), text: String::new(), time: None, format: None }
    }

    /// Gives it an id, so that appending it again changes nothing.
    pub fn with_id(self, id: impl Into<String>) -> Self {
        Self { id: Some(id.into()), ..self }
    }

    /// Says when it was written.
    pub fn with_time(self, time: impl Into<Option<Time>>) -> Self {
        Self { time: time.into(), ..self }
    }

    /// Names the format that it is in, in 1 to 512 bytes without control characters.
    pub fn with_format(self, format: impl Into<Option<String>>) -> Self {
        Self { format: format.into(), ..self }
    }

    /// Lets a search find it by the words of `text`.
    pub fn with_text(self, text: impl Into<String>) -> Self {
        Self { text: text.into(), ..self }
    }
}

/// Messages that are appended together or not at all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
#[must_use]
pub struct Batch {
    /// Oldest first.
    pub entries: Vec<Entry>,
    /// What tells a repeat of this batch from a new one with equal messages.
    pub key: Option<String>,
    /// The conversation that it must follow directly. Its checkpoint makes no difference.
    pub expected: Option<State>,
    /// Whose the conversation must be, or becomes if the batch begins it.
    pub owner: Option<String>,
    pub(super) undone: Undone,
}

/// How many messages were undone in the conversation with this serial.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Undone {
    pub serial: u64,
    pub count: u64,
}

/// What became of a [`Batch`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Appended {
    /// The id of each message, new or not.
    pub ids: Vec<String>,
    /// How many were new.
    pub added: usize,
}

impl Appended {
    /// The ids of a batch, of which `added` were new.
    pub fn new(ids: Vec<String>, added: usize) -> Self {
        Self { ids, added }
    }
}

impl Batch {
    /// A batch without a key.
    pub fn new(entries: impl IntoIterator<Item = Entry>) -> Self {
        Self { entries: entries.into_iter().collect(), ..Self::default() }
    }

    /// Gives it a key, so that appending it again changes nothing, even without ids.
    pub fn with_key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Has a conversation that it begins belong to `owner`. If the conversation is there and has
    /// another owner or none, the batch is [refused](super::StoreError::OtherOwner).
    pub fn with_owner(self, owner: impl Into<String>) -> Self {
        Self { owner: Some(owner.into()), ..self }
    }

    /// Has it [refused](super::StoreError::Changed) unless the conversation still has the serial
    /// and the length of `state`. The default state expects no messages. A repeat, which adds
    /// nothing, is not refused.
    pub fn with_expected(self, state: State) -> Self {
        Self { expected: Some(state), ..self }
    }

    /// Numbers the ids that it is given by their position plus `count`, the number of messages that
    /// were ever [undone](super::Store::undo), so that no id of a removed message comes again.
    ///
    /// Another undo would outdate `count`, so the batch is [refused](super::StoreError::Changed)
    /// unless the conversation still has `serial`, or that is 0. A repeat, which adds nothing, is
    /// not refused.
    pub fn with_undone(self, serial: u64, count: u64) -> Self {
        Self { undone: Undone { serial, count }, ..self }
    }
}
