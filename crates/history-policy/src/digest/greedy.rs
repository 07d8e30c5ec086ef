//! Takes the best candidate again and again, where taking one can only make the others worth less.

use std::collections::BinaryHeap;

pub(super) trait Greedy {
    fn len(&self) -> usize;

    /// What the candidate `at` would add to those taken so far, for its size. It is not negative.
    fn worth(&self, at: usize) -> f32;

    /// What the candidate `at` has to be worth, or it is left out even if there is room.
    fn floor(&self, at: usize) -> f32;

    fn take(&mut self, at: usize);
}

/// The candidates that are worth more than their floor, best first, and of equals the later.
pub(super) fn order(candidates: &mut impl Greedy) -> Vec<usize> {
    // Floats that are not negative order as their bits do.
    let mut heap =
        BinaryHeap::from_iter((0..candidates.len()).map(|at| (candidates.worth(at).to_bits(), at)));
    let mut order = Vec::new();
    while let Some((worth, at)) = heap.pop() {
        if f32::from_bits(worth) <= candidates.floor(at) {
            continue;
        }
        let now = candidates.worth(at).to_bits();
        // Without a margin, all of one long result would be weighed again after each of its picks.
        if f32::from_bits(now) < f32::from_bits(worth) * 0.97 {
            heap.push((now, at));
        } else {
            candidates.take(at);
            order.push(at);
        }
    }
    order
}
