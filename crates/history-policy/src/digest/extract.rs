//! Turns messages into notes.

use std::collections::HashSet;

use history_core::{Part, Role};

use super::values::{is_error, weight, words};
use super::{Note, Record, Source, json};
use crate::{Quote, calls::Calls, text};

/// The most bytes in one fact. Small facts let a summary fill its room to the last few tokens.
const PIECE: usize = 160;

/// How a long result ends tends to say how it went.
const LAST_LINES: usize = 3;

/// A note for each text and each call in `messages`. A call's comes with its result.
pub(super) fn notes<'a>(messages: &'a [Quote<'a>]) -> impl Iterator<Item = Note> {
    let mut calls = Calls::default();
    let parts = messages.iter().flat_map(|quote| quote.parts.iter().map(move |part| (quote, part)));
    parts.filter_map(move |(quote, part)| {
        let call = calls.read(quote.role, *part);
        let (source, records) = match *part {
            Part::Text(text) if quote.role == Role::User => (Source::User, vec![quotation(text)]),
            Part::Text(text) if quote.role == Role::Tool => result(None, text),
            Part::Text(text) => (speaker(quote.role), vec![speech(text)]),
            Part::Result { text, .. } => result(call, text),
            _ => return None,
        };
        let records: Vec<_> =
            records.into_iter().filter(|record| !record.facts.is_empty()).collect();
        let worth = !records.is_empty() || matches!(source, Source::Call { .. });
        worth.then(|| Note { source, id: quote.id.map(text::one_line), records })
    })
}

fn speaker(role: Role) -> Source {
    Source::Speaker(
        match role {
            Role::Assistant => "Assistant said",
            Role::System => "System said",
            _ => "Someone said",
        }
        .into(),
    )
}

fn result(call: Option<(&str, &str)>, text: &str) -> (Source, Vec<Record>) {
    let mut records = json::records(text).unwrap_or_else(|| vec![output(text)]);
    let Some((tool, arguments)) = call else {
        return (Source::Speaker("A tool returned".into()), records);
    };
    let arguments = json::arguments(arguments);
    if let [top, ..] = &mut records[..]
        && top.label.is_empty()
    {
        // A result tends to repeat what it was asked for.
        let asked: HashSet<_> =
            arguments.split(", ").filter_map(|pair| pair.split_once('=')).collect();
        top.facts.retain(|fact| !asked.contains(&(&*fact.key, &*fact.text)));
    }
    (Source::Call { tool: text::one_line(tool), arguments }, records)
}

/// A user's text, whole: put end to end, the pieces give it back but for blank lines.
pub(super) fn quotation(text: &str) -> Record {
    let lines = text.split(['\n', '\r', '\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}']);
    let lines: Vec<_> = lines.map(str::trim_end).filter(|line| !line.is_empty()).collect();
    let mut pieces: Vec<String> = Vec::new();
    for sentence in sentences(&lines.join("\n")) {
        match pieces.last_mut() {
            Some(last) if last.len() < 24 => last.push_str(sentence),
            _ => pieces.push(sentence.into()),
        }
    }
    Record::of_sentences(pieces)
}

/// What the model said, a sentence at a time and without Markdown's decoration.
pub(super) fn speech(text: &str) -> Record {
    let plain = |sentence| {
        let sentence = text::one_line(sentence).replace("**", "");
        sentence.trim_start_matches(['-', '*', ' ']).to_owned()
    };
    Record::of_sentences(sentences(text).map(plain).filter(|sentence| sentence.len() > 3))
}

/// The lines of a tool's text that hold a value or an error, and those at its ends.
pub(super) fn output(text: &str) -> Record {
    let mut seen = HashSet::new();
    let lines =
        sentences(text).map(str::trim).filter(|line| !line.is_empty() && seen.insert(*line));
    let mut lines: Vec<String> = lines.map(text::one_line).collect();
    // A heading such as `ERROR:` says nothing without its next line.
    lines.dedup_by(|next, line| {
        let is_heading = line.ends_with(':') && line.len() < PIECE && is_error(line);
        is_heading.then(|| *line += &format!(" {next}")).is_some()
    });
    let ending = lines.len().saturating_sub(LAST_LINES);
    let telling = |(at, line): &(usize, String)| {
        *at == 0 || *at >= ending || is_error(line) || words(line).any(|word| weight(word) >= 0.2)
    };
    Record::of_sentences(lines.into_iter().enumerate().filter(telling).map(|(_, line)| line))
}

/// `text` split after lines and sentences, and between words where one runs on. Nothing is lost.
fn sentences(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (mut end, mut before) = (text.len(), ' ');
        for (at, c) in text.char_indices() {
            // A stop near the start belongs to a list's number or an abbreviation.
            let stop = matches!(before, '.' | '?' | '!') && at > 12;
            if matches!(c, '\n' | '。') || (c == ' ' && (stop || at >= PIECE)) || at >= 3 * PIECE {
                end = at + c.len_utf8();
                break;
            }
            before = c;
        }
        let sentence;
        (sentence, text) = text.split_at(end);
        (!sentence.is_empty()).then_some(sentence)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(record: Record) -> Vec<String> {
        record.facts.into_iter().map(|fact| fact.text).collect()
    }

    #[test]
    fn a_short_sentence_of_the_users_is_joined_to_the_next() {
        let pieces =
            |len: usize| texts(quotation(&format!("{}. Go on.", "a".repeat(len - 2)))).len();
        assert_eq!([15, 23, 24].map(pieces), [1, 1, 2]);
    }

    #[test]
    fn a_stop_near_the_start_ends_no_sentence() {
        let count = |len| sentences(&format!("{}. Go on.", "a".repeat(len))).count();
        assert_eq!([11, 12].map(count), [1, 2]);
    }

    #[test]
    fn the_model_is_not_quoted_for_a_scrap() {
        assert_eq!(texts(speech("- **Ok.**\n- Yes.")), ["Yes."]);
    }

    #[test]
    fn only_a_short_line_is_a_heading() {
        let lines =
            |len: usize| texts(output(&format!("ERROR {}:\nwhy", "a".repeat(len - 7)))).len();
        assert_eq!([PIECE - 1, PIECE].map(lines), [1, 2]);
    }

    #[test]
    fn the_status_of_one_thing_in_a_result_is_not_the_calls() {
        let outcome = |json| {
            let (source, records) = result(Some(("get", "{}")), json);
            Note { source, id: None, records }.outcome()
        };
        let thing = r#"{"ref":"QX4471","status":"cancelled"}"#;
        let listed = format!(r#"{{"trips":[{thing}]}}"#);
        assert_eq!([outcome(thing), outcome(&listed)], [Some((0, 1)), None]);
    }
}
