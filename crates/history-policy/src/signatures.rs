//! Keeps signed thinking only under the prefix that it was made with.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use history_core::{Edit, Editor, Fate, MessageLike, Outcome, Role};
use serde::{Deserialize, Serialize};

use crate::reducer::has_reasoning;
use crate::thinking::THINKING_REMOVED;
use crate::view::{Applied, Slot, View, sum};

/// Remembers which prompt each of the model's replies answered.
///
/// Some models sign their thinking over the system prompt, the tools and all earlier messages, and
/// refuse it under any other prefix. A signature cannot be read, so the prefix has to be known:
///
/// - A reply that follows a [recorded](Self::record) prompt was made with that prompt.
/// - Any other reply is taken to have been made with the history as it came.
///
/// Call [`enforce`](Self::enforce) before each prompt, after every other change to the view.
///
/// It serializes to a few bytes for each reply in the prompt. Should a later release hash a prompt
/// otherwise, some thinking is removed needlessly, once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Signatures {
    /// The hash of each prompt, under the position in the history at which its reply starts.
    prompts: BTreeMap<usize, u64>,
    /// A reply before this position may have answered a prompt whose hash is no longer kept.
    forgotten_before: usize,
    /// Whether the provider has refused a signature in this conversation.
    refused: bool,
}

impl Signatures {
    /// Removes from `view` the thinking that was made with another prefix than it has now.
    /// `preamble` is a hash of the system prompt and the tools.
    ///
    /// A message that held nothing else leaves the view. Those messages are returned.
    pub fn enforce<M: MessageLike>(
        &mut self,
        view: &mut View<M>,
        editor: &dyn Editor<M>,
        preamble: u64,
    ) -> Vec<Outcome> {
        let (mut prefix, mut emptied) = (preamble, Vec::new());
        // Whether all so far is as the client sent it, and whether the current reply's prefix holds.
        let (mut is_as_given, mut holds) = (true, true);
        let (summary, mut previous) = (view.summary_index(), None);
        for (index, slot) in view.slots.iter_mut().enumerate() {
            if let Some(summary) = view.summary_message.as_ref().filter(|_| index == summary) {
                (prefix, is_as_given) = (extend(prefix, summary.hash()), false);
            }
            is_as_given &= index == slot.position;
            let is_models = slot.current.role() == Role::Assistant;
            let continues_reply = previous.is_some_and(|at| at + 1 == slot.position);
            previous = is_models.then_some(slot.position);
            match self.prompts.get(&slot.position) {
                _ if !is_models => {}
                Some(prompt) => holds = *prompt == prefix,
                None if continues_reply => {}
                None => {
                    holds = is_as_given && slot.position >= self.forgotten_before;
                    // From now on a change of the tools or of an earlier message is noticed too.
                    self.prompts.extend(holds.then_some((slot.position, prefix)));
                }
            }
            // An edit to the reply itself changes what precedes any later thinking in it.
            holds &= slot.is_as_given();
            if is_models && !holds && has_reasoning(&*slot.current) {
                match editor.apply(&slot.current, &Edit::RemoveReasoning) {
                    Some(edited) if has_reasoning(&edited) => {}
                    Some(edited) => {
                        let reason = THINKING_REMOVED.into();
                        slot.set(edited, vec![Applied { edit: Edit::RemoveReasoning, reason }]);
                    }
                    None if slot.position + 1 == view.pushed => {}
                    None => {
                        emptied.push(Outcome::new(
                            slot.position,
                            &*slot.original,
                            Fate::Dropped,
                            THINKING_REMOVED,
                        ));
                        is_as_given = false;
                        continue;
                    }
                }
            }
            is_as_given &= slot.is_as_given();
            prefix = extend(prefix, slot.hash());
        }
        view.slots
            .retain(|slot| emptied.binary_search_by_key(&slot.position, |it| it.position).is_err());
        view.total = sum(&view.slots);
        emptied
    }

    /// Notes that `view` is being sent, so that the next reply was made with it.
    pub fn record<M: MessageLike>(&mut self, view: &View<M>, preamble: u64) {
        let (before, after) = view.slots.split_at(view.summary_index());
        let summary = view.summary_message.iter().map(Slot::hash);
        let hashes = before
            .iter()
            .map(|it| it.hash())
            .chain(summary)
            .chain(after.iter().map(|it| it.hash()));

        // A history that was taken back may be shorter than the one before.
        self.prompts.retain(|position, _| *position < view.pushed);
        self.forgotten_before = self.forgotten_before.min(view.pushed);
        for (position, _) in
            self.prompts.extract_if(.., |position, _| view.original(*position).is_none())
        {
            self.forgotten_before = self.forgotten_before.max(position + 1);
        }
        self.prompts.insert(view.pushed, hashes.fold(preamble, extend));
    }

    /// Notes that the prompt which was last recorded was not sent after all.
    pub fn withdraw(&mut self) {
        self.prompts.pop_last();
    }

    /// Notes that the provider refused a signature, so that all thinking so far is removed from then
    /// on. It returns `false` if the last prompt had none of that thinking left to remove.
    pub fn note_refusal(&mut self) -> bool {
        // One entry is that of the refused prompt itself.
        let is_new = !self.refused || self.prompts.len() > 1;
        // The next prompt that is recorded lowers this to the length of its history.
        *self =
            Self { prompts: BTreeMap::new(), forgotten_before: u32::MAX as usize, refused: true };
        is_new
    }

    /// Whether the provider has refused a signature, which shows that the model binds its thinking.
    pub fn was_refused(&self) -> bool {
        self.refused
    }

    /// Whether it has nothing to remember.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

fn extend(prefix: u64, message: u64) -> u64 {
    let mut hasher = DefaultHasher::new();
    (prefix, message).hash(&mut hasher);
    hasher.finish()
}
