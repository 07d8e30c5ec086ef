//! Reducers, and the draft of a compaction that they work on.

use std::{fmt, mem, sync::Arc};

use async_trait::async_trait;
use history_core::{Budget, Edit, Editor, Fate, MessageLike, Outcome, Part, Size};

use crate::citation::{Citation, LookUpWay};
use crate::view::{Slot, Summary, sum};
use crate::{Compaction, Entry, View, marking, text};

/// Makes room other than by forgetting: by editing messages, or by standing in for them.
///
/// Reducers run as a message enters and in a compaction, in the order they were added, and the
/// budget holds whatever they do. They cannot fail: one that cannot do its work leaves the draft alone and
/// [`warn`](Draft::warn)s.
///
/// ```
/// use history_policy::core::{Edit, Message};
/// use history_policy::{Draft, Policy, Reducer, async_trait};
///
/// struct ForgetThoughts;
///
/// #[async_trait]
/// impl Reducer<Message> for ForgetThoughts {
///     fn name(&self) -> String { "forget-thoughts".into() }
///
///     async fn before_cut(&self, draft: &mut Draft<'_, Message>) {
///         let len = draft.messages().len();
///         for index in 0..len {
///             draft.edit(index, Edit::RemoveReasoning, "thoughts removed");
///         }
///     }
/// }
///
/// assert!(Policy::standard().with_reducer(ForgetThoughts).name().contains("forget-thoughts"));
/// ```
#[async_trait]
pub trait Reducer<M>: Send + Sync {
    /// What checkpoints call it.
    fn name(&self) -> String;

    /// Runs once for each message, as it enters the prompt. An edit made here breaks no cache.
    /// It must depend on nothing but the `entry`, since it is made again after a restart.
    fn on_entry(&self, _entry: &mut Entry<'_, M>) {}

    /// Runs before any message leaves. If the edits reach the target, none does.
    async fn before_cut(&self, _draft: &mut Draft<'_, M>) {}

    /// How many tokens it wants for a summary, given the `space` that the target leaves beside
    /// the system prompt and what is reserved.
    fn allowance(&self, _space: u64) -> u64 {
        0
    }

    /// Runs once it is known what leaves.
    async fn after_cut(&self, _draft: &mut Draft<'_, M>) {}
}

/// A compaction under way, as a [`Reducer`] sees it.
///
/// In [`before_cut`](Reducer::before_cut) all messages are still there, and a reducer may
/// [`edit`](Self::edit) them until there is no [`excess`](Self::excess). If some remains, the
/// engine cuts. In [`after_cut`](Reducer::after_cut) a reducer sees what is [`gone`](Self::gone)
/// and may [`summarize`](Self::summarize) it. The view changes only when all that is complete.
pub struct Draft<'a, M> {
    pub(crate) view: View<M>,
    pub(crate) editor: &'a dyn Editor<M>,
    pub(crate) budget: Budget,
    pub(crate) look_up: Option<LookUpWay>,
    /// The tokens that the reducers ask for the summary's message.
    pub(crate) allowance: u64,
    /// The tokens that it gets, which are fewer if the messages that must stay are large.
    pub(crate) summary_room: u64,
    pub(crate) gone: Vec<(Slot<M>, Fate, Cause)>,
    /// The messages that the summary has yet to be given, in the order of the history.
    pub(crate) unnoted: Vec<Unnoted<M>>,
    /// Indexes that an edit left nothing of, with its reason.
    pub(crate) emptied: Vec<(usize, String)>,
    pub(crate) warnings: Vec<String>,
}

/// A message as the summary is given it.
pub(crate) struct Unnoted<M> {
    pub position: usize,
    pub handle: Arc<str>,
    pub message: Arc<M>,
}

/// Why a message leaves the prompt.
#[derive(PartialEq)]
pub(crate) enum Cause {
    OverBudget,
    /// It is an earlier summary that came back as a message.
    Folded,
    /// An edit, made for this reason, left nothing of it.
    Emptied(String),
}

impl Cause {
    fn reason(&self) -> &str {
        match self {
            Self::OverBudget => "over budget",
            Self::Folded => "folded into the new summary",
            Self::Emptied(reason) => reason,
        }
    }
}

impl<M: MessageLike> Draft<'_, M> {
    /// The history's messages that are in the prompt, as edited so far.
    pub fn messages(&self) -> impl DoubleEndedIterator<Item = &M> + ExactSizeIterator {
        self.view.slots.iter().map(|slot| &*slot.current)
    }

    /// The messages that leave in this compaction, oldest first and before any edit. A message that
    /// stays only for its standing instructions is among them once, without those.
    pub fn gone(&self) -> impl Iterator<Item = &M> {
        self.unnoted.iter().map(|it| &*it.message)
    }

    /// How many of the messages that [leave](Self::gone) came before the one at `index` of
    /// [`messages`](Self::messages).
    pub fn gone_before(&self, index: usize) -> usize {
        let position = self.view.slots.get(index).map_or(usize::MAX, |slot| slot.position);
        self.unnoted.partition_point(|it| it.position < position)
    }

    /// By how much the prompt still passes the target.
    pub fn excess(&self) -> u64 {
        self.budget.over_target(self.view.exact_tokens())
    }

    /// The budget that is being compacted to.
    pub fn budget(&self) -> Budget {
        self.budget
    }

    /// The bytes and images of the message at `index` of [`messages`](Self::messages).
    pub fn size(&self, index: usize) -> Size {
        self.view.slots.get(index).map(|slot| slot.size(self.editor)).unwrap_or_default()
    }

    /// The tokens of `text`.
    pub fn count(&self, text: &str) -> u64 {
        self.editor.count(text)
    }

    /// The name by which the model can look up the message at `index` of
    /// [`messages`](Self::messages). A marker for what an edit cuts should cite it.
    pub fn handle(&self, index: usize) -> Option<&str> {
        self.view.slots.get(index).map(|slot| &*slot.handle)
    }

    pub(crate) fn citation(&self, index: usize) -> Citation<'_> {
        self.view.slots[index].citation(self.look_up.as_ref())
    }

    /// Edits the message at `index` of [`messages`](Self::messages), and tells whether it did.
    /// An edit is refused unless it saves tokens, or removes reasoning at no cost.
    pub fn edit(&mut self, index: usize, edit: Edit, reason: &str) -> bool {
        self.edit_all(index, vec![edit], reason)
    }

    /// As [`edit`](Self::edit), for several that are made or refused together.
    pub(crate) fn edit_all(&mut self, index: usize, edits: Vec<Edit>, reason: &str) -> bool {
        let Some((first, rest)) = edits.split_first() else { return false };
        let newest = index + 1 == self.view.slots.len();
        let Some(slot) = self.view.slots.get(index) else { return false };
        let Some(edited) = self.editor.apply_all(&slot.current, first, rest) else {
            self.emptied.extend((!newest).then(|| (index, reason.into())));
            return !newest;
        };
        self.view.change(index, |slot| slot.improve(edited, edits, reason)).unwrap_or(false)
    }

    /// Takes back every edit that was made for `reason`, on entry or in a compaction.
    pub fn revert(&mut self, reason: &str) {
        for index in 0..self.view.slots.len() {
            self.view.change(index, |slot| slot.revert(reason, self.editor));
        }
    }

    /// The state that the last [`summarize`](Self::summarize) stored.
    pub fn state(&self) -> Option<&str> {
        self.view.summary.as_ref().map(|summary| summary.state.as_str())
    }

    /// What the summary in the prompt says, without its marking.
    pub fn summary(&self) -> Option<&str> {
        marking::unwrap(self.view.summary()?)
    }

    /// The tokens that a summary may take when the turn is not tight.
    pub fn allowance(&self) -> u64 {
        self.allowance
    }

    /// Whether a summary that says `body` fits this turn.
    pub fn fits(&self, body: &str) -> bool {
        self.summary_tokens(body) <= self.summary_room
    }

    pub(crate) fn summary_tokens(&self, body: &str) -> u64 {
        self.editor.user_message(&self.wrap(body)).tokens()
    }

    /// Whether the prompt has a summary that says just `body`, or has none and `body` is empty.
    pub(crate) fn shows(&self, body: &str) -> bool {
        self.view.summary() == (!body.is_empty()).then(|| self.wrap(body)).as_deref()
    }

    fn wrap(&self, body: &str) -> String {
        marking::wrap(body, self.look_up.as_ref())
    }

    /// Replaces the summary, which then stands for all that is [`gone`](Self::gone).
    ///
    /// `body` is marked as a record and cut until it [`fits`](Self::fits). `state` is stored whole
    /// for the next compaction.
    pub fn summarize(&mut self, state: String, body: &str) {
        self.summarize_in_blocks(state, &[body.into()]);
    }

    /// As [`summarize`](Self::summarize), for a body whose `blocks` but the last are layers that
    /// later compactions keep.
    pub(crate) fn summarize_in_blocks(&mut self, state: String, blocks: &[String]) {
        let body = blocks.concat();
        let text = (!body.is_empty()).then(|| self.wrap(&body));
        let layer_ends = marking::layer_ends(blocks, self.look_up.as_ref());
        let mut summary = Summary { state, text, layer_ends, position: self.summary_position() };
        let mut message = summary.message(self.editor);
        if message.as_ref().is_some_and(|slot| slot.current.tokens() > self.summary_room) {
            let clipped = text::clip_to_fit(&body, |body| self.fits(body));
            (summary.text, summary.layer_ends) = (clipped.map(|it| self.wrap(&it)), Vec::new());
            message = summary.message(self.editor);
        }
        (self.view.summary, self.view.summary_message) = (Some(summary), message);
        for (_, fate, _) in &mut self.gone {
            *fate = Fate::Summarized;
        }
    }

    /// Adds a line to the compaction's report.
    pub fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.push(warning.into());
    }

    /// Where the first message left, so that all before it stays cached. But a provider ignores
    /// what precedes its own compaction item, so never before one: then at the next gap, if any.
    fn summary_position(&self) -> usize {
        let compacts = |slot: &&Slot<M>| slot.current.parts().any(|part| part == Part::Compaction);
        let floor = self.view.slots.iter().rfind(compacts).map_or(0, |slot| slot.position);
        let old = self.view.summary.as_ref().map(|summary| summary.position);
        let gaps = || self.gone.iter().map(|(slot, ..)| slot.position).chain(old);
        let after_trimmed = || self.unnoted.last().map_or(0, |it| it.position + 1);
        gaps()
            .filter(|gap| *gap >= floor)
            .min()
            .or_else(|| gaps().min())
            .unwrap_or_else(after_trimmed)
    }

    /// Has the summary take note of `message`, which is all or part of the message in `slot`.
    pub(crate) fn hand_over(&mut self, slot: &Slot<M>, message: Arc<M>) {
        let (position, handle) = (slot.position, Arc::clone(&slot.handle));
        let at = self.unnoted.partition_point(|it| it.position <= position);
        self.unnoted.insert(at, Unnoted { position, handle, message });
    }

    /// Moves out the messages, by index, for which `cause` gives one.
    pub(crate) fn evict(&mut self, mut cause: impl FnMut(usize, &M) -> Option<Cause>) {
        for (index, slot) in mem::take(&mut self.view.slots).into_iter().enumerate() {
            match cause(index, &slot.current) {
                Some(cause) => {
                    if !slot.is_noted {
                        self.hand_over(&slot, Arc::clone(&slot.original));
                    }
                    self.gone.push((slot, Fate::Dropped, cause));
                }
                None => self.view.slots.push(slot),
            }
        }
        self.gone.sort_by_key(|(slot, ..)| slot.position);
        self.view.total = sum(&self.view.slots);
    }

    pub(crate) fn evict_emptied(&mut self) {
        let mut emptied: std::collections::HashMap<_, _> = self.emptied.drain(..).collect();
        if !emptied.is_empty() {
            self.evict(|index, _| emptied.remove(&index).map(Cause::Emptied));
        }
    }

    pub(crate) fn hide_summary(&mut self) {
        self.view.summary_message = None;
        if let Some(summary) = &mut self.view.summary {
            summary.text = None;
        }
    }

    /// Makes `view` what the draft has become, and tells what changed, if anything did.
    pub(crate) fn commit(self, view: &mut View<M>) -> Option<Compaction> {
        let unedited =
            || self.messages().zip(&view.slots).all(|(a, b)| std::ptr::eq(a, &*b.current));
        if self.gone.is_empty() && self.view.summary == view.summary && unedited() {
            return None;
        }
        let outcome = |(slot, fate, cause): &(Slot<M>, Fate, Cause)| {
            Outcome::new(slot.position, &*slot.original, *fate, cause.reason())
        };
        let (tokens_before, tokens_after) = (view.tokens(), self.view.tokens());
        let gone = self.gone.iter().map(outcome).collect();
        let has_forgotten = (self.gone.iter())
            .any(|(_, fate, cause)| *fate == Fate::Dropped && *cause == Cause::OverBudget);
        *view = self.view;
        Some(Compaction {
            tokens_before,
            tokens_after,
            gone,
            warnings: self.warnings,
            has_forgotten,
        })
    }
}

pub(crate) fn has_reasoning(message: &impl MessageLike) -> bool {
    message.parts().any(|part| part == Part::Reasoning)
}

impl<M> fmt::Debug for Draft<'_, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Draft").field("budget", &self.budget).finish_non_exhaustive()
    }
}

macro_rules! pointers_are_reducers {
    ($($pointer:ty),*) => {$(
        #[async_trait]
        impl<M: MessageLike + Send + Sync, R: Reducer<M> + ?Sized> Reducer<M> for $pointer {
            fn name(&self) -> String {
                (**self).name()
            }
            fn on_entry(&self, entry: &mut Entry<'_, M>) {
                (**self).on_entry(entry);
            }
            async fn before_cut(&self, draft: &mut Draft<'_, M>) {
                (**self).before_cut(draft).await;
            }
            fn allowance(&self, space: u64) -> u64 {
                (**self).allowance(space)
            }
            async fn after_cut(&self, draft: &mut Draft<'_, M>) {
                (**self).after_cut(draft).await;
            }
        }
    )*};
}

pointers_are_reducers!(Box<R>, Arc<R>);
