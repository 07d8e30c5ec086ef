//! What embedding needs of a conversation, whether that is in memory or in a store.

use history_core::Message;
use history_policy::async_trait;
use history_source::store::{StoreError, Vector};

/// The messages of a conversation at one moment. Positions count from 0.
#[async_trait]
pub(crate) trait Corpus: Send + Sync {
    /// How many messages there are.
    fn len(&self) -> usize;

    /// The key under which the vectors of the message at `position` are kept in memory.
    fn key(&self, position: usize) -> u128;

    /// The serial of a stored conversation. An undo or a redaction changes it, and the vectors in
    /// memory are then dropped. A history in memory has none.
    fn serial(&self) -> Option<u64> {
        None
    }

    /// The messages at these `positions`, which ascend. One that cannot be read is `None`.
    async fn read(&self, positions: &[usize]) -> Result<Vec<Option<Message>>, StoreError>;

    /// The stored vectors of the messages at these `positions`, and perhaps of those between them.
    /// As in a store, their own positions count from 1.
    async fn load(&self, _positions: &[usize]) -> Result<Vec<Vector>, StoreError> {
        Ok(Vec::new())
    }

    /// Stores `vectors`. It returns `false` if the conversation has another serial by now.
    async fn save(&self, _vectors: Vec<Vector>) -> Result<bool, StoreError> {
        Ok(true)
    }
}
