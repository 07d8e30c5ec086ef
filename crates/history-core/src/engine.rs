//! The one place that decides what leaves. It sees marks, never messages.
//!
//! It works forwards from the oldest message with a running total, so its cost is what leaves
//! plus what is pinned. A [`Window`](crate::Window) keeps its marks between pushes; a one-shot
//! plan marks only what [`survey`](crate::survey) finds could stay.

use alloc::{collections::VecDeque, vec::Vec};
use core::ops::Range;

use crate::{Budget, Opening, Tie};

/// What the rules said of one message.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mark {
    pub position: usize,
    pub tokens: u64,
    /// To the message before.
    pub tie: Tie,
    pub opening: Opening,
    /// How many rules pin it.
    pub pins: u32,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Engine {
    pub marks: VecDeque<Mark>,
    pub total: u128,
    /// The positions at which the newest turn and the newest unit start.
    newest_turn: usize,
    newest_unit: usize,
    has_turns: bool,
}

/// How much stays around a message that must. Each is tried when the one before passes `max`.
#[derive(Clone, Copy, PartialEq)]
enum Hold {
    Turns,
    NewestTurn,
    Units,
}

/// How a sweep meets the rules on opening.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    /// On an allowed message, whichever the budget leaves.
    Allowed,
    /// On the unit at this index, kept for the purpose.
    Anchored(usize),
    /// Anywhere, since no allowed message precedes what must stay.
    Anywhere,
}

impl Engine {
    #[inline]
    pub fn push(&mut self, mark: Mark) {
        if mark.tie < Tie::Unit {
            self.newest_unit = mark.position;
        }
        if mark.tie < Tie::Turn {
            self.newest_turn = mark.position;
        }
        self.has_turns |= mark.tie == Tie::Turn;
        self.total += u128::from(mark.tokens);
        self.marks.push_back(mark);
    }

    /// Takes one rule's pin off the message at `position`.
    pub fn unpin(&mut self, position: usize) {
        // From the back, since it lies no further than the pushes made since it was pinned.
        if let Some(mark) = self.marks.iter_mut().rfind(|mark| mark.position == position) {
            mark.pins -= 1;
        }
    }

    /// Fills `gone` with the indexes that leave to reach the target. Returns the tokens left.
    pub fn cut(&self, budget: Budget, gone: &mut Vec<Range<usize>>) -> u128 {
        let mut total = self.total;
        for hold in [Hold::Turns, Hold::NewestTurn, Hold::Units] {
            let mut start = Start::Allowed;
            total = loop {
                gone.clear();
                match self.sweep(budget, hold, start, gone) {
                    Ok(total) => break total,
                    Err(retry) => start = retry,
                }
            };
            if !self.has_turns || budget.over_max(total) == 0 {
                break;
            }
        }
        total
    }

    /// Drops unit after unit. Fails, with a start that will not, if what must stay may not open.
    fn sweep(
        &self,
        budget: Budget,
        hold: Hold,
        start: Start,
        gone: &mut Vec<Range<usize>>,
    ) -> Result<u128, Start> {
        let newest = if hold == Hold::Units { self.newest_unit } else { self.newest_turn };
        let mut total = self.total;
        let mut opened = start == Start::Anywhere;
        let mut fallback = Start::Anywhere;
        let mut turn_held = false;
        let mut at = 0;
        while let Some(mark) = self.marks.get(at) {
            let opens = || opened || self.opening(at..self.marks.len()) != Opening::Forbidden;
            if mark.position >= newest {
                return if opens() { Ok(total) } else { Err(fallback) };
            }
            let may_stop = mark.tie == Tie::None || mark.position >= self.newest_turn;
            if may_stop && budget.over_target(total) == 0 && opens() {
                break;
            }
            if self.has_turns && hold == Hold::Turns && mark.tie == Tie::None {
                turn_held = self.is_held(self.span(at, Tie::Turn), start);
            }
            let unit = self.span(at, Tie::Unit);
            let opening = if opened { Opening::Skipped } else { self.opening(unit.clone()) };
            at = unit.end;
            if turn_held || self.is_held(unit.clone(), start) {
                if opening == Opening::Forbidden {
                    return Err(fallback);
                }
                opened |= opening == Opening::Allowed;
                continue;
            }
            if opening == Opening::Allowed {
                fallback = Start::Anchored(unit.start);
            }
            total -= unit.clone().map(|i| u128::from(self.marks[i].tokens)).sum::<u128>();
            extend(gone, unit);
        }
        Ok(total)
    }

    /// From `at` for as long as messages are tied at least by `tie`.
    #[inline]
    fn span(&self, at: usize, tie: Tie) -> Range<usize> {
        let mut end = at + 1;
        while self.marks.get(end).is_some_and(|mark| mark.tie >= tie) {
            end += 1;
        }
        at..end
    }

    #[inline]
    fn is_held(&self, mut span: Range<usize>, start: Start) -> bool {
        span.any(|i| self.marks[i].pins > 0 || start == Start::Anchored(i))
    }

    #[inline]
    fn opening(&self, span: Range<usize>) -> Opening {
        first_opening(span.map(|i| self.marks[i].opening))
    }
}

/// Whether a history may start with these messages.
#[inline]
pub(crate) fn first_opening(mut openings: impl Iterator<Item = Opening>) -> Opening {
    openings.find(|opening| *opening != Opening::Skipped).unwrap_or(Opening::Skipped)
}

/// Adds `next` to ranges in rising order, merging where they meet.
#[inline]
pub(crate) fn extend(ranges: &mut Vec<Range<usize>>, next: Range<usize>) {
    match ranges.last_mut() {
        Some(last) if next.start <= last.end => last.end = last.end.max(next.end),
        _ => ranges.push(next),
    }
}
