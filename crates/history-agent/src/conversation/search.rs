//! Finds any message of a conversation, in the prompt or not.

use history_core::{Budget, Role};
use history_policy::{Archive, Hit, LookUp, searchable_text};
use history_source::store::{Stored, Words};

use super::Conversation;
use super::format::{format_of, reader};
use super::{archive::StoreArchive, checkpoint::StoredCheckpoint, read::Origins};
use crate::{Error, Time};

/// A stored message, from [`Conversation::search`] or [`Conversation::get`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Found {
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

        let checkpoint = StoredCheckpoint::read(&state).unwrap_or_default();
        let (codec, origins) = (self.reader_for(&checkpoint), Origins::default());
        let archive = StoreArchive::new(self, self.own_format(&checkpoint), &origins);
        let look_up = LookUp::new(&archive, state.messages, &codec, Budget::default());
        let mut hits = look_up.search(text, limit.saturating_add(whole.len()), &whole).await;
        // The positions are the newest first.
        hits.sort_by_key(|hit| whole.binary_search_by(|it| hit.position.cmp(it)).is_err());
        let mut found = Vec::new();
        for Hit { position, is_near, .. } in hits.into_iter().take(limit) {
            let searchable = archive.read(position).await.map(|it| searchable_text(&it));
            // A part of another id or path is no match.
            if is_near || Words::of(&searchable.unwrap_or_default()).has_a_term_of(text) {
                let stored = self.store.read(&self.name, position + 1..=position + 1).await?;
                found.extend(stored.into_iter().map(|stored| self.found(stored)));
            }
        }
        archive.unless_failed(found)
    }

    /// The message with this id.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn get(&self, id: &str) -> Result<Option<Found>, Error> {
        Ok(self.store.get(&self.name, id).await?.map(|stored| self.found(stored)))
    }

    /// What cannot be read is shown as it is.
    pub(super) fn found(&self, stored: Stored) -> Found {
        let format = format_of(&stored, self.compactor.format);
        let Stored { id, json, time, .. } = stored;
        let (role, text) = match reader(format).decode(&json) {
            Ok(message) => (message.role, history_policy::text_of(&message)),
            Err(_) => (Role::Other, json.clone()),
        };
        Found { id, role, text, json, time }
    }
}

impl Found {
    /// At most `chars` characters of the text, on one line, from where most of `query` is. An
    /// ellipsis stands at an end that was cut.
    pub fn excerpt(&self, query: &str, chars: usize) -> String {
        Words::of(query).excerpt(&self.text, chars)
    }
}
