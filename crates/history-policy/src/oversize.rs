//! What happens when the messages that must stay pass `max`.

use std::fmt;

use history_core::{Budget, Edit, MessageLike};

use crate::rules::has_result;
use crate::view::{Slot, sum};
use crate::{Draft, results, shrink::shortened, text};

/// What to do when the messages that must stay pass `max`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Oversize {
    /// Cut their tool results down to their ends and their failures, the largest first. What a
    /// person wrote is never cut, so the prompt may still be over.
    #[default]
    Shorten,
    /// Cut nothing, and report by how much the prompt is over.
    Keep,
    /// Refuse.
    Error,
}

/// What must stay passes `max`, under [`Oversize::Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("what must stay needs {needed} tokens, but the budget's max is {max}")]
#[non_exhaustive]
pub struct OversizeError {
    /// The tokens of the smallest request that the rules allow.
    pub needed: u64,
    /// The budget's `max`.
    pub max: u64,
}

impl OversizeError {
    pub(crate) fn new(budget: Budget, over_by: u64) -> Self {
        Self { needed: budget.max().saturating_add(over_by), max: budget.max() }
    }
}

/// The bytes left of all results together when no length would fit: enough to see what one was.
const GLIMPSE: usize = 400;

/// Less than this of a result would tell nothing.
const SHORTEST_GLIMPSE: usize = 40;

/// The tokens that shortening cannot reduce.
pub(crate) fn fixed<M: MessageLike>(draft: &Draft<'_, M>) -> u128 {
    sum(draft.view.slots.iter().filter(|slot| !has_result(&*slot.current)))
}

/// Cuts all results to the greatest length at which the prompt fits, if there is one.
pub(crate) fn shorten_to_fit<M: MessageLike>(draft: &mut Draft<'_, M>) -> bool {
    let texts = draft.view.slots.iter().flat_map(|slot| results::texts(&*slot.original));
    let longest = texts.map(str::len).max().unwrap_or(0);
    let whole = draft.view.clone();
    let mut fits = |bytes| {
        draft.view.clone_from(&whole);
        shorten(draft, bytes);
        draft.view.over_by(draft.budget) == 0
    };
    let fitted = text::largest(longest, &mut fits).is_some_and(fits);
    if !fitted {
        draft.view = whole;
    }
    fitted
}

/// The budget is missed either way, but the model's own limit need not be.
pub(crate) fn shorten_anyway<M: MessageLike>(draft: &mut Draft<'_, M>) {
    let count = draft.view.slots.iter().flat_map(|slot| results::texts(&*slot.original)).count();
    let share = GLIMPSE / count.max(1);
    shorten(draft, if share < SHORTEST_GLIMPSE { 0 } else { share });
}

fn shorten<M: MessageLike>(draft: &mut Draft<'_, M>, bytes: usize) {
    for at in 0..draft.view.slots.len() {
        let Slot { original, .. } = draft.view.slots[at].clone();
        let edits = results::texts(&*original).enumerate().filter_map(|(index, text)| {
            let text = match text.len() > bytes {
                true => shortened(text, bytes, draft.citation(&original)),
                // An image has no middle: it goes only when no length of text would do. Where there is
                // none, this saves nothing and is refused.
                false if bytes == 0 => "[removed to fit]".into(),
                false => return None,
            };
            Some(Edit::ReplaceResult { index, text })
        });
        draft.replace_results(at, edits.collect(), "shortened");
    }
}

impl fmt::Display for Oversize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Shorten => "shorten",
            Self::Keep => "keep",
            Self::Error => "error",
        })
    }
}
