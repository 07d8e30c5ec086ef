//! Shares the room among the kinds of thing that a summary holds, so that none crowds out the rest.
//!
//! Each kind puts its own in order. They then take turns, each at its pace in bytes. What one kind
//! does not use goes to the others.

use history_core::Part;

use super::{Note, Pick, heat, rank, talk, work::Work};
use crate::{Quote, shapes};

#[derive(Clone, Copy)]
pub(super) enum Choice {
    Note(Pick),
    /// One more of the changed files.
    File,
    /// One more step of the plan.
    Step,
}

/// When the next piece of one kind is due, by the bytes that the kind has been given so far.
type Due = fn(f32) -> f32;

const REQUESTS: Due = |bytes| bytes / 3.0;
const FILES: Due = |bytes| bytes / 2.0;
const PLAN: Due = |bytes| bytes / 3.0;
/// A few exact values are worth more than anything else, but there is a long tail of them.
const VALUES: Due = |bytes| bytes / 6.0 * (1.0 + bytes / 1_500.0);
/// Replies and excerpts are of no use in scraps, so they wait until there is some room.
const REPLIES: Due = |bytes| 300.0 + bytes / 1.1 * (1.0 + 1_000.0 / (bytes + 1_000.0));
const EXCERPTS: Due = |bytes| 500.0 + bytes / 6.0;

/// All that could be shown, best first, each with its size. Excerpts and the model's passing
/// remarks are among it only if the summary `is_roomy`.
pub(super) fn order(
    notes: &[Note],
    work: &Work,
    visible: &[Quote<'_>],
    is_roomy: bool,
) -> Vec<(Choice, usize)> {
    let picks = |picks: Vec<(Pick, usize)>| {
        Vec::from_iter(picks.into_iter().map(|(it, size)| (Choice::Note(it), size)))
    };
    let mut all = Vec::new();
    let mut add = |choices: Vec<(Choice, usize)>, due: Due| {
        let mut bytes = 0;
        for (choice, size) in choices {
            all.push((due(bytes as f32), choice, size));
            bytes += size;
        }
    };
    add(picks(talk::requests(notes, visible)), REQUESTS);
    add(picks(rank::order(notes, visible)), VALUES);
    add(work.files().map(|size| (Choice::File, size)).collect(), FILES);
    if !has_plan(visible) {
        add(work.steps().map(|size| (Choice::Step, size)).collect(), PLAN);
    }
    add(picks(talk::replies(notes, is_roomy)), REPLIES);
    if is_roomy {
        add(picks(heat::order(notes, visible)), EXCERPTS);
    }
    all.sort_by(|a, b| a.0.total_cmp(&b.0));
    all.into_iter().map(|(_, choice, size)| (choice, size)).collect()
}

fn has_plan(quotes: &[Quote<'_>]) -> bool {
    let mut parts = quotes.iter().flat_map(|quote| &quote.parts);
    parts.any(|it| matches!(it, Part::Call { arguments, .. } if shapes::plan(arguments).is_some()))
}
