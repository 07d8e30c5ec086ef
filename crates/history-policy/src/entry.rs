//! A message on its way into the prompt.

use std::fmt;

use history_core::{Budget, Edit, Editor, MessageLike, Part, Role};

use crate::view::Slot;
use crate::{Policy, View, calls::with_calls, recall::RECALLED};

/// A message that is about to enter the prompt, as a [`Reducer`](crate::Reducer) sees it.
pub struct Entry<'a, M> {
    slot: Slot<M>,
    view: &'a View<M>,
    editor: &'a dyn Editor<M>,
    budget: Budget,
    cites: bool,
}

impl<M: MessageLike + Send + Sync> Policy<M> {
    /// Appends the history's next message to `view`, once each reducer has
    /// [seen it enter](crate::Reducer::on_entry).
    pub fn admit(&self, view: &mut View<M>, message: M, editor: &dyn Editor<M>, budget: Budget) {
        // If the user writes again before the model replies, the earlier request loses its recalled
        // passages. A replay recalls only just before a reply, and must give the same prompt.
        if message.role() != Role::Assistant {
            view.change(view.slots.len().wrapping_sub(1), |slot| slot.revert(RECALLED, editor));
        }
        let slot = Slot::new(view.pushed, message);
        let mut entry = Entry { slot, view, editor, budget, cites: self.cites };
        self.reducers.iter().for_each(|reducer| reducer.on_entry(&mut entry));
        let slot = entry.slot;
        view.push_slot(slot);
    }
}

impl<M: MessageLike> Entry<'_, M> {
    /// The message, as edited so far.
    pub fn message(&self) -> &M {
        &self.slot.current
    }

    /// The history's messages that are in the prompt, newest first. Before a first compaction
    /// that may be a long history, so look back only as far as you need.
    pub fn earlier(&self) -> impl Iterator<Item = &M> {
        self.view.slots.iter().rev().map(|slot| &*slot.current)
    }

    /// The budget that the prompt is kept within.
    pub fn budget(&self) -> Budget {
        self.budget
    }

    /// The tokens of `text`.
    pub fn count(&self, text: &str) -> u64 {
        self.editor.count(text)
    }

    /// The id by which the agent can ask for the message again, if the policy
    /// [cites ids](crate::Policy::cite_ids).
    pub fn citation(&self) -> Option<&str> {
        self.message().id().filter(|_| self.cites)
    }

    /// Edits the message, and tells whether it did. An edit is refused if it leaves nothing, or
    /// neither saves tokens nor changes the role.
    pub fn edit(&mut self, edit: Edit, reason: &str) -> bool {
        self.edit_all(vec![edit], reason)
    }

    fn edit_all(&mut self, edits: Vec<Edit>, reason: &str) -> bool {
        let Some((first, rest)) = edits.split_first() else { return false };
        let edited = self.editor.apply_all(&self.slot.current, first, rest);
        edited.is_some_and(|it| self.slot.improve(it, edits, reason))
    }

    /// Gives each result the text that `change` makes of its own and of its call, if any. A result
    /// that holds media is left alone, since to replace it would take that away too.
    pub(crate) fn rewrite_results(
        &mut self,
        reason: &str,
        change: impl Fn(&Self, &str, Option<(&str, &str)>) -> Option<String>,
    ) {
        let results = with_calls(&self.view.slots, self.message()).into_iter().enumerate();
        let edits = Vec::from_iter(results.filter_map(|(index, (text, call))| {
            Some(Edit::ReplaceResult { index, text: change(self, text, call)? })
        }));
        if !edits.is_empty() && !self.has_media_in_result() {
            self.edit_all(edits, reason);
        }
    }

    /// The call that a result answers, given the place of its message among the
    /// [`earlier`](Self::earlier) ones, and its own among that message's results.
    pub(crate) fn earlier_call(&self, back: usize, index: usize) -> Option<(&str, &str)> {
        let (earlier, rest) = self.view.slots.split_at(self.view.slots.len() - 1 - back);
        with_calls(earlier, &*rest[0].current).get(index)?.1
    }

    fn has_media_in_result(&self) -> bool {
        let Some(without) = self.editor.apply(self.message(), &Edit::RemoveMedia) else {
            return false;
        };
        let is_result = |part: &Part<&str>| matches!(part, Part::Result { .. });
        !without.parts().filter(is_result).eq(self.message().parts().filter(is_result))
    }
}

impl<M> fmt::Debug for Entry<'_, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Entry").field("budget", &self.budget).finish_non_exhaustive()
    }
}
