//! Finds where a session stands in the history that it has just been given.

use std::sync::Arc;

use history_core::Message;
use history_format::Document;
use history_policy::View;

use super::checkpoint::SessionCheckpoint;
use super::reading::{Prefix, Reading, Tail};
use crate::transcript::Transcript;
use crate::{Compactor, Error, pipeline::Pipeline, setup::Setup, versioned::damaged};

/// What the last turn had worked out from the history and the checkpoint.
#[derive(Clone)]
pub(super) struct Warm {
    pub pipeline: Pipeline,
    pub reading: Reading,
}

pub(super) struct Followed {
    pub pipeline: Pipeline,
    pub reading: Reading,
    /// The messages that the session had been through but the pipeline has not.
    pub known: Vec<Message>,
    /// The rest, repaired and counted.
    pub new: Vec<Message>,
}

/// Reads `document`, and rewinds `checkpoint` if the history has changed under it.
pub(super) fn follow(
    compactor: &Compactor,
    checkpoint: &mut SessionCheckpoint,
    warm: Option<Warm>,
    document: &mut Document,
) -> Result<Followed, Error> {
    let (mut reading, last) = match warm {
        Some(Warm { pipeline, reading }) => (reading, Some(pipeline)),
        None => Default::default(),
    };
    let comparison = reading.compare(document);
    // Counting a request's tools takes longer than all the rest of a turn.
    let same_setup = last.as_ref().map(|last| Arc::clone(&last.setup)).filter(|setup| {
        comparison.has_same_witnesses
            && comparison.unchanged > 0
            && setup.request == *document.request()
    });
    let tail = (same_setup.as_ref())
        .and_then(|setup| reading.read_tail(setup, document, comparison.unchanged));
    let setup = match same_setup {
        Some(setup) => setup,
        None => Arc::new(Setup::for_document(compactor, document)?),
    };
    document.set_format(setup.codec.format());
    // To go back to an earlier point takes the messages that were in the prompt then.
    let tail = tail.filter(|tail| extends(checkpoint, &setup, &reading, tail));
    let tail = tail.map_or_else(|| reading.read_whole(&setup, document), Ok)?;

    let mut last = last.filter(|last| last.setup.codec.model() == setup.codec.model());
    if !extends(checkpoint, &setup, &reading, &tail) {
        checkpoint.rewind(|point| {
            reading.starts_with(point.covers) && is_turn(&setup, &tail, point.covers)
        });
        last = None;
    }
    let Tail { start, messages: mut covered } = tail;
    let new = covered.split_off(checkpoint.covers.messages - start);
    let (view, transcript, known) = match last {
        Some(Pipeline { view, transcript, .. }) => {
            (respell(view, &setup, Tail { start, messages: covered }), transcript, Vec::new())
        }
        None => {
            let view = restore(checkpoint, &setup, &covered)?;
            let known = covered.split_off(view.pushed());
            (view, setup.policy.recalls().then(|| Transcript::from_iter(covered)), known)
        }
    };

    let [known, new] =
        [known, new].map(|it| it.into_iter().map(|it| setup.codec.recount(it)).collect());
    let mut pipeline = Pipeline::resume(setup, view, &checkpoint.correction, checkpoint.generation);
    (pipeline.transcript, pipeline.signatures) = (transcript, checkpoint.signatures.clone());
    if checkpoint.is_at_point() && checkpoint.settings.as_ref() == Some(&pipeline.setup.settings) {
        pipeline.assume_compacted();
    }
    Ok(Followed { pipeline, reading, known, new })
}

/// Whether the session can go on from where it stands.
fn extends(checkpoint: &SessionCheckpoint, setup: &Setup, reading: &Reading, tail: &Tail) -> bool {
    reading.starts_with(checkpoint.covers)
        && (!checkpoint.is_at_point() || is_turn(setup, tail, checkpoint.covers))
}

/// Whether a compaction belongs after `prefix`: a reply follows it, or the history ends there.
/// If the client went on in another way, say with a second question, then whoever reads the
/// history from its start would not compact there. All must come to the same prompt.
fn is_turn(setup: &Setup, tail: &Tail, prefix: Prefix) -> bool {
    let at = prefix.messages - tail.start;
    let before = at.checked_sub(1).and_then(|before| tail.messages.get(before));
    tail.messages.get(at).is_none_or(|next| setup.starts_reply(before, next))
}

/// Gives the messages in `view` the bytes that they now have, since cache markers move.
fn respell(mut view: View<Message>, setup: &Setup, covered: Tail) -> View<Message> {
    for (position, message) in (covered.start..).zip(covered.messages) {
        if view.original(position).is_some_and(|old| old.json != message.json) {
            view.respell(position, setup.codec.recount(message), &setup.codec);
        }
    }
    view
}

/// Makes the view of the latest point anew from the `covered` messages.
fn restore(
    checkpoint: &SessionCheckpoint,
    setup: &Setup,
    covered: &[Message],
) -> Result<View<Message>, Error> {
    let Some(point) = checkpoint.points.last() else { return Ok(View::new()) };
    let kept = point.view.positions().filter_map(|at| covered.get(at));
    let kept = kept.map(|message| setup.codec.recount(message.clone()));
    View::resume(point.view.clone(), kept.collect(), &setup.codec).map_err(damaged)
}
