//! A store and its index, as the archive that passages are recalled from.

use history_core::Message;
use history_format::Codec;
use history_policy::{Archive, View, async_trait};
use history_source::store::{StoreError, Words};

use super::Conversation;
use super::resume::Origins;

pub(super) struct StoreArchive<'a> {
    pub chat: &'a Conversation,
    pub codec: Codec,
    pub origins: &'a Origins,
}

/// A store counts positions from 1, and an archive from 0.
#[async_trait]
impl Archive<Message> for StoreArchive<'_> {
    fn words(&self, text: &str) -> Vec<String> {
        Words::of(text).iter().map(String::from).collect()
    }

    fn shown(&self, view: &View<Message>) -> Vec<u64> {
        view.originals().filter_map(|(_, it)| self.origins.position(it)?.checked_sub(1)).collect()
    }

    async fn find(&self, word: &str, limit: usize) -> Vec<u64> {
        let found = self.chat.store.find(&self.chat.name, &Words::of(word), limit).await;
        or_nothing(found).into_iter().filter_map(|position| position.checked_sub(1)).collect()
    }

    async fn read(&self, position: u64) -> Option<Message> {
        let position = position.checked_add(1)?;
        let stored =
            or_nothing(self.chat.store.read(&self.chat.name, position..=position).await).pop()?;
        Some(self.codec.decode_uncounted(&stored.json).ok()?.with_id(stored.id))
    }
}

/// A prompt is valid without its passages, so a failure here must not refuse it.
fn or_nothing<T>(found: Result<Vec<T>, StoreError>) -> Vec<T> {
    found
        .inspect_err(|error| tracing::warn!(%error, "nothing could be recalled"))
        .unwrap_or_default()
}
