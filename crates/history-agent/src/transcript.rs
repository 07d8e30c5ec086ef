//! A whole history in memory, as the archive that passages are recalled from.

use std::collections::HashMap;
use std::sync::Arc;

use history_core::Message;
use history_policy::{Archive, View, async_trait};
use history_source::store::Words;

use crate::text::searchable;

/// It has the same words as a store's index, so that both recall the same.
#[derive(Clone, Debug, Default)]
pub(crate) struct Transcript {
    messages: Vec<Arc<Message>>,
    /// The positions of the messages that have each word, oldest first.
    index: HashMap<Box<str>, Vec<u64>>,
    indexed: usize,
}

impl Transcript {
    pub fn push(&mut self, message: Message) {
        self.messages.push(Arc::new(message));
    }

    /// Indexes what was pushed since the last time. Most turns recall nothing, and are spared that.
    pub fn indexed(&mut self) -> &Self {
        for (position, message) in (0..).zip(&self.messages).skip(self.indexed) {
            for word in Words::of(&searchable(message)).iter() {
                match self.index.get_mut(word) {
                    Some(positions) => positions.push(position),
                    None => drop(self.index.insert(word.into(), vec![position])),
                }
            }
        }
        self.indexed = self.messages.len();
        self
    }
}

impl FromIterator<Message> for Transcript {
    fn from_iter<I: IntoIterator<Item = Message>>(messages: I) -> Self {
        Self { messages: messages.into_iter().map(Arc::new).collect(), ..Self::default() }
    }
}

#[async_trait]
impl Archive<Message> for Transcript {
    fn words(&self, text: &str) -> Vec<String> {
        Words::of(text).iter().map(String::from).collect()
    }

    fn shown(&self, view: &View<Message>) -> Vec<u64> {
        view.originals().map(|(position, _)| position as u64).collect()
    }

    async fn find(&self, word: &str, limit: usize) -> Vec<u64> {
        self.index.get(word).into_iter().flatten().rev().take(limit).copied().collect()
    }

    async fn read(&self, position: u64) -> Option<Message> {
        Some(Message::clone(self.messages.get(usize::try_from(position).ok()?)?))
    }
}
