//! Reading from the newest end.
//!
//! Where pages are counted from that end, each new message pushes them back over what was read. A
//! burst can push them past it, and a page of new messages looks just like a page of older ones.
//! So such a page is held until one of three things settles it:
//!
//! - The oldest message given so far comes by again. What was held is newer, or will come again.
//! - The pages run out without that. What was held is older.
//! - A second look at the first page shows that there was no burst. What was held is older.

use std::mem;

use serde::{Deserialize, Serialize};

use super::{Sieve, Walk, Way};
use crate::{Failure, Order, Page, Record, source::Basis};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Backward {
    /// The ids of the newest and the oldest message given, of those that have one.
    newest: Option<String>,
    oldest: Option<String>,
    /// The newest id when the first page was last read.
    baseline: Option<String>,
    footing: Footing,
    held: Vec<Record>,
    /// Ids that were let go though they cannot be newer than `newest`, and so must come again.
    owed: Vec<String>,
    /// How many items the pages had, repeats included.
    items: usize,
    /// How many of the messages came before the one with the `newest` id, or in all without one.
    leading: usize,
    /// How many of the oldest to come were given by an earlier walk.
    given: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
enum Footing {
    #[default]
    Sure,
    /// There was a burst, before or after the held pages.
    Unsure,
    /// The pages were seen to be newer than the oldest message given.
    PushedBack,
}

impl Backward {
    pub fn can_confirm(&self) -> bool {
        self.footing == Footing::Sure && !self.held.is_empty()
    }

    /// `soon` is as for [`Walk::request`]. Without it, holding a page back costs nothing.
    pub fn take(
        &mut self,
        cursor: Option<&str>,
        soon: bool,
        page: Page,
        sieve: &mut Sieve,
    ) -> Result<(), Failure> {
        let Page { mut records, next, basis, items } = page;
        records.reverse();
        // A cursor may be an offset or a page number in disguise.
        let number = cursor.and_then(|cursor| cursor.parse::<usize>().ok());
        let suspect = !soon && number.is_some_and(|number| number <= self.items.saturating_add(1));
        self.items = self.items.saturating_add(items);
        let unsettled = self.footing != Footing::Sure || !self.held.is_empty();
        let counted = self.oldest.is_some() && (basis != Basis::Place || suspect || unsettled);

        // One that is better disguised shows itself by bringing the first page back.
        let newest = find(&records, &self.newest);
        let shifts = counted || newest.is_some();
        let rejoined = find(&records, &self.oldest).filter(|_| shifts);
        let pushed_back = rejoined.is_none()
            && (self.footing == Footing::PushedBack
                || shifts && records.last().is_some_and(|last| sieve.has_seen(last)));

        // Between the newest and the oldest given there can be nothing new.
        let disordered = rejoined.is_some_and(|at| {
            let between = records.get(newest.unwrap_or(0)..at);
            between.is_none_or(|all| all.iter().any(|it| it.id.is_some() && !sieve.has_seen(it)))
        });
        if disordered || pushed_back && next.is_none() {
            return Err(Failure::Shifted);
        }

        if pushed_back || rejoined.is_some() {
            let last_held = mem::take(&mut self.held).pop().and_then(|record| record.id);
            self.owed.extend(last_held.filter(|_| newest.is_none()));
            self.footing = if pushed_back { Footing::PushedBack } else { Footing::Sure };
        }
        if !pushed_back {
            self.held.extend(records.drain(rejoined.map_or(0, |at| at + 1)..));
        }
        if rejoined.is_some() || !counted || next.is_none() {
            self.release(next.is_none(), sieve);
        }
        let lost = |id| !sieve.seen.contains(id);
        if next.is_none() && !sieve.closed && self.owed.iter().any(lost) {
            return Err(Failure::Shifted);
        }
        Ok(())
    }

    /// Takes the first page as it is now.
    pub fn confirm(&mut self, first: &Page, sieve: &mut Sieve) {
        let arrived = find(&first.records, &self.baseline).map(|at| first.records.len() - 1 - at);
        self.baseline = first.records.iter().rev().find_map(|record| record.id.clone());
        if arrived.is_some_and(|arrived| arrived <= sieve.seen.len() + self.leading) {
            self.release(false, sieve);
        } else {
            self.footing = Footing::Unsure;
        }
    }

    fn release(&mut self, last: bool, sieve: &mut Sieve) {
        for record in mem::take(&mut self.held) {
            if self.newest.is_none() {
                self.leading += usize::from(record.id.is_none());
                self.newest.clone_from(&record.id);
                self.baseline.clone_from(&record.id);
            }
            if record.id.is_some() && !sieve.has_seen(&record) {
                self.oldest.clone_from(&record.id);
            }
            sieve.pass(Order::NewestFirst, record);
        }
        if last || sieve.closed {
            sieve.ready.truncate(sieve.ready.len().saturating_sub(mem::take(&mut self.given)));
        }
    }

    /// Starts again at the newest end, and stops at what this walk began with.
    pub fn sequel(&self) -> Walk {
        let backward = Self { given: self.leading, ..Self::default() };
        let sieve = Sieve { after: self.newest.clone(), ..Sieve::default() };
        Walk::start(Way::Backward(backward), None, sieve)
    }
}

fn find(records: &[Record], id: &Option<String>) -> Option<usize> {
    id.as_ref().and_then(|_| records.iter().position(|record| record.id == *id))
}
