//! A pointer to a store is a store.

use std::{ops::RangeInclusive, sync::Arc};

use async_trait::async_trait;

use super::{Appended, Batch, Entry, Listed, State, Store, StoreError, Stored, Words};

macro_rules! through {
    ($($pointer:ty),*) => {$(
        #[async_trait]
        impl<S: Store + ?Sized> Store for $pointer {
            async fn append(&self, name: &str, batch: Batch) -> Result<Appended, StoreError> {
                (**self).append(name, batch).await
            }
            async fn state(&self, name: &str) -> Result<Option<State>, StoreError> {
                (**self).state(name).await
            }
            async fn read(&self, name: &str, at: RangeInclusive<u64>) -> Result<Vec<Stored>, StoreError> {
                (**self).read(name, at).await
            }
            async fn get(&self, name: &str, id: &str) -> Result<Option<Stored>, StoreError> {
                (**self).get(name, id).await
            }
            async fn search(&self, name: &str, text: &str, limit: usize) -> Result<Vec<Stored>, StoreError> {
                (**self).search(name, text, limit).await
            }
            async fn find(&self, name: &str, words: &Words, limit: usize) -> Result<Vec<u64>, StoreError> {
                (**self).find(name, words, limit).await
            }
            async fn save(&self, name: &str, seen: &State, checkpoint: &str) -> Result<bool, StoreError> {
                (**self).save(name, seen, checkpoint).await
            }
            async fn list(&self, after: &str, limit: usize) -> Result<Vec<Listed>, StoreError> {
                (**self).list(after, limit).await
            }
            async fn delete(&self, name: &str) -> Result<bool, StoreError> {
                (**self).delete(name).await
            }
            async fn delete_all(&self, names: &[String]) -> Result<(), StoreError> {
                (**self).delete_all(names).await
            }
            async fn fork(&self, from: &str, to: &str, start: &State) -> Result<(), StoreError> {
                (**self).fork(from, to, start).await
            }
            async fn undo(&self, name: &str, seen: &State, keep: u64, checkpoint: &str) -> Result<bool, StoreError> {
                (**self).undo(name, seen, keep, checkpoint).await
            }
            async fn redact(&self, name: &str, seen: &State, at: u64, entry: Entry, checkpoint: &str) -> Result<bool, StoreError> {
                (**self).redact(name, seen, at, entry, checkpoint).await
            }
        }
    )*};
}
through!(Box<S>, Arc<S>);
