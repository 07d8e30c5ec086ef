//! Finds any message of a conversation, in the prompt or not.

use history_core::Role;
use history_source::store::{Stored, Words};

use super::Conversation;
use super::format::{claim, reader};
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
    /// The `limit` messages that [match `text` best](crate::store::Store::search), best first.
    /// Nothing in `text` is syntax. Calls to [`Recall`](crate::Recall) and its answers are never found.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn search(&self, text: &str, limit: usize) -> Result<Vec<Found>, Error> {
        let stored = self.store.search(&self.name, text, limit).await?;
        Ok(stored.into_iter().map(|stored| self.found(stored)).collect())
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
    pub(super) fn found(&self, Stored { id, json, time, .. }: Stored) -> Found {
        let format = self.compactor.format.or_else(|| claim(vec![json.clone()]).ok().flatten());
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
