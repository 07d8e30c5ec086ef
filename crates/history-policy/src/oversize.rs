//! What happens when the messages that must stay pass `max`.

use std::{fmt, ops::Range};

use history_core::{Budget, Edit, MessageLike};

use crate::rules::has_result;
use crate::view::{Slot, sum};
use crate::{Draft, results, text};

/// What to do when the messages that must stay pass `max`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Oversize {
    /// Cut the middle out of their tool results, the largest first, and leave a marker. What a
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
                true => without_middle(text, bytes, draft.citation(&original)),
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

const MARKER_START: &str = "\n[… ";
const MARKER_END: &str = " …]\n";

/// A prompt that is compacted again may have markers already. One that is cut goes whole, and the
/// new figure includes the characters that it stood for.
fn without_middle(text: &str, bytes: usize, id: Option<&str>) -> String {
    let mut start = text.floor_char_boundary(bytes - bytes / 2);
    let mut end = text.ceil_char_boundary(text.len() - bytes / 2);
    let (mut stood_for, mut marker_chars) = (0_usize, 0);
    for (span, cut) in markers(text) {
        if span.start < end && start < span.end {
            (start, end) = (start.min(span.start), end.max(span.end));
            stood_for = stood_for.saturating_add(cut);
            marker_chars += text[span].chars().count();
        }
    }
    let cut =
        text[start..end].chars().count().saturating_sub(marker_chars).saturating_add(stood_for);
    let source = id.map(|id| format!(" from message {id}")).unwrap_or_default();
    let (head, tail) = (&text[..start], &text[end..]);
    format!("{head}{MARKER_START}{cut} characters cut{source}{MARKER_END}{tail}")
}

/// Where each marker lies in `text`, and its figure.
fn markers(text: &str) -> impl Iterator<Item = (Range<usize>, usize)> {
    text.match_indices(MARKER_START).filter_map(|(start, _)| {
        let line = text[start + MARKER_START.len()..].split_inclusive('\n').next()?;
        let (figure, _) = line.strip_suffix(MARKER_END)?.split_once(" characters cut")?;
        Some((start..start + MARKER_START.len() + line.len(), figure.parse().ok()?))
    })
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
