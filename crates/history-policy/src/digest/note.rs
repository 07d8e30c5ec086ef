//! What the digest remembers of one message or call. Checkpoints store these types.

use serde::{Deserialize, Serialize};

use super::{excerpts::Excerpt, values::is_status_key};
use crate::{secrets, shapes::QUESTION_MARKS, text};

/// A result of one line up to this long is as much a part of the call as its arguments.
const SHORT_RESULT: usize = 60;

/// What one person said, or one call did.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Note {
    pub source: Source,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// How often just this has happened. Less than 2 means once.
    #[serde(default, skip_serializing_if = "is_once")]
    pub times: u32,
    pub records: Vec<Record>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excerpts: Vec<Excerpt>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Source {
    User,
    /// A summary that came as a user's message.
    FedBack,
    /// What may be the user's words or may not, by the words that introduce it.
    Relayed(String),
    /// Another agent, with its name in brackets.
    Report(String),
    /// The model, at the end of its turn.
    Reply,
    /// The model, in the middle of its turn.
    Remark,
    /// Another speaker, by the words that introduce them.
    Speaker(String),
    /// A call, with its arguments. Its facts come from the result.
    Call {
        tool: String,
        arguments: String,
    },
    /// The place of a request that is still in the prompt, by its first words. It has no facts.
    Held(String),
}

/// Facts about one thing: the fields of a JSON object, or the sentences of a text.
#[derive(Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Record {
    /// The key that it was found under.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub label: String,
    pub facts: Vec<Fact>,
    /// How many others of its list were left out.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub more: usize,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Fact {
    /// Empty for a sentence.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub key: String,
    pub text: String,
    /// It tells which thing the record is about, so it is shown with any other of its facts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lead: bool,
}

/// A choice of something to show, which brings its note's opening with it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Pick {
    pub note: usize,
    pub item: Item,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Item {
    Opening,
    /// By its record and its index there.
    Fact(usize, usize),
    Excerpt(usize),
}

impl Note {
    pub fn new(source: Source, records: Vec<Record>) -> Self {
        Self { source, id: None, times: 1, records, excerpts: Vec::new() }
    }

    /// The fact that says how a call came out, if one does: its status, or all of a short result.
    pub fn outcome(&self) -> Option<(usize, usize)> {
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

    /// Whether it is a question to the user.
    pub fn asks(&self) -> bool {
        let last = self.records.last().and_then(|record| record.facts.last());
        matches!(self.source, Source::Reply | Source::Remark | Source::Speaker(_))
            && last.is_some_and(|fact| fact.text.ends_with(QUESTION_MARKS))
    }

    /// The texts in it that the user or the model wrote, rather than a tool.
    pub fn authored(&self) -> impl Iterator<Item = &str> + Clone {
        let arguments = if let Source::Call { arguments, .. } = &self.source {
            Some(&**arguments)
        } else {
            None
        };
        let said = self.facts().filter(|_| self.source.is_quoted()).map(|fact| &*fact.text);
        said.chain(arguments).chain(self.excerpts.iter().filter(|it| it.sent).map(|it| &*it.text))
    }

    pub fn facts(&self) -> impl Iterator<Item = &Fact> + Clone {
        self.records.iter().flat_map(|record| &record.facts)
    }

    pub fn size(&self) -> usize {
        let excerpts = self.excerpts.iter().map(|it| it.text.len());
        self.source.size() + self.facts().map(Fact::size).chain(excerpts).sum::<usize>()
    }
}

impl Source {
    pub fn held(request: &[Record]) -> Self {
        let first = request.iter().flat_map(|record| &record.facts).next();
        let start =
            first.map(|fact| text::clip(&secrets::masked(&text::one_line(&fact.text)), 40).into());
        Self::Held(start.unwrap_or_default())
    }

    /// Whether its facts are a whole text in pieces, so that put end to end they give it back.
    pub fn is_quoted(&self) -> bool {
        !matches!(self, Self::Speaker(_) | Self::Call { .. } | Self::Held(_))
    }

    pub fn size(&self) -> usize {
        match self {
            Self::Call { tool, arguments } => tool.len() + arguments.len() + 16,
            _ => 16,
        }
    }
}

impl Record {
    pub fn of_sentences(sentences: impl IntoIterator<Item = String>) -> Self {
        let fact = |text| Fact { key: String::new(), text, lead: false };
        Self { facts: sentences.into_iter().map(fact).collect(), ..Self::default() }
    }
}

impl Fact {
    pub fn size(&self) -> usize {
        self.key.len() + self.text.len() + 2
    }
}

fn is_once(times: &u32) -> bool {
    *times < 2
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}
