//! Reading from the oldest end.
//!
//! New messages do harm here in one way. The last numbered page is read while half full, then
//! fills up and spills into the next, and reading on would leave a hole. So a numbered page that
//! is not known to be full is read again once it proves not to be the last.

use std::{collections::VecDeque, mem};

use serde::{Deserialize, Serialize};

use super::{Sieve, Walk, Way};
use crate::{Order, Page, Record, source::Basis};

/// How far before the last page a later walk can tell repeats, should the pages overlap.
const OVERLAP: usize = 256;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Forward {
    /// The latest page with anything on it.
    last: Option<Visit>,
    /// The page before it, if that may have grown. `held` waits for it.
    doubted: Option<Visit>,
    held: Vec<Record>,
    /// How many items a full page has.
    full: Option<usize>,
    /// The newest ids given.
    recent: VecDeque<String>,
    /// How many of the coming records without an id were given before.
    given: usize,
}

/// What is needed to read a page again and tell what is new on it.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Visit {
    cursor: Option<String>,
    without_id: usize,
    items: usize,
}

impl Forward {
    pub fn second_look(&self) -> Option<Option<&str>> {
        self.doubted.as_ref().map(|visit| visit.cursor.as_deref())
    }

    pub fn take(&mut self, cursor: Option<String>, page: Page, sieve: &mut Sieve) {
        if page.items == 0 {
            return;
        }
        self.full = self.full.map(|full| full.max(page.items));
        self.doubted = self.last.take().filter(|before| {
            let may_have_grown = self.full.is_none_or(|full| before.items < full);
            page.basis == Basis::Number && before.cursor != cursor && may_have_grown
        });
        let without_id = page.records.iter().filter(|record| record.id.is_none()).count();
        self.last = Some(Visit { cursor, without_id, items: page.items });
        match self.doubted {
            Some(_) => self.held = page.records,
            None => self.give(page.records, sieve),
        }
    }

    pub fn confirm(&mut self, page: Page, sieve: &mut Sieve) {
        self.full = self.full.max(Some(page.items));
        self.given = self.doubted.take().map_or(0, |visit| visit.without_id);
        self.give(page.records, sieve);
        self.given = 0;
        let held = mem::take(&mut self.held);
        self.give(held, sieve);
    }

    fn give(&mut self, records: Vec<Record>, sieve: &mut Sieve) {
        let remembered = records.len() + OVERLAP;
        for record in records {
            if record.id.is_none() && self.given > 0 {
                self.given -= 1;
            } else if !sieve.has_seen(&record) {
                self.recent.extend(record.id.clone());
                sieve.pass(Order::OldestFirst, record);
            }
        }
        self.recent.drain(..self.recent.len().saturating_sub(remembered));
    }

    /// Starts again at the last page, which may have grown.
    pub fn sequel(&self) -> Walk {
        let Visit { cursor, without_id, .. } = self.last.clone().unwrap_or_default();
        let sieve = Sieve { seen: self.recent.iter().cloned().collect(), ..Sieve::default() };
        Walk::start(Way::Forward(Self { given: without_id, ..self.clone() }), cursor, sieve)
    }
}
