//! Tells who is speaking in each passage of a message.
//!
//! A role does not say. A harness, which is the program around the model, sends its rules files as
//! the user's words, and what the user types during a turn as part of a tool's result. The shapes
//! that tell them apart are in [`table`].

mod elements;
mod split;
mod table;

pub(crate) use split::{Texts, in_result};
pub(crate) use table::REMOVED;
use table::{ROWS, Shape};

use std::borrow::Cow;

use history_core::{Part, Role};

/// Who is speaking in a passage. That decides what a compaction does with the passage.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// A rules file, a skill or a mode. It stays word for word until a later one replaces it.
    Instruction(Subject),
    /// A system message of no known shape. It stays too, as far as there is room.
    System,
    /// A person's words that start a new task.
    Request,
    /// A person's words during a task, such as the answer to a question.
    Addition,
    /// An element of no known shape in a user's message. A harness or the person may have written it.
    Unclear,
    /// A reminder of no known shape. It is an instruction ahead of the first reply, and else a notice.
    Reminder,
    /// What a harness tells of an event. The summary may note it, but not as the user's words.
    Notice,
    /// A token count or a nudge, which leaves without a note.
    Passing,
    /// What another agent has found.
    Report,
    /// What a tool returned.
    Output,
}

/// Which later instruction replaces an earlier one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Subject {
    /// Only an exact copy.
    OwnText,
    /// One with the same first line.
    FirstLine,
    /// One with the same elements inside it.
    Fields,
    /// Any with this subject.
    Named(&'static str),
}

/// A stretch of a text or of a result in which one party speaks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Passage<'a> {
    pub kind: Kind,
    /// The passage with any tags around it.
    pub text: &'a str,
    /// The name of the element that the passage is, or else empty.
    pub tag: &'a str,
    /// The passage without those tags.
    pub body: &'a str,
    /// Whether a page or a file could have imitated it. It then counts as part of its result.
    pub may_be_forged: bool,
}

impl<'a> Passage<'a> {
    /// What an instruction is about. Only a later one about the same replaces it.
    pub fn subject(&self) -> Cow<'a, str> {
        match self.kind {
            Kind::Instruction(Subject::Named(subject)) => subject.into(),
            Kind::Instruction(Subject::FirstLine) => self.name().unwrap_or(self.body).into(),
            Kind::Instruction(Subject::Fields) => {
                let closed =
                    self.text.split("</").skip(1).filter_map(|rest| rest.split('>').next());
                Vec::from_iter(closed).join(" ").into()
            }
            _ => self.body.into(),
        }
    }

    /// The first line that says more than `<skill>`. A passage that lists several files has none,
    /// since a later copy of the first file would not replace the others.
    fn name(&self) -> Option<&'a str> {
        let mut lines = self.body.lines().skip_while(|line| *line == "<skill>");
        let name = lines.next()?;
        let start = name.get(..12).unwrap_or(name);
        lines.all(|line| !line.starts_with(start)).then_some(name)
    }

    /// Whether a person may have written it.
    pub fn may_be_persons(&self) -> bool {
        matches!(self.kind, Kind::Request | Kind::Addition | Kind::Unclear)
    }

    /// Whether no edit may change it while its message is in the prompt.
    pub fn is_protected(&self) -> bool {
        matches!(self.kind, Kind::Instruction(_) | Kind::Request | Kind::Addition)
    }
}

/// The name of the other agent that wrote a message with these `parts`, if one did.
pub(crate) fn author<'a>(mut parts: impl Iterator<Item = Part<&'a str>>) -> Option<&'a str> {
    parts.find_map(|part| if let Part::Author(name) = part { Some(name) } else { None })
}

/// The person's own words in a text of a user's message.
pub(crate) fn persons_words(text: &str) -> String {
    let passages = Texts::of(Role::User).split(text).into_iter();
    Vec::from_iter(passages.filter(Passage::may_be_persons).map(|it| it.text)).join("\n")
}

/// Whether `tool` puts something to the user, and returns the answer.
pub(crate) fn asks_the_user(tool: &str) -> bool {
    ROWS.iter().any(|row| matches!(row, (Shape::ResultOf(tools, _), Kind::Request | Kind::Addition) if tools.contains(&tool)))
}

/// Splits a result of `tool` into the output that may be edited, and what must follow it unchanged.
pub(crate) fn split_output<'a>(tool: Option<&str>, result: &'a str) -> (&'a str, &'a str) {
    match in_result(tool, result).first() {
        Some(first) if !first.is_protected() && first.tag.is_empty() => {
            result.split_at(first.text.len())
        }
        _ => ("", result),
    }
}

/// Whether `result` surely is a skill or the person's words, since it comes from a `tool` for those.
pub(crate) fn is_trusted(tool: Option<&str>, result: &str) -> bool {
    in_result(tool, result).first().is_some_and(|it| it.is_protected() && !it.may_be_forged)
}
