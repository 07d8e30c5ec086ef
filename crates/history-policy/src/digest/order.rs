//! Shares the room among the kinds of thing that a summary holds, so that none crowds out the rest.
//!
//! Each kind puts its own in order. They then take turns, each at its pace in bytes. What one kind
//! does not use goes to the others.

use super::{Note, Pick, heat, rank, talk, work::Work};
use crate::{Quote, k};

#[derive(Clone, Copy)]
pub(super) enum Choice {
    Note(Pick),
    /// One more of the changed files.
    File,
    /// One more step of the plan.
    Step,
}

pub(super) fn order(notes: &[Note], work: &Work, visible: &[Quote<'_>], is_roomy: bool) -> Vec<(Choice, usize)> {
    let picks =
        |picks: Vec<(Pick, usize)>| picks.into_iter().map(|(it, size)| (Choice::Note(it), size));
    let plans = |quote: &Quote<'_>| {
        let mut parts = quote.parts.iter();
        parts.any(|it| matches!(it, history_core::Part::Call { arguments, .. } if crate::shapes::plan(arguments).is_some()))
    };
    let is_replanned = visible.iter().any(plans);

    let mut all = Vec::new();
    let mut add = |choices: &mut dyn Iterator<Item = (Choice, usize)>, due: &dyn Fn(f32) -> f32| {
        let mut bytes = 0;
        for (choice, size) in choices {
            all.push((due(bytes as f32), choice, size));
            bytes += size;
        }
    };
    add(&mut picks(talk::requests(notes, visible)), &|bytes| bytes / k("PASK", 3.0));
    // A few exact values are worth more than anything else, but there is a long tail of them.
    add(&mut picks(rank::order(notes, visible)), &|bytes| {
        bytes / k("PVAL", 1.0) * (1.0 + bytes / k("PCONVEX", 6000.0))
    });
    add(&mut work.files().map(|size| (Choice::File, size)), &|bytes| bytes / 2.0);
    add(&mut work.steps().filter(|_| !is_replanned).map(|size| (Choice::Step, size)), &|bytes| {
        bytes / 3.0
    });
    // These two are of no use in scraps, so they wait until there is some room.
    add(&mut picks(talk::replies(notes, is_roomy)), &|bytes| {
        k("PTOLD0", 100.0) + bytes / k("PTOLD", 1.5) * (1.0 + k("PSLOW", 1000.0) / (bytes + 1000.0))
    });
    if is_roomy {
    add(&mut picks(heat::order(notes, visible)), &|bytes| k("PEX0", 500.0) + bytes / k("PEX", 5.0));
}
    all.sort_by(|a, b| a.0.total_cmp(&b.0));
    all.into_iter().map(|(_, choice, size)| (choice, size)).collect()
}
