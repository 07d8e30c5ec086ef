//! Finds where a session stands in the history that it has just been given.

use std::sync::Arc;

use history_core::Message;
use history_policy::View;

use super::checkpoint::SessionCheckpoint;
use crate::history::{History, Prefix};
use crate::{Compactor, Error, envelope::damaged, pipeline::Pipeline, setup::Setup};

/// What the last turn worked out. It makes the next turn quick, and does not change its prompt.
#[derive(Clone)]
pub(super) struct LastTurn {
    pub history: Arc<History>,
    pub setup: Arc<Setup>,
    pub view: View<Message>,
}

/// The pipeline that goes on with `history`. If that does not extend the history which
/// `checkpoint` covers, the checkpoint goes back to the latest compaction that the two share.
pub(super) fn resume(
    compactor: &Compactor,
    checkpoint: &mut SessionCheckpoint,
    last: Option<LastTurn>,
    history: &History,
) -> Result<Pipeline, Error> {
    // Counting a request's tools takes longer than all the rest of a turn.
    let setup = match last.as_ref().filter(|last| needs_same_setup(&last.history, history)) {
        Some(last) => Arc::clone(&last.setup),
        None => Arc::new(Setup::for_history(compactor, history)),
    };
    // The view's counts hold only for the same model and the same deferred tools.
    let mut last = last.filter(|last| {
        last.setup.codec.model() == setup.codec.model() && history.has_tools_of(&last.history)
    });
    let is_valid_point = |prefix| history.starts_with(prefix) && is_turn(&setup, history, prefix);
    let extends = match checkpoint.is_at_point() {
        true => is_valid_point(checkpoint.covers),
        false => history.starts_with(checkpoint.covers),
    };
    if !extends {
        checkpoint.rewind(|point| is_valid_point(point.covers));
        last = None;
    }

    let view = match (last, checkpoint.points.last()) {
        (Some(last), _) => with_moved_markers(last, &setup, history),
        (None, Some(point)) => {
            let kept = history.messages(point.view.positions()).collect();
            View::resume(point.view.clone(), kept, &setup.codec).map_err(damaged)?
        }
        (None, None) => View::new(),
    };
    let was_compacted =
        checkpoint.is_at_point() && checkpoint.settings.as_ref() == Some(&setup.settings);
    Ok(Pipeline::resume(setup, view, &checkpoint.state, was_compacted))
}

/// A setup depends on the format, the request and the first message.
fn needs_same_setup(one: &History, other: &History) -> bool {
    let (first, second) = (one.document(), other.document());
    (one.codec().format(), &one.format_warning) == (other.codec().format(), &other.format_warning)
        && (first.request(), first.get(0)) == (second.request(), second.get(0))
}

/// Whether a compaction belongs after `prefix`: a reply follows it, or the history ends there.
/// If the client went on in another way, say with a second question, then whoever reads the
/// history from its start would not compact there. All must come to the same prompt.
fn is_turn(setup: &Setup, history: &History, prefix: Prefix) -> bool {
    let before = prefix.messages.checked_sub(1).and_then(|last| history.uncounted(last));
    let next = history.uncounted(prefix.messages);
    next.is_none_or(|next| setup.starts_reply(before.as_ref(), &next))
}

/// The `last` view with the bytes that its messages now have, since cache markers move.
fn with_moved_markers(last: LastTurn, setup: &Setup, history: &History) -> View<Message> {
    let mut view = last.view;
    let changed = view.originals().filter(|(at, _)| !history.has_json_of(&last.history, *at));
    for position in Vec::from_iter(changed.map(|(position, _)| position)) {
        if let Some(message) = history.message(position) {
            view.replace_original(position, message, &setup.codec);
        }
    }
    view
}
