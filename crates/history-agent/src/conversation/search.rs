//! Finds any message of a conversation, in the prompt or not.

use history_core::{Budget, Message, Role};
use history_format::{Codec, Format, json::Json};
use history_policy::{Archive, Hit, LookUp, searchable_text};
use history_source::store::{Stored, Words};

use super::Conversation;
use super::format::{claim, reader};
use super::{archive::StoreArchive, checkpoint::StoredCheckpoint, resume::Origins};
use crate::{Error, Time};

/// A stored message, as a search, a page or [`Conversation::get`] gives it.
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
    /// [was set](Conversation::set_message_metadata), or else the message's `"metadata"` field.
    pub metadata: Option<String>,
}

impl Conversation {
    /// The `limit` messages that match `text` best, best first, by the ranking that recall and
    /// look-ups use. Those with every term come ahead of all others. Nothing in `text` is syntax. Calls to [`Recall`](crate::Recall) and its answers
    /// are never found.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn search(&self, text: &str, limit: usize) -> Result<Vec<Found>, Error> {
        let state = self.state().await?;
        // The ranking goes by each word's newest messages, but one with every term comes first at any age.
        let whole = self.store.search(&self.name, text, limit).await?;
        let whole = Vec::from_iter(whole.iter().map(|it| it.position.saturating_sub(1)));

        let (codec, origins) = (
            self.reader_for(&StoredCheckpoint::read(&state).unwrap_or_default()),
            Origins::default(),
        );
        let archive = StoreArchive::new(self, codec.clone(), &origins);
        let mut found = Vec::new();
        for position in best_matches(&archive, state.messages, &codec, text, limit, &whole).await {
            let stored = self.store.read(&self.name, position + 1..=position + 1).await?;
            found.extend(stored.into_iter().map(|stored| self.found(stored)));
        }
        archive.unless_failed(found)
    }

    /// The message with this id.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn get(&self, id: &str) -> Result<Option<Found>, Error> {
        let stored =
            self.consistently(|_| async { Ok(self.store.get(&self.name, id).await?) }).await?;
        Ok(stored.map(|stored| self.found(stored)))
    }

    pub(super) fn found(&self, stored: Stored) -> Found {
        Found::new(&self.name, stored, self.compactor.format)
    }
}

/// The positions of the `limit` messages of `archive` that match `text` best. `whole` are those that
/// have every term, newest first.
pub(super) async fn best_matches(
    archive: &dyn Archive<Message>,
    messages: u64,
    codec: &Codec,
    text: &str,
    limit: usize,
    whole: &[u64],
) -> Vec<u64> {
    let look_up = LookUp::new(archive, messages, codec, Budget::default());
    let mut hits = look_up.search(text, limit.saturating_add(whole.len()), whole).await;
    hits.sort_by_key(|hit| whole.binary_search_by(|it| hit.position.cmp(it)).is_err());
    let mut best = Vec::new();
    for Hit { position, is_near, .. } in hits.into_iter().take(limit) {
        let searchable = archive.read(position).await.map(|it| searchable_text(&it));
        // A part of another id or path is no match.
        if is_near || Words::of(&searchable.unwrap_or_default()).has_a_term_of(text) {
            best.push(position);
        }
    }
    best
}

/// Reads a message without counting it: in the format that it names, or else in the `known` one of
/// its conversation, or else in the one that it looks like.
pub(super) fn decode_alone(stored: &Stored, known: Option<Format>) -> Option<Message> {
    let format = stored.format.as_ref().and_then(|name| name.parse().ok()).or(known);
    let format = format.or_else(|| claim(vec![stored.json.clone()]).ok().flatten());
    reader(format).decode(&stored.json).ok()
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
