//! Notices paging that goes round in circles.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::{Failure, Page, source::Basis};

/// A page can honestly come again, each time a page's worth of messages arrives.
const SIGHTINGS: u32 = 8;
/// Without ids, equal pages in a row may be a conversation that repeats itself.
const LOOKALIKES: u32 = 100;

#[derive(Clone, Default)]
pub(crate) struct Guard {
    cursors: HashSet<u64>,
    sightings: HashMap<u64, u32>,
    /// The latest page without ids, and how many in a row were like it.
    lookalikes: (u64, u32),
}

impl Guard {
    /// Checks the page that `cursor` gave.
    pub fn check(&mut self, cursor: Option<&str>, page: &Page) -> Result<(), Failure> {
        self.cursors.extend(cursor.map(digest));
        if page.next.as_deref().is_some_and(|next| self.cursors.contains(&digest(next))) {
            return Err(Failure::CursorCycle);
        }
        let ids: Vec<_> = page.records.iter().filter_map(|record| record.id.as_ref()).collect();
        let repeated = if let (Some(first), Some(last)) = (ids.first(), ids.last()) {
            // A server that ignores the number may send all it has, which grows while we read.
            // So such a page is known by its oldest message alone.
            let key = digest((first, (page.basis == Basis::Place).then_some(last)));
            let sightings = self.sightings.entry(key).or_default();
            *sightings += 1;
            *sightings > SIGHTINGS
        } else if page.records.is_empty() {
            false
        } else {
            let key = digest(&page.records);
            let before = if self.lookalikes.0 == key { self.lookalikes.1 } else { 0 };
            self.lookalikes = (key, before + 1);
            before >= LOOKALIKES
        };
        if repeated { Err(Failure::RepeatedPage) } else { Ok(()) }
    }
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
