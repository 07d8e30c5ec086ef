//! Reading from the oldest end.
//!
//! New messages do harm here in one way. The last numbered page is read while half full, then
//! fills up and spills into the next, and reading on would leave a hole. So a numbered page that
//! is not known to be full is read again once it proves not to be the last.

use std::mem;

use serde::{Deserialize, Serialize};

use super::{Sieve, Walk, Way};
use crate::{Order, Page, Record, source::Basis};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Forward {
    /// The latest page with anything on it.
    last: Option<Visit>,
    /// The page before it, if that may have grown. `held` waits for it.
    doubted: Option<Visit>,
    held: Vec<Record>,
    /// How many items a full page has.
    full: Option<usize>,
    /// How many of the coming records without an id were given before.
    given: usize,
}

/// What is needed to read a page again and tell what is new on it.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Visit {
    cursor: Option<String>,
    ids: Vec<String>,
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
        let ids: Vec<_> = page.records.iter().filter_map(|record| record.id.clone()).collect();
        let without_id = page.records.len() - ids.len();
        let before = self.last.replace(Visit { cursor, ids, without_id, items: page.items });
        self.full = self.full.map(|full| full.max(page.items));
        self.doubted = before.filter(|before| {
            page.basis == Basis::Number && self.full.is_none_or(|full| before.items < full)
        });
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
        for record in records {
            if record.id.is_none() && self.given > 0 {
                self.given -= 1;
            } else {
                sieve.pass(Order::OldestFirst, record);
            }
        }
    }

    /// Starts again at the last page, which may have grown.
    pub fn sequel(&self) -> Walk {
        let Visit { cursor, ids, without_id, .. } = self.last.clone().unwrap_or_default();
        let forward = Self { given: without_id, full: self.full, ..Self::default() };
        let sieve = Sieve { seen: ids.into_iter().collect(), ..Sieve::default() };
        Walk::start(Way::Forward(forward), cursor, sieve)
    }
}
