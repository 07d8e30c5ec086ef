//! What a source of pages is.

use async_trait::async_trait;
use auto_impl::auto_impl;
use serde::{Deserialize, Serialize};

use crate::{SourceError, time::Time};

/// One conversation, served a page at a time.
///
/// A source only fetches. Retries, timeouts, duplicates and endless paging are the business of
/// [`Loader`](crate::Loader).
///
/// ```
/// use history_source::{Loader, Order, Page, PageSource, Record, SourceError, async_trait};
///
/// struct Lines(Vec<&'static str>);
///
/// #[async_trait]
/// impl PageSource for Lines {
///     async fn page(&self, _: Order, cursor: Option<&str>) -> Result<Page, SourceError> {
///         let number: usize = cursor.unwrap_or("0").parse().map_err(SourceError::permanent)?;
///         let lines = self.0.chunks(2).nth(number).unwrap_or_default();
///         let records = lines.iter().map(|line| Record::new(None, *line)).collect();
///         Ok(Page::numbered(records, number as u64))
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<(), history_source::LoadError> {
/// let source = Lines(vec![r#"{"role":"user","content":"Hello?"}"#; 3]);
/// assert_eq!(Loader::new(source).load().await?.records.len(), 3);
/// # Ok(()) }
/// ```
#[async_trait]
#[auto_impl(Box, Arc)]
pub trait PageSource: Send + Sync {
    /// Whether the pages can come in this order. At least one of the two must be offered.
    fn offers(&self, order: Order) -> bool {
        order == Order::OldestFirst
    }

    /// The page that `cursor` names, or the first page in `order`.
    ///
    /// `order` is one that the source offers, and `cursor` came with an earlier page in that
    /// order. A page may be asked for more than once.
    ///
    /// # Errors
    ///
    /// When the page cannot be had. Never answer a cursor that you can't read with an empty page.
    async fn page(&self, order: Order, cursor: Option<&str>) -> Result<Page, SourceError>;
}

/// Which end of a conversation comes first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Order {
    /// As it was said.
    #[default]
    OldestFirst,
    /// From the newest message back.
    NewestFirst,
}

impl Order {
    pub(crate) fn reversed(self) -> Self {
        match self {
            Self::OldestFirst => Self::NewestFirst,
            Self::NewestFirst => Self::OldestFirst,
        }
    }
}

/// One message, not yet parsed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// What tells it from every other message of the conversation, on every reading.
    pub id: Option<String>,
    /// The message as the source holds it.
    pub json: String,
    /// When it was written, if the source says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
}

impl Record {
    /// A message with its id, if it has one.
    pub fn new(id: Option<String>, json: impl Into<String>) -> Self {
        Self { id, json: json.into(), time: None }
    }

    /// Says when it was written.
    #[must_use]
    pub fn with_time(self, time: impl Into<Option<Time>>) -> Self {
        Self { time: time.into(), ..self }
    }
}

/// Neighbouring messages, and the way to the next ones.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page {
    /// Oldest first, whichever way the pages run.
    pub records: Vec<Record>,
    /// The cursor of the next page, unless this is the last.
    pub next: Option<String>,
    pub(crate) basis: Basis,
    /// How many items the server sent, before any were filtered or split.
    pub(crate) items: usize,
}

/// What a cursor stands for, which decides what a new message does to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Basis {
    /// A place in the conversation.
    Place,
    /// A count of messages from the end where reading began.
    Offset,
    /// A count of pages, of which the last may yet fill up.
    Number,
}

impl Page {
    /// A page that names the next one, or none. It may be empty without being the last.
    pub fn new(records: Vec<Record>, next: Option<String>) -> Self {
        Self { items: records.len(), records, next, basis: Basis::Place }
    }

    /// Page `number` of those that go on until one is empty. The next cursor is the next number.
    pub fn numbered(records: Vec<Record>, number: u64) -> Self {
        let next = (!records.is_empty()).then(|| number.saturating_add(1).to_string());
        Self { basis: Basis::Number, ..Self::new(records, next) }
    }

    /// The page that skips `offset` messages, of those that go on until one is empty. The next
    /// cursor is the next offset.
    pub fn at_offset(records: Vec<Record>, offset: u64) -> Self {
        let next = offset.saturating_add(records.len() as u64).to_string();
        let next = (!records.is_empty()).then_some(next);
        Self { basis: Basis::Offset, ..Self::new(records, next) }
    }
}
