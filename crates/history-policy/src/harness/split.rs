//! Divides a text or a result into passages, by the shapes in the table.

use history_core::Role;

use super::table::{HARNESS_TOOLS, REMINDER, ROWS, Shape};
use super::{Kind, Passage};
use crate::shapes::{element, last_element};

/// The last words of the tags in which harnesses wrap what the user really said.
const USERS_OWN: [&str; 10] = [
    "task",
    "query",
    "request",
    "question",
    "answer",
    "feedback",
    "prompt",
    "description",
    "input",
    "instructions",
];
/// The search for elements at the ends of a text stops after this many, so that it takes linear time.
const MOST_ELEMENTS: usize = 64;

/// The passages of a text in a user's message, a system message or another agent's message.
pub(crate) fn in_text(role: Role, text: &str) -> Vec<Passage<'_>> {
    let (mut passages, mut middle) = (Vec::new(), text.trim());
    while passages.len() < MOST_ELEMENTS
        && let Some((tag, body, rest)) = element(middle)
        && let Some(kind) = kind_of_element(role, tag, body)
    {
        let text = &middle[..middle.len() - rest.len()];
        passages.push(Passage { kind, text, tag, body, may_be_forged: false });
        middle = rest.trim_start();
    }
    let (middle, endings) = split_endings(middle, |tag, body| kind_of_element(role, tag, body));
    // A text that is one passage keeps the white space at its ends.
    let is_whole = passages.is_empty() && endings.is_empty();
    let middle = if is_whole { text } else { middle };
    if role == Role::System {
        passages.extend(sections(middle));
    } else if is_whole || !middle.is_empty() {
        let known = find(
            |shape| matches!(shape, Shape::Text(start) if middle.trim_start().starts_with(start)),
        );
        let usual = if role == Role::User { Kind::Request } else { Kind::Report };
        passages.push(bare(known.unwrap_or(usual), middle));
    }
    passages.extend(endings);
    passages
}

/// The passages of a result of `tool`: the tool's own text, and then what a harness appended.
pub(crate) fn in_result<'a>(tool: Option<&str>, result: &'a str) -> Vec<Passage<'a>> {
    let appended = |tag: &str, body: &str| {
        (tag == REMINDER).then(|| kind_of_reminder(body).unwrap_or(Kind::Notice))
    };
    let (own, mut passages) = split_endings(result, appended);
    let is_harness = tool.is_some_and(|tool| HARNESS_TOOLS.contains(&tool));
    passages.iter_mut().for_each(|it| it.may_be_forged = !is_harness);

    // The model chose the tool, so a row that names the tool cannot be met by a page's text.
    let by_tool = find(|shape| {
        matches!(shape, Shape::ResultOf(tools, words)
            if tool.is_some_and(|tool| tools.contains(&tool)) && own.contains(words))
    });
    let by_text = || {
        find(
            |shape| matches!(shape, Shape::AnyResult(start, words) if own.starts_with(start) && own.contains(words)),
        )
    };
    if !own.is_empty() || passages.is_empty() {
        let kind = by_tool.or_else(by_text).unwrap_or(Kind::Output);
        passages.insert(0, Passage { may_be_forged: by_tool.is_none(), ..bare(kind, own) });
    }
    passages
}

/// Takes the passages that `text` ends with off it. `kind_of` is given an element's name and body.
fn split_endings<'a>(
    mut text: &'a str,
    kind_of: impl Fn(&str, &str) -> Option<Kind>,
) -> (&'a str, Vec<Passage<'a>>) {
    let last_passage = |text: &'a str| {
        if let Some((before, last)) = last_element(text).filter(|(before, _)| starts_line(before)) {
            let (tag, body, _) = element(last).filter(|(.., rest)| rest.is_empty())?;
            let kind = kind_of(tag, body)?;
            return Some((before, Passage { kind, text: last, tag, body, may_be_forged: false }));
        }
        ROWS.iter().find_map(|(shape, kind)| match shape {
            Shape::Ending(open, close) if text.ends_with(close) => {
                let (before, last) = text.split_at(text.rfind(open)?);
                starts_line(before).then(|| (before, bare(*kind, last)))
            }
            _ => None,
        })
    };
    let mut endings = Vec::new();
    while endings.len() < MOST_ELEMENTS
        && let Some((before, passage)) = last_passage(text.trim_end())
    {
        endings.insert(0, passage);
        text = before.trim_end();
    }
    (text, endings)
}

fn starts_line(before: &str) -> bool {
    before.is_empty() || before.ends_with('\n')
}

/// Claude Code joins several reminders into one system message, with a blank line between two.
fn sections(text: &str) -> Vec<Passage<'_>> {
    let paragraphs = text.match_indices("\n\n").map(|(at, gap)| at + gap.len());
    let known = paragraphs.filter_map(|at| Some((at, kind_of_reminder(&text[at..])?)));
    let mut starts = vec![(0, kind_of_reminder(text.trim_start()).unwrap_or(Kind::System))];
    for (at, kind) in known {
        // A report quotes what a tool found, which may imitate anything.
        if starts.last().is_some_and(|(_, last)| *last != Kind::Report) {
            starts.push((at, kind));
        }
    }
    let ends = starts.iter().skip(1).map(|(at, _)| *at).chain([text.len()]);
    let sections =
        starts.iter().zip(ends).map(|((start, kind), end)| bare(*kind, text[*start..end].trim()));
    sections.filter(|it| !it.text.is_empty()).collect()
}

/// `None` means that the element is a part of the text around it.
fn kind_of_element(role: Role, tag: &str, body: &str) -> Option<Kind> {
    let is_system = role == Role::System;
    if tag == REMINDER {
        return kind_of_reminder(body).or(Some(if is_system {
            Kind::System
        } else {
            Kind::Notice
        }));
    }
    // Markup that a person pastes has names of one word, and a harness's have several.
    let has_several_words = tag.contains(['-', '_']);
    let known = find(|shape| matches!(shape, Shape::Element(name) if name == tag));
    let unclear = (role == Role::User && !is_users_own(tag)).then_some(Kind::Unclear);
    known.or(unclear).filter(|_| has_several_words || is_system)
}

fn kind_of_reminder(body: &str) -> Option<Kind> {
    let counts_tokens = || {
        body.len() < 200
            && ["tokens left", "tokens remaining"].iter().any(|it| body.contains(it))
            && !body.contains("\n\n")
    };
    find(|shape| matches!(shape, Shape::Reminder(start) if body.starts_with(start)))
        .or_else(|| counts_tokens().then_some(Kind::Passing))
}

fn is_users_own(tag: &str) -> bool {
    let last = tag.rsplit(['-', '_']).next().unwrap_or(tag);
    USERS_OWN.contains(&last)
        || tag.replace('-', "_") == "user_message"
        || tag == "earlier_messages"
}

fn find(matches: impl Fn(Shape) -> bool) -> Option<Kind> {
    ROWS.iter().find(|(shape, _)| matches(*shape)).map(|(_, kind)| *kind)
}

fn bare(kind: Kind, text: &str) -> Passage<'_> {
    Passage { kind, text, tag: "", body: text.trim(), may_be_forged: false }
}
