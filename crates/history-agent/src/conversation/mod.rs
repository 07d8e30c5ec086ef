//! A conversation that lives in a store.

mod checkpoint;
mod context;
mod correction;
mod format;
mod push;
mod recall;
mod response;
mod search;
mod step;
#[cfg(test)]
mod tests;
mod window;

use std::{fmt, sync::Arc};

use history_source::store::{Head, Store};

use crate::{Compactor, Error};
use checkpoint::Checkpoint;
pub use {context::Context, recall::Recall, search::Found};

/// A durable conversation for an agent loop: push each message, and ask for the context before
/// each reply.
///
/// All its state is in the store. So clones, other processes and a restarted one all see the same
/// conversation, and a future that is dropped at any await leaves it whole.
///
/// ```
/// use history_agent::{Compactor, Conversation, Request, store::MemoryStore};
///
/// # #[tokio::main] async fn main() -> Result<(), history_agent::Error> {
/// let chat = Conversation::open(MemoryStore::new(), "c1", Compactor::default()).await?;
/// chat.push(r#"{"id":"q1","role":"user","content":"Stock of A7?"}"#).await?;
///
/// let context = chat.context(&Request::parse(r#"{"model":"gpt-5"}"#)?).await?;
/// let body = r#"{"model":"gpt-5","messages":[{"role":"user","content":"Stock of A7?"}]}"#;
/// assert_eq!(context.to_json(), body);
///
/// let response = r#"{"choices":[{"message":{"role":"assistant","content":"Twelve."}}]}"#;
/// assert_eq!(chat.push_response(&context, response).await?.len(), 1);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Conversation {
    store: Arc<dyn Store>,
    name: String,
    compactor: Compactor,
}

impl Conversation {
    /// Opens the conversation `name`, which begins with its first message if it is not there.
    ///
    /// Stubs and summaries [cite ids](crate::Policy::cite_ids), whatever the policy of `compactor`.
    ///
    /// # Errors
    ///
    /// If the store fails, or a newer release wrote the checkpoint.
    pub async fn open(
        store: impl Store + 'static,
        name: impl Into<String>,
        mut compactor: Compactor,
    ) -> Result<Self, Error> {
        compactor.policy = compactor.policy.cite_ids();
        let chat = Self { store: Arc::new(store), name: name.into(), compactor };
        match chat.load().await {
            // A damaged checkpoint takes an open conversation to reset.
            Ok(_) | Err(Error::DamagedCheckpoint(_)) => Ok(chat),
            Err(error) => Err(error),
        }
    }

    /// Its name in the store.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The store, which also lists the conversations and reads their messages in bulk.
    pub fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    /// Starts the conversation `name` with the messages ahead of the one whose id is `before`, or
    /// with all. To edit that message push another in its place; to regenerate it ask for the
    /// context. The checkpoint goes along unless it covers a message that does not.
    ///
    /// # Errors
    ///
    /// If there is no such message, or `name` is taken.
    pub async fn fork(&self, name: impl Into<String>, before: Option<&str>) -> Result<Self, Error> {
        let (head, mut checkpoint) = self.load().await?;
        let messages = match before {
            Some(id) => {
                let found = self.store.get(&self.name, id).await?;
                found.ok_or_else(|| Error::UnknownMessage(id.into()))?.position - 1
            }
            None => head.messages,
        };
        let fork = Self { name: name.into(), ..self.clone() };
        self.store.fork(&self.name, &fork.name, messages).await?;
        checkpoint.rewind(messages);
        if let Some(new) = self.store.head(&fork.name).await?.filter(|it| it.checkpoint.is_none()) {
            fork.save(&new, &checkpoint).await?;
        }
        Ok(fork)
    }

    /// Forgets the cut, the edits, the summary and what the provider reported. The next context
    /// is made anew from every message, so a larger budget or a new pin brings old ones back.
    ///
    /// # Errors
    ///
    /// If the store fails, or a newer release wrote the checkpoint.
    pub async fn reset(&self) -> Result<(), Error> {
        while let Some(head) = self.store.head(&self.name).await? {
            let mut checkpoint = match Checkpoint::read(&head) {
                Err(Error::DamagedCheckpoint(_)) => Checkpoint::default(),
                read => read?,
            };
            checkpoint.reset();
            if self.save(&head, &checkpoint).await? {
                break;
            }
        }
        Ok(())
    }

    /// Removes it from the store, and tells whether it was there.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn delete(&self) -> Result<bool, Error> {
        Ok(self.store.delete(&self.name).await?)
    }

    async fn load(&self) -> Result<(Head, Checkpoint), Error> {
        let head = self.store.head(&self.name).await?.unwrap_or_default();
        Checkpoint::read(&head).map(|checkpoint| (head, checkpoint))
    }

    async fn save(&self, seen: &Head, checkpoint: &Checkpoint) -> Result<bool, Error> {
        Ok(self.store.save(&self.name, seen, &checkpoint.write()?).await?)
    }

    /// Saves a change to the latest checkpoint, unless `change` declines, and tells whether it did.
    async fn update(
        &self,
        change: impl Fn(&Head, &mut Checkpoint) -> bool + Send + Sync,
    ) -> Result<bool, Error> {
        loop {
            let (head, mut checkpoint) = self.load().await?;
            if head.messages == 0 || !change(&head, &mut checkpoint) {
                return Ok(false);
            }
            if self.save(&head, &checkpoint).await? {
                return Ok(true);
            }
        }
    }
}

impl fmt::Debug for Conversation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut chat = f.debug_struct("Conversation");
        chat.field("name", &self.name).field("compactor", &self.compactor).finish_non_exhaustive()
    }
}
