//! Loads a conversation from both ends inwards.

use std::{collections::HashSet, iter, mem};

use crate::{LoadError, Order, Progress, Record, fetcher::Fetcher, walk::Walk};

/// The oldest and the newest messages of a conversation, from [`Loader::ends`](crate::Loader::ends).
///
/// The head is always how the conversation begins, and the tail how it ended when first read. They
/// never overlap. The head grows at its end and the tail at its start, until the two are
/// [whole](Self::is_whole); only on that last step may one give up its records to the other.
///
/// An end that the source cannot be read from is reached by reading everything. So is a second
/// end when messages lack ids, since the two could not be seen to meet.
///
/// After an error, or a future dropped half way, it can be asked again.
///
/// ```
/// # use history_source::{Loader, MemorySource, Record};
/// # #[tokio::main] async fn main() -> Result<(), history_source::LoadError> {
/// let records = (1..=1000).map(|n| Record::new(Some(n.to_string()), "{}"));
/// let mut ends = Loader::new(MemorySource::new(records).with_page_size(10)).ends();
///
/// while ends.tail().len() < 25 && !ends.is_whole() {
///     ends.grow_tail().await?;
/// }
/// ends.grow_head().await?;
/// assert_eq!((ends.head().len(), ends.tail().len(), ends.pages()), (10, 30, 4));
/// # Ok(()) }
/// ```
#[derive(derive_more::Debug)]
#[debug("Ends {{ head: {}, tail: {}, whole: {whole}, .. }}", head.len(), self.tail().len())]
pub struct Ends {
    fetcher: Fetcher,
    forward: Walk,
    backward: Walk,
    head: Vec<Record>,
    /// The tail is `tail[room..]`. The blanks before it make prepending cheap.
    tail: Vec<Record>,
    room: usize,
    ids: HashSet<String>,
    lacks_ids: bool,
    whole: bool,
    progress: Progress,
}

impl Ends {
    pub(crate) fn new(fetcher: Fetcher) -> Self {
        Self {
            fetcher,
            forward: Walk::new(Order::OldestFirst, None),
            backward: Walk::new(Order::NewestFirst, None),
            head: Vec::new(),
            tail: Vec::new(),
            room: 0,
            ids: HashSet::new(),
            lacks_ids: false,
            whole: false,
            progress: Progress::default(),
        }
    }

    /// Adds a page of newer messages to the head, or makes the conversation whole.
    ///
    /// # Errors
    ///
    /// With the page and the cause.
    pub async fn grow_head(&mut self) -> Result<(), LoadError> {
        self.grow(Order::OldestFirst).await
    }

    /// Adds a page of older messages to the tail, or makes the conversation whole.
    ///
    /// # Errors
    ///
    /// With the page and the cause.
    pub async fn grow_tail(&mut self) -> Result<(), LoadError> {
        self.grow(Order::NewestFirst).await
    }

    /// The oldest messages, oldest first.
    pub fn head(&self) -> &[Record] {
        &self.head
    }

    /// The newest messages, oldest first.
    pub fn tail(&self) -> &[Record] {
        &self.tail[self.room..]
    }

    /// Whether the head followed by the tail is the whole conversation. Either may be empty.
    pub fn is_whole(&self) -> bool {
        self.whole
    }

    /// How many pages were fetched.
    pub fn pages(&self) -> u64 {
        self.progress.pages
    }

    /// The head followed by the tail.
    pub fn into_records(mut self) -> Vec<Record> {
        self.head.extend(self.tail.drain(self.room..));
        self.head
    }

    async fn grow(&mut self, wanted: Order) -> Result<(), LoadError> {
        if self.whole {
            return Ok(());
        }
        let order = self.fetcher.nearest(wanted);
        let (walk, other_end) = match order {
            Order::OldestFirst => (&mut self.forward, self.tail.len() - self.room),
            Order::NewestFirst => (&mut self.backward, self.head.len()),
        };
        let mut to_the_end = order != wanted;
        while !walk.is_done() {
            if !to_the_end && !walk.waiting().is_empty() {
                self.lacks_ids |= walk.waiting().iter().any(|record| record.id.is_none());
                to_the_end = self.lacks_ids && other_end > 0;
                if !to_the_end {
                    break;
                }
            }
            self.fetcher.step(walk, !to_the_end, &mut self.progress).await?;
        }

        let (mut records, done) = (Vec::from(mem::take(walk.ready())), walk.is_done());
        self.lacks_ids |= records.iter().any(|record| record.id.is_none());
        let is_known = |record: &Record| record.id.clone().is_some_and(|id| !self.ids.insert(id));
        let met = if self.lacks_ids { None } else { records.iter().position(is_known) };
        records.truncate(met.unwrap_or(records.len()));
        self.whole = done || met.is_some();

        let ran_out_alone = done && met.is_none();
        if order == Order::OldestFirst {
            self.head.append(&mut records);
            self.room = if ran_out_alone { self.tail.len() } else { self.room };
        } else {
            self.prepend(records);
            self.head.truncate(if ran_out_alone { 0 } else { self.head.len() });
        }
        Ok(())
    }

    fn prepend(&mut self, newest_first: Vec<Record>) {
        if self.room < newest_first.len() {
            let more = newest_first.len().max(self.tail.len());
            self.tail.splice(..0, iter::repeat_n(Record::default(), more));
            self.room += more;
        }
        for record in newest_first {
            self.room -= 1;
            self.tail[self.room] = record;
        }
    }
}
