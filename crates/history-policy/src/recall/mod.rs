//! Brings back passages that have left, beside a request that is about them.

mod passages;
mod rank;
mod settings;

use std::collections::HashSet;

use async_trait::async_trait;
use history_core::{Budget, Edit, Editor, MessageLike, Part};

use crate::view::Applied;
use crate::{Policy, View, harness, is_request, marking, text};
use passages::Passage;
use rank::Query;
pub(crate) use settings::RECALLED;
pub use settings::RecallPassages;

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

    /// The position of the message with this [`handle`](MessageLike::handle). By default that is
    /// `h` and the position counted from 1, as for messages that bring no handle.
    async fn position(&self, handle: &str) -> Option<u64> {
        let position = handle.strip_prefix('h')?.parse::<u64>().ok()?.checked_sub(1)?;
        self.read(position).await.map(|_| position)
    }
}

/// What [`Policy::recall`] found for the newest request.
#[derive(Clone, Debug)]
pub struct Passages {
    /// Best first.
    passages: Vec<Passage>,
    tokens: u64,
}

impl<M: MessageLike + Send + Sync> Policy<M> {
    /// Whether it has a recall, and `view` ends with a request that
    /// has no passages yet, and some of the history has left.
    fn may_recall(&self, view: &View<M>) -> bool {
        let is_open =
            |slot: &crate::view::Slot<M>| is_request(&*slot.current) && !slot.was_edited(RECALLED);
        self.recall.is_some()
            && view.slots.len() < view.pushed
            && view.slots.last().is_some_and(is_open)
    }

    /// The passages in `archive` that the request at the end of `view` is likely to need. Call it
    /// before the model's reply and after any compaction, and [`place`](Passages::place) them.
    pub async fn recall(
        &self,
        view: &View<M>,
        archive: &dyn Archive<M>,
        editor: &dyn Editor<M>,
        budget: Budget,
    ) -> Option<Passages> {
        let settings = self.recall.filter(|_| self.may_recall(view))?;
        let said = |part| {
            if let Part::Text(text) = part { Some(harness::persons_words(text)) } else { None }
        };
        let request = Vec::from_iter(view.newest()?.parts().filter_map(said)).join("\n");
        let query = Query::new(&request, archive, HashSet::from_iter(archive.shown(view))).await?;

        let mut passages = Vec::new();
        for position in query.candidates() {
            passages.extend(self.passages_at(position, archive, editor, budget).await);
        }
        // The summary and earlier recalls may show a passage already.
        let shown = view
            .messages()
            .filter(|it| it.role() == history_core::Role::User)
            .flat_map(|it| it.parts());
        let shown = Vec::from_iter(
            shown.filter_map(|it| if let Part::Text(it) = it { Some(it) } else { None }),
        );
        let passages =
            query.rank(passages, archive, |it| shown.iter().any(|text| it.is_in(text)))?;

        let most = settings.tokens.unwrap_or((budget.max() / 6).min(2_000));
        let found = Passages { passages, tokens: 0 };
        let tokens = editor.count(&found.text_within(most, editor)?);
        Some(Passages { tokens, ..found })
    }
}

impl Passages {
    /// The tokens that they take.
    pub fn tokens(&self) -> u64 {
        self.tokens
    }

    /// Puts as many as fit `budget` and the limit of `policy` ahead of the request's own words, and tells whether any did.
    /// They stay there until the next compaction.
    pub fn place<M: MessageLike + Send + Sync>(
        &self,
        view: &mut View<M>,
        policy: &Policy<M>,
        editor: &dyn Editor<M>,
        budget: Budget,
    ) -> bool {
        let room = budget.max().saturating_sub(budget.reserved()).saturating_sub(view.tokens());
        let Some(text) = self.text_within(self.tokens.min(room), editor) else { return false };
        let applied = Applied { edit: Edit::Preface { text }, reason: RECALLED.into() };
        let placed = view.change(view.slots.len().wrapping_sub(1), |slot| {
            let edited = editor.apply(&slot.current, &applied.edit)?;
            let added = edited.tokens().checked_sub(slot.current.tokens())?;
            (1..=room).contains(&added).then(|| slot.set(edited, vec![applied]))
        });
        if placed.flatten().is_some() && !policy.is_within_limit(view, editor) {
            view.change(view.slots.len() - 1, |slot| slot.revert(RECALLED, editor));
        }
        view.slots.last().is_some_and(|slot| slot.was_edited(RECALLED))
    }

    fn text_within<M>(&self, tokens: u64, editor: &dyn Editor<M>) -> Option<String> {
        let text = |count| marking::wrap_recalled(&passages::lines(&self.passages[..count]));
        let count =
            text::largest(self.passages.len(), |count| editor.count(&text(count)) <= tokens);
        count.filter(|count| *count > 0).map(text)
    }
}
