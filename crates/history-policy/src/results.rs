//! Replaces many results of one message at once. One at a time, the message would be written and
//! counted again for each, which takes time in the square of their number.

use history_core::{Edit, MessageLike, Part};

use crate::Draft;

/// The most that a result costs besides its text, unless it holds an image or a file.
const FRAMING: u64 = 64;

pub(crate) fn texts(message: &impl MessageLike) -> impl Iterator<Item = &str> {
    message.parts().filter_map(|part| match part {
        Part::Result { text, .. } => Some(text),
        _ => None,
    })
}

impl<M: MessageLike> Draft<'_, M> {
    /// Makes `edits` to the results of the message `at`, as far as they save tokens.
    pub(crate) fn replace_results(&mut self, at: usize, edits: Vec<Edit>, reason: &str) {
        let old = Vec::from_iter(texts(&*self.view.slots[at].current).map(str::len));
        // A text that is no shorter saves only by the media that go with the old one.
        let (shorter, others) = edits.into_iter().partition(|edit| {
            !matches!(edit, Edit::ReplaceResult { index, text } if old.get(*index) <= Some(&text.len()))
        });
        self.edit_all(at, shorter, reason);
        self.edit_all(at, others, reason);
    }

    /// As [`replace_results`](Self::replace_results), but stops once there is no excess.
    pub(crate) fn replace_enough_results(&mut self, at: usize, mut edits: Vec<Edit>, reason: &str) {
        while !edits.is_empty() && self.excess() > 0 {
            let later = edits.split_off(self.needed(at, &edits));
            self.replace_results(at, std::mem::replace(&mut edits, later), reason);
        }
    }

    /// How many of the first `edits` it should take to save the excess. It is at least one.
    fn needed(&self, at: usize, edits: &[Edit]) -> usize {
        let message = &*self.view.slots[at].current;
        if edits.len() == 1 || message.tokens() <= self.excess() {
            return edits.len();
        }
        let old = Vec::from_iter(texts(message));
        // Text has no more tokens than bytes, so any beyond that are those of media.
        let bytes = old.iter().map(|text| text.len() as u64 + FRAMING).sum();
        let media = message.tokens().saturating_sub(bytes) / old.len().max(1) as u64;
        let saving = |edit: &Edit| match edit {
            Edit::ReplaceResult { index, text } => {
                let old = old.get(*index).map_or(0, |old| self.count(old));
                old.saturating_add(media).saturating_sub(self.count(text))
            }
            _ => 0,
        };
        let mut excess = self.excess();
        let is_enough = |edit| {
            excess = excess.saturating_sub(saving(edit));
            excess == 0
        };
        edits.iter().position(is_enough).map_or(edits.len(), |last| last + 1)
    }
}
