//! One conversation of a log, and what was left out of it.

use std::{collections::BTreeMap, fmt, iter, time::SystemTime};

use history_format::{Document, Format, Request, Usage};

use crate::text::{object, quote};
use crate::time::from_system;

/// One conversation of a [`Log`](super::Log): its live branch, from the first message on.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Recording {
    /// What the log calls it.
    pub id: Option<String>,
    /// The title that it was shown under.
    pub title: Option<String>,
    /// The provider's format that is nearest to the log's own.
    pub format: Format,
    /// What the log has of the request: the latest model, the instructions and the tools.
    pub request: Request,
    /// The messages, oldest first. They are not repaired.
    pub entries: Vec<Entry>,
    /// The usage of each reply in `entries`, by the index of one of that reply's entries.
    pub usage_by_entry: BTreeMap<usize, Usage>,
    /// The model that made each reply, indexed like `usage_by_entry`, if the log says.
    pub model_by_entry: BTreeMap<usize, String>,
    /// What the log holds besides.
    pub skipped: Omissions,
}

/// One message of a [`Recording`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The message.
    pub json: String,
    /// When it was written, if the log says.
    pub time: Option<SystemTime>,
}

/// A count of each sort of thing that was left out. It displays as a list for people, whose
/// wording may change.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Omissions(BTreeMap<Noun, usize>);

/// The singular and the plural.
pub(super) type Noun = [&'static str; 2];

pub(super) const BRANCHES: Noun = ["message on another branch", "messages on other branches"];
pub(super) const SUMMARIES: Noun = ["summary by the agent", "summaries by the agent"];
pub(super) const BOOKKEEPING: Noun = ["line of bookkeeping", "lines of bookkeeping"];
pub(super) const UNKNOWN: Noun = ["message of an unknown kind", "messages of unknown kinds"];

impl Recording {
    /// The messages in their request, ready to count, compact or play. They have their times
    /// in UTC, since no log tells the writer's offset.
    pub fn to_document(&self) -> Document {
        let messages = self.entries.iter().map(|entry| entry.json.clone());
        let mut document = Document::from_messages(messages.collect());
        let time = |entry: &Entry| from_system(entry.time?, 0);
        // A log may open with instructions that have no time.
        let first = self.entries.iter().find_map(time);
        document.set_times(iter::once(first).chain(self.entries.iter().skip(1).map(time)));
        if self.request != Request::default() {
            document.set_request(self.request.clone());
        }
        document.set_format(self.format);
        document
    }

    pub(super) fn new(format: Format) -> Self {
        Self { format, ..Self::default() }
    }

    /// The request has the model and one more field, whose value is JSON.
    pub(super) fn set_request(&mut self, model: Option<&str>, field: (&str, Option<&str>)) {
        match Request::parse(object([("model", model.map(quote).as_deref()), field])) {
            Ok(request) => self.request = request,
            Err(_) => {
                self.skipped.count(["request nested too deeply", "requests nested too deeply"])
            }
        }
    }
}

impl Omissions {
    /// Whether nothing was left out.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn count(&mut self, noun: Noun) {
        self.count_many(noun, 1);
    }

    pub(super) fn count_many(&mut self, noun: Noun, count: usize) {
        if count > 0 {
            *self.0.entry(noun).or_default() += count;
        }
    }
}

/// Adds up the omissions of several recordings.
impl std::ops::AddAssign<&Self> for Omissions {
    fn add_assign(&mut self, other: &Self) {
        for (noun, count) in &other.0 {
            self.count_many(*noun, *count);
        }
    }
}

impl fmt::Display for Omissions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each = self.0.iter().map(|([one, many], count)| match count {
            1 => format!("1 {one}"),
            _ => format!("{count} {many}"),
        });
        f.pad(&Vec::from_iter(each).join(", "))
    }
}
