//! Takes messages back: all from one on, or the content of one.

use history_core::{Editor, Part};
use history_format::Format;
use history_source::store::{Entry, State, Stored};

use super::format::{format_of, reader};
use super::{Conversation, checkpoint::StoredCheckpoint};
use crate::Error;

/// How many messages are read at a time in the search for copies.
const PAGE: u64 = 1024;

impl Conversation {
    /// Removes the message `before` and all after it, and tells how many that were. To edit that
    /// message push another in its place; to regenerate it ask for the context.
    ///
    /// Their ids are not given again. A compaction that saw any of them is forgotten, and the reply
    /// to an earlier context is [outdated](Error::Outdated).
    ///
    /// ```
    /// use history_agent::{Compactor, Conversation, store::MemoryStore};
    ///
    /// # #[tokio::main] async fn main() -> Result<(), history_agent::Error> {
    /// let chat = Conversation::open(MemoryStore::new(), "c1", Compactor::default()).await?;
    /// let typo = chat.push(r#"{"role":"user","content":"Stock of A8?"}"#).await?;
    /// chat.push(r#"{"role":"assistant","content":"None."}"#).await?;
    ///
    /// assert_eq!(chat.undo(&typo).await?, 2);
    /// chat.push(r#"{"role":"user","content":"Stock of A7?"}"#).await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// If there is no such message, a newer release wrote the checkpoint, or the store fails.
    pub async fn undo(&self, before: &str) -> Result<u64, Error> {
        loop {
            let state = self.state().await?;
            let keep = self.position(before).await? - 1;
            // The message may have arrived since `state`, and the store then declines.
            let removed = state.messages.saturating_sub(keep);
            let mut checkpoint = self.checkpoint_without(&state, keep + 1).await?;
            checkpoint.undone = Some(checkpoint.undone.unwrap_or(0).saturating_add(removed));
            if self.store.undo(&self.name, &state, keep, &checkpoint.write()).await? {
                return Ok(removed);
            }
        }
    }

    /// Erases the content of the message `id` from the store, its index and the checkpoint. What
    /// [holds the history together](Format::redact) stays, such as its role and its calls' ids.
    ///
    /// The answers of [`Recall`](crate::Recall) that quoted it are redacted too, and the ids of all
    /// are returned, oldest first. Other messages that repeat its text stay, and so do forks.
    /// A compaction that saw it is forgotten, and the reply to an earlier context is
    /// [outdated](Error::Outdated).
    ///
    /// ```
    /// use history_agent::{Compactor, Conversation, store::MemoryStore};
    ///
    /// # #[tokio::main] async fn main() -> Result<(), history_agent::Error> {
    /// let chat = Conversation::open(MemoryStore::new(), "c1", Compactor::default()).await?;
    /// let id = chat.push(r#"{"role":"user","content":"My PIN is 4711."}"#).await?;
    ///
    /// chat.redact(&id).await?;
    /// assert_eq!(chat.get(&id).await?.map(|found| found.text), Some("[redacted]".into()));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// As [`undo`](Self::undo). Each message is redacted whole or not at all, so after any error
    /// call it again; that also finishes a [wipe](crate::store::StoreError::Unwiped).
    pub async fn redact(&self, id: &str) -> Result<Vec<String>, Error> {
        self.redact_one(id).await?;
        // From here on no recall can make another copy.
        let copies = self.recalls_of(&self.stored(id).await?).await?;
        // Newest first, so that after an error each copy that is left can still be traced.
        for copy in copies.iter().rev() {
            self.redact_one(copy).await?;
        }
        Ok([vec![id.into()], copies].concat())
    }

    async fn redact_one(&self, id: &str) -> Result<(), Error> {
        loop {
            let state = self.state().await?;
            let stored = self.stored(id).await?;
            let position = stored.position;
            let checkpoint = self.checkpoint_without(&state, position).await?;
            let entry = Entry::new(redacted(
                &stored.json,
                format_of(&stored, self.own_format(&checkpoint)),
            ));
            if self.store.redact(&self.name, &state, position, entry, &checkpoint.write()).await? {
                return Ok(());
            }
        }
    }

    /// The ids of the recall tool's answers that quote `original`, or quote such an answer. They are in no index.
    async fn recalls_of(&self, original: &Stored) -> Result<Vec<String>, Error> {
        let (own, length) = (self.format().await?, self.state().await?.messages);
        let mut ids = vec![original.id.clone()];
        for first in (original.position + 1..=length).step_by(PAGE as usize) {
            for stored in self.store.read(&self.name, first..=first + (PAGE - 1)).await? {
                let quotes = |part: &Part| matches!(part, Part::Result { text, .. } if ids.iter().any(|id| history_policy::is_look_up_of(text, id)));
                if reader(format_of(&stored, own))
                    .decode(&stored.json)
                    .is_ok_and(|it| it.parts.iter().any(quotes))
                {
                    ids.push(stored.id);
                }
            }
        }
        Ok(ids.split_off(1))
    }

    /// The checkpoint of `state`, less all that rests on the message at `position` or a later one.
    async fn checkpoint_without(
        &self,
        state: &State,
        position: u64,
    ) -> Result<StoredCheckpoint, Error> {
        let mut checkpoint = StoredCheckpoint::salvage(state)?;
        checkpoint.origin = Some(checkpoint.origin(state));
        checkpoint.state.generation = checkpoint.state.generation.wrapping_add(1);
        let prompt_end = checkpoint.remembered.sent.as_ref().map(|sent| sent.messages);
        if let Some(end) = prompt_end.filter(|end| *end >= position) {
            let last = self.store.read(&self.name, end..=end).await?.pop();
            checkpoint.remembered.withdrawn_id = last.map(|stored| stored.id);
        }
        checkpoint.rewind(position - 1);
        Ok(checkpoint)
    }
}

/// A message that its format cannot read has to be erasable too.
fn redacted(json: &str, format: Format) -> String {
    format.redact(json).unwrap_or_else(|_| reader(format).user_message("[redacted]").json)
}
