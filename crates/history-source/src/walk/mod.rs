//! The one paging loop, without its I/O: it names the page to fetch and takes the answer.

mod backward;
mod forward;

use std::collections::{HashSet, VecDeque};

use serde::{Deserialize, Serialize};

use crate::{Failure, Order, Page, Record, guard::Guard};
use {backward::Backward, forward::Forward};

/// One pass over a conversation, from one end.
///
/// Users store it inside a `Bookmark`, so the fields here and below are a format: a rename needs
/// `serde(rename)`, and a new one `serde(default)`.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Walk {
    way: Way,
    /// The next page's cursor.
    cursor: Option<String>,
    /// How many pages lie behind, not counting those that were read again.
    passed: u64,
    out_of_pages: bool,
    sieve: Sieve,
    #[serde(skip)]
    guard: Guard,
}

#[derive(Clone, Serialize, Deserialize)]
enum Way {
    Forward(Forward),
    Backward(Backward),
}

impl Walk {
    /// With `after`, only what is newer than that message comes out.
    pub fn new(order: Order, after: Option<String>) -> Self {
        let way = match order {
            Order::OldestFirst => Way::Forward(Forward::default()),
            Order::NewestFirst => Way::Backward(Backward::default()),
        };
        Self::start(way, None, Sieve { after, ..Sieve::default() })
    }

    fn start(way: Way, cursor: Option<String>, sieve: Sieve) -> Self {
        Self { way, cursor, passed: 0, out_of_pages: false, sieve, guard: Guard::default() }
    }

    /// The walk over whatever is appended after this one, which is done.
    pub fn sequel(&self) -> Self {
        match &self.way {
            Way::Forward(forward) => forward.sequel(),
            Way::Backward(backward) => backward.sequel(),
        }
    }

    pub fn order(&self) -> Order {
        match self.way {
            Way::Forward(_) => Order::OldestFirst,
            Way::Backward(_) => Order::NewestFirst,
        }
    }

    pub fn passed(&self) -> u64 {
        self.passed
    }

    pub fn is_done(&self) -> bool {
        self.out_of_pages && self.second_look(false).is_none()
    }

    /// Whether the walk may stop before the pages run out.
    pub fn seeks(&self) -> bool {
        self.sieve.after.is_some()
    }

    /// The records whose place is certain, in reading order, until the caller takes them.
    pub fn ready(&mut self) -> &mut VecDeque<Record> {
        &mut self.sieve.ready
    }

    pub fn waiting(&self) -> &VecDeque<Record> {
        &self.sieve.ready
    }

    /// The cursor to fetch. `soon` spends requests to have records ready before the end.
    pub fn request(&self, soon: bool) -> Option<&str> {
        self.second_look(soon).unwrap_or(self.cursor.as_deref())
    }

    /// A page to read again, which settles the place of records that are held back.
    fn second_look(&self, soon: bool) -> Option<Option<&str>> {
        match &self.way {
            Way::Forward(forward) => forward.second_look(),
            Way::Backward(backward) => (soon && backward.can_confirm()).then_some(None),
        }
    }

    /// Takes the page that `request` named. After an error the same page is due again.
    pub fn accept(&mut self, soon: bool, page: Page) -> Result<(), Failure> {
        if self.second_look(soon).is_some() {
            match &mut self.way {
                Way::Forward(forward) => forward.confirm(page, &mut self.sieve),
                Way::Backward(backward) => backward.confirm(&page, &mut self.sieve),
            }
        } else {
            // Whoever asks again after an error gives the source a fresh chance.
            let checked = self.guard.check(self.cursor.as_deref(), &page);
            checked.inspect_err(|_| self.guard = Guard::default())?;
            let next = page.next.clone();
            match &mut self.way {
                Way::Forward(forward) => forward.take(self.cursor.clone(), page, &mut self.sieve),
                Way::Backward(backward) => {
                    backward.take(self.cursor.as_deref(), soon, page, &mut self.sieve)?
                }
            }
            self.passed = self.passed.saturating_add(1);
            self.out_of_pages = next.is_none();
            self.cursor = next;
        }
        self.out_of_pages |= self.sieve.closed;
        Ok(())
    }

    /// Fails if the pages ran out before the message to catch up from.
    pub fn verdict(&self) -> Result<(), Failure> {
        match &self.sieve.after {
            Some(id) if self.is_done() => Err(Failure::UnknownMessage(id.clone())),
            _ => Ok(()),
        }
    }
}

/// Lets each message through once.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Sieve {
    ready: VecDeque<Record>,
    seen: HashSet<String>,
    /// The newest message that the caller has, until it is met.
    after: Option<String>,
    /// That message was met going back, so nothing more is wanted.
    closed: bool,
}

impl Sieve {
    fn has_seen(&self, record: &Record) -> bool {
        record.id.as_ref().is_some_and(|id| self.seen.contains(id))
    }

    fn pass(&mut self, order: Order, record: Record) {
        if self.closed || record.id.as_ref().is_some_and(|id| !self.seen.insert(id.clone())) {
            return;
        }
        if self.after.is_some() && record.id == self.after {
            self.after = None;
            self.closed = order == Order::NewestFirst;
        } else if self.after.is_none() || order == Order::NewestFirst {
            self.ready.push_back(record);
        }
    }
}
