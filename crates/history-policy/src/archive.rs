//! The whole history, as recall, look-ups and searches read it.

use async_trait::async_trait;

use crate::View;

/// A whole history with an index of its words, in memory or in a store. Positions count from 0.
///
/// Recall cannot fail, so an archive that does finds nothing.
#[async_trait]
pub trait Archive<M>: Send + Sync {
    /// The distinct words of `text`, as the index has them.
    fn words(&self, text: &str) -> Vec<String>;

    /// The positions of the messages that are in `view`.
    fn shown(&self, view: &View<M>) -> Vec<u64>;

    /// The positions of the newest `limit` messages that have `word`.
    async fn find(&self, word: &str, limit: usize) -> Vec<u64>;

    /// The positions of the `limit` messages that are nearest to `text` in meaning, nearest first,
    /// each with its cosine similarity. An archive without vectors finds none.
    async fn nearest(&self, _text: &str, _limit: usize) -> Vec<(u64, f32)> {
        Vec::new()
    }

    /// The message at `position`, which need not be counted.
    async fn read(&self, position: u64) -> Option<M>;

    /// The position of the message with this [`handle`](history_core::MessageLike::handle). By default that is
    /// `h` and the position counted from 1, as for messages that bring no handle.
    async fn position(&self, handle: &str) -> Option<u64> {
        let position = handle.strip_prefix('h')?.parse::<u64>().ok()?.checked_sub(1)?;
        self.read(position).await.map(|_| position)
    }
}
