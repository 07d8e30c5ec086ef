//! The digest: notes taken from the messages that leave, with no model.
//!
//! Messages are broken into small facts ([`extract`]), each under the speaker, call or key that
//! says what it is. Many more are remembered than a prompt has room for. Each compaction ranks
//! them afresh against what the prompt still shows ([`rank`]) and writes out the best ([`render`]).

mod changes;
mod extract;
mod json;
mod rank;
mod render;
mod requests;
mod select;
mod terms;
mod values;

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::{Quote, text};
use {select::select, values::is_status_key};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Notes {
    notes: Vec<Note>,
    /// Every tool that was called, the latest last.
    tools: Vec<String>,
}

/// What one person said, or one call did.
#[derive(Clone, Serialize, Deserialize)]
struct Note {
    source: Source,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    records: Vec<Record>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Source {
    /// Its facts are the whole text, in pieces.
    User,
    /// Another speaker, by the words that introduce them.
    Speaker(String),
    /// A call, with its arguments. Its facts come from the result.
    Call { tool: String, arguments: String },
    /// The place of a request that is still in the prompt, by its first words. It has no facts.
    Held(String),
}

/// Facts about one thing: the fields of a JSON object, or the sentences of a text.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Record {
    /// The key that it was found under.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    label: String,
    facts: Vec<Fact>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
struct Fact {
    /// Empty for a sentence.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    key: String,
    text: String,
    /// It tells which thing the record is about, so it is shown with any other of its facts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    lead: bool,
}

/// A choice of what to show: a note's opening, or with it one fact by record and index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Pick {
    note: usize,
    fact: Option<(usize, usize)>,
}

/// A result of one line up to this long is as much a part of the call as its arguments.
const SHORT_RESULT: usize = 60;

const MOST_TOOLS: usize = 24;

impl Notes {
    /// Adds notes on `left`. What is remembered stays within a multiple of the `allowance`, so
    /// that a compaction costs the same however long the conversation.
    pub fn fold(&mut self, left: &[Quote<'_>], allowance: u64) {
        let most = usize::try_from(allowance.saturating_mul(16)).unwrap_or(usize::MAX).max(32_000);
        let mut size = self.size();
        for note in extract::notes(left) {
            if let Source::Call { tool, .. } = &note.source {
                self.tools.retain(|known| known != tool);
                self.tools.push(tool.clone());
                self.tools.drain(..self.tools.len().saturating_sub(MOST_TOOLS));
            }
            size += note.size();
            let held = (note.source == Source::User).then(|| Source::held(&note.records));
            match held.and_then(|held| self.notes.iter_mut().rfind(|it| it.source == held)) {
                Some(place) => *place = note,
                None => self.notes.push(note),
            }
            if size / 4 > most {
                size = self.forget(most);
            }
        }
        self.forget(most);
    }

    /// Marks the place of a `request` that stays while what came after it leaves. Without it, the
    /// work done for the request would read as if it had come first.
    pub fn hold(&mut self, request: &Quote<'_>) {
        let first =
            extract::notes(std::slice::from_ref(request)).find(|it| it.source == Source::User);
        let source = first.map(|note| Source::held(&note.records));
        if let Some(source) = source.filter(|held| self.notes.iter().all(|it| it.source != *held)) {
            self.notes.push(Note { source, id: None, records: Vec::new() });
        }
    }

    /// Adds the notes in an earlier rendering, and returns the prose that stood before them.
    pub fn read_back(&mut self, body: &str) -> String {
        let (prose, notes, tools) = render::read_back(body);
        self.notes.extend(notes);
        self.tools.extend(tools);
        prose
    }

    /// As many notes as `fits` allows, the best first of those that `visible` does not make idle.
    pub fn render(&self, visible: &[&Quote<'_>], fits: impl Fn(&str) -> bool) -> String {
        let picks = rank::rank(&self.notes, visible);
        let show = |count: usize| match count {
            0 => String::new(),
            _ => render::lines(&select(&self.notes, &picks[..count - 1]), &self.tools),
        };
        show(text::largest(picks.len() + 1, |count| fits(&show(count))).unwrap_or(0))
    }

    /// Drops repeats, then the least of the facts until `most` bytes are left. Returns the size.
    fn forget(&mut self, most: usize) -> usize {
        // The task keeps its place at the start; of other repeats, the latest is the one kept.
        let task = self.notes.iter().position(|note| note.source == Source::User);
        let mut seen = HashSet::new();
        let mut fresh = vec![false; self.notes.len()];
        for at in task.into_iter().chain((0..self.notes.len()).rev()) {
            let Note { source, records, .. } = &self.notes[at];
            // A second "yes" is to another question.
            let is_exchange = self.notes[at.saturating_sub(1)..=at].iter().any(Note::asks);
            fresh[at] |= seen.insert((source, records)) || is_exchange;
        }
        let mut fresh = fresh.into_iter();
        self.notes.retain(|_| fresh.next().unwrap_or(true));

        if self.size() > most {
            let picks = rank::rank(&self.notes, &[]);
            let size =
                |count| select(&self.notes, &picks[..count]).iter().map(Note::size).sum::<usize>();
            let count = text::largest(picks.len(), |count| size(count) <= most).unwrap_or(0);
            self.notes = select(&self.notes, &picks[..count]);
        }
        self.size()
    }

    fn size(&self) -> usize {
        self.notes.iter().map(Note::size).sum()
    }
}

impl Note {
    /// The fact that says how a call came out, if one does: its status, or all of a short result.
    fn outcome(&self) -> Option<(usize, usize)> {
        let (Source::Call { .. }, [top, rest @ ..]) = (&self.source, &self.records[..]) else {
            return None;
        };
        let at = match &top.facts[..] {
            [only] if rest.is_empty() && only.size() <= SHORT_RESULT => Some(0),
            facts if top.label.is_empty() => facts.iter().position(|it| is_status_key(&it.key)),
            _ => None,
        };
        at.map(|at| (0, at))
    }

    fn asks(&self) -> bool {
        let last = self.records.last().and_then(|record| record.facts.last());
        matches!(self.source, Source::Speaker(_))
            && last.is_some_and(|fact| fact.text.ends_with(['?', '？']))
    }

    fn size(&self) -> usize {
        let facts = self.records.iter().flat_map(|record| &record.facts);
        self.source.size() + facts.map(Fact::size).sum::<usize>()
    }
}

impl Source {
    fn held(request: &[Record]) -> Self {
        let first = request.iter().flat_map(|record| &record.facts).next();
        Self::Held(
            first
                .map(|fact| text::clip(&text::one_line(&fact.text), 40).into())
                .unwrap_or_default(),
        )
    }

    fn size(&self) -> usize {
        match self {
            Self::Call { tool, arguments } => tool.len() + arguments.len() + 16,
            Self::User | Self::Speaker(_) | Self::Held(_) => 16,
        }
    }
}

impl Record {
    fn of_sentences(sentences: impl IntoIterator<Item = String>) -> Self {
        let fact = |text| Fact { key: String::new(), text, lead: false };
        Self { label: String::new(), facts: sentences.into_iter().map(fact).collect() }
    }
}

impl Fact {
    fn size(&self) -> usize {
        self.key.len() + self.text.len() + 2
    }
}
