//! Takes messages back: all from one on, or the content of one.

use std::collections::HashSet;

use history_core::Editor;
use history_format::Format;
use history_source::store::{Entry, Redaction, State, Stored};

use super::format::{format_of, reader};
use super::{Conversation, checkpoint::StoredCheckpoint};
use crate::Error;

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
    /// Its copies are redacted too: in this conversation's forks, in the one that it was forked from,
    /// and in theirs. So are the answers of [`Recall`](crate::Recall) that quoted it, in any
    /// conversation of the owner. It returns the ids of those in this conversation, the message's
    /// own first. Other messages that repeat its text stay, and so does the title.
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
        let original = self.consistently(|_| self.stored(id)).await?;
        let holders = self.redact_copies(&original).await?;
        // From here on no look-up can quote it again.
        let answers = self.quotations_of(&original, holders).await?;
        // Newest first, so that after an error each answer that is left can still be traced.
        let mut done = HashSet::new();
        for (name, answer) in answers.iter().rev() {
            if done.insert((answer.position, answer.uid)) {
                self.handle_on(name).redact_copies(answer).await?;
            }
        }
        let own = answers.into_iter().filter(|(name, _)| *name == self.name);
        Ok([original.id].into_iter().chain(own.map(|(_, answer)| answer.id)).collect())
    }

    /// Redacts `message` in each conversation of this one's family that has it, and returns their
    /// names. It goes on until none is left, since a fork may copy the message meanwhile.
    async fn redact_copies(&self, message: &Stored) -> Result<Vec<String>, Error> {
        let mut done = Vec::new();
        loop {
            let relatives = self.store.relatives(&self.name).await?;
            if relatives.is_empty() {
                return Err(Error::UnknownMessage { id: message.id.clone() });
            }
            let mut redactions = Vec::new();
            for relative in relatives.iter().filter(|it| !done.contains(&it.info.name)) {
                redactions.extend(self.handle_on(&relative.info.name).redaction_of(message).await?);
            }
            if redactions.is_empty() {
                return Ok(done);
            }
            let names = Vec::from_iter(redactions.iter().map(|it| it.conversation.clone()));
            let made = self.store.redact_all(redactions).await?;
            done.extend(
                names.into_iter().zip(made).filter_map(|(name, made)| made.then_some(name)),
            );
        }
    }

    /// What redacts this conversation's copy of `message`, if it has one.
    async fn redaction_of(&self, message: &Stored) -> Result<Option<Redaction>, Error> {
        let (seen, position) = (self.state().await?, message.position);
        let copy = self.message_of(&self.name, position).await?;
        let Some(copy) = copy.filter(|copy| copy.uid == message.uid) else { return Ok(None) };
        let checkpoint = self.checkpoint_without(&seen, position).await?;
        let format = format_of(&copy, self.own_format(&checkpoint));
        let (conversation, entry) = (self.name.clone(), Entry::new(redacted(&copy.json, format)));
        Ok(Some(Redaction { conversation, seen, position, entry, checkpoint: checkpoint.write() }))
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
