//! A stored message as the application sees it.

use history_core::{Message, Role};
use history_format::{Format, json::Json};
use history_source::store::{Stored, Words};

use super::format::{format_of, reader};
use crate::Time;

/// A stored message, as a search, a page or [`get`](crate::Conversation::get) gives it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Found {
    /// The name of its conversation.
    pub conversation: String,
    /// The id that it came with, or was given.
    pub id: String,
    /// Who it is from.
    pub role: Role,
    /// Its text, calls and results, one a line.
    pub text: String,
    /// The message as it was pushed.
    pub json: String,
    /// The time that it was pushed with, or else that of the push. A message that was stored before
    /// stores kept times has none.
    pub time: Option<Time>,
    /// The application's own JSON, which no prompt has. It is what
    /// [was set](crate::Conversation::set_message_metadata), or else the message's `"metadata"` field.
    pub metadata: Option<String>,
}

/// Reads a message without counting it, in a conversation whose format is `known`.
pub(super) fn decode_alone(stored: &Stored, known: Option<Format>) -> Option<Message> {
    reader(format_of(stored, known)).decode(&stored.json).ok()
}

impl Found {
    /// What cannot be read has its JSON as its text. A prompt may quote that, so it has no metadata.
    pub(super) fn new(conversation: &str, stored: Stored, known: Option<Format>) -> Self {
        let object = Json::parse(&stored.json).unwrap_or_default().object();
        let (role, text) = match decode_alone(&stored, known) {
            Some(message) => (message.role, history_policy::text_of(&message)),
            None => (Role::Other, object.without(&["metadata"])),
        };
        let field = object.get("metadata").some().map(|json| json.as_str().to_owned());
        let Stored { id, json, time, metadata, .. } = stored;
        Self {
            conversation: conversation.into(),
            id,
            role,
            text,
            json,
            time,
            metadata: metadata.or(field),
        }
    }

    /// At most `chars` characters of the text, on one line, from where most of `query` is. An
    /// ellipsis stands at an end that was cut.
    pub fn excerpt(&self, query: &str, chars: usize) -> String {
        Words::of(query).excerpt(&self.text, chars)
    }
}
