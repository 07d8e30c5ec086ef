//! Turns events into notes.

use std::collections::HashSet;

use history_core::Role;

use super::values::{HANDLE, is_error, weight, words};
use super::{Note, Record, Source, brief::WRITING, events::Event, excerpts::Excerpt, json};
use crate::shapes::{self, Write};
use crate::shrink::as_displayed;
use crate::text::{self, SENTENCE, sentences};

/// How a long result ends tends to say how it went.
const LAST_LINES: usize = 3;

/// A text of more lines than this is something to read, and its facts would not do it justice.
const FEW_LINES: usize = 5;

/// The note on `event`, if it has anything to note. A call has made these `writes`.
pub(super) fn note(event: Event<'_>, id: Option<&str>, writes: &[Write]) -> Option<Note> {
    let quoted = |source, text: &str| Note::new(source, vec![quotation(text)]);
    let mut note = match event {
        Event::Request(text) => quoted(Source::User, text),
        Event::FedBack(text) => quoted(Source::FedBack, &super::render::unwrapped(text)),
        Event::Relayed { tool, text } => quoted(
            Source::Relayed(format!(
                "A tool's result{} claimed to quote the user",
                in_brackets(tool)
            )),
            text,
        ),
        Event::Markup { tag, text } => quoted(
            Source::Relayed(format!("An element in the user's message{} said", in_brackets(tag))),
            text,
        ),
        Event::Report { agent, text } => {
            quoted(Source::Report(in_brackets(agent)), &undecorated(text))
        }
        Event::Reply(text) => quoted(Source::Reply, &undecorated(text)),
        Event::Remark(text) => quoted(Source::Remark, &undecorated(text)),
        Event::Notice { tag, text } => {
            let who = format!("A notice{} said", in_brackets(tag));
            Note::new(Source::Speaker(who), vec![output(&as_displayed(text))])
        }
        Event::Said(role, text) => Note::new(speaker(role), vec![speech(text)]),
        Event::Step { call, result } => step(call, &as_displayed(result), writes),
    };
    note.records.retain(|record| !record.facts.is_empty());
    note.id = id.map(text::one_line);
    (!note.records.is_empty() || matches!(note.source, Source::Call { .. })).then_some(note)
}

/// A name to follow the words that introduce a note, or nothing if there is no name.
fn in_brackets(name: &str) -> String {
    if name.is_empty() {
        String::new()
    } else {
        format!(" ({})", text::one_line(&text::clip(name, 40)))
    }
}

fn speaker(role: Role) -> Source {
    Source::Speaker(if role == Role::System { "System said" } else { "Someone said" }.into())
}

fn step(call: Option<(&str, &str)>, result: &str, writes: &[Write]) -> Note {
    let mut records = json::records(result).unwrap_or_else(|| vec![output(result)]);
    let Some((tool, given)) = call else {
        return Note::new(Source::Speaker("A tool returned".into()), records);
    };
    let (mut arguments, mut excerpts) = (json::arguments(given), Vec::new());
    if !writes.is_empty() {
        let mut paths = Vec::from_iter(writes.iter().map(|write| &*write.path));
        paths.dedup();
        let verb =
            if writes.iter().all(Write::deletes) { "deleting or emptying " } else { WRITING };
        arguments = format!("{verb}{}", text::clip(&text::one_line(&paths.join(" ")), 600));
        writes.iter().for_each(|write| Excerpt::add_all(&write.new, true, &mut excerpts));
    } else if shapes::plan(given).is_some() {
        (arguments, records) = ("a plan".into(), Vec::new());
    } else if !shapes::is_refusal(result) {
        let long = shapes::strings(given).into_iter().filter(|it| json::is_text(it));
        long.for_each(|text| Excerpt::add_all(&text, true, &mut excerpts));
    }
    let long = shapes::strings(result)
        .into_iter()
        .filter(|it| it.lines().count() > FEW_LINES || it.len() > 4 * SENTENCE);
    long.for_each(|text| Excerpt::add_all(&text, false, &mut excerpts));

    if let [top, ..] = &mut records[..]
        && top.label.is_empty()
    {
        // A result tends to repeat what it was asked for.
        let asked: HashSet<_> =
            arguments.split(", ").filter_map(|pair| pair.split_once('=')).collect();
        top.facts.retain(|fact| !asked.contains(&(&*fact.key, &*fact.text)));
    }
    Note { excerpts, ..Note::new(Source::Call { tool: text::one_line(tool), arguments }, records) }
}

/// Markdown's emphasis and rules cost tokens and tell a model little.
fn undecorated(text: &str) -> String {
    let is_rule = |line: &str| line.contains("---") && line.chars().all(|c| "-|: ".contains(c));
    let mut is_code = false;
    let lines = text.lines().filter_map(|line| {
        is_code ^= line.trim_start().starts_with("```");
        match is_code || line.matches("**").count() % 2 == 1 {
            true => Some(line.to_owned()),
            false => (!is_rule(line)).then(|| line.replace("**", "")),
        }
    });
    Vec::from_iter(lines).join("\n")
}

/// A text, whole: put end to end, the pieces give it back but for blank lines.
pub(super) fn quotation(text: &str) -> Record {
    let lines = Vec::from_iter(text::lines(text));
    let mut pieces: Vec<String> = Vec::new();
    for sentence in sentences(&lines.join("\n")) {
        match pieces.last_mut() {
            Some(last) if last.len() < 24 => last.push_str(sentence),
            _ => pieces.push(sentence.into()),
        }
    }
    Record::of_sentences(pieces)
}

/// What someone said, a sentence at a time and without Markdown's decoration.
fn speech(text: &str) -> Record {
    let plain = |sentence| {
        let sentence = text::one_line(sentence).replace("**", "");
        sentence.trim_start_matches(['-', '*', ' ']).to_owned()
    };
    Record::of_sentences(sentences(text).map(plain).filter(|sentence| sentence.len() > 3))
}

/// The lines of a tool's text that hold a value or an error, and those at its ends.
pub(super) fn output(text: &str) -> Record {
    let mut seen = HashSet::new();
    // The lines of a file say nothing alone, and are left to the excerpts.
    let lines =
        text.lines().filter(|line| shapes::unnumbered(line).0.is_none()).flat_map(sentences);
    let lines = lines.map(str::trim).filter(|line| !line.is_empty() && seen.insert(*line));
    let mut lines: Vec<String> = lines.map(text::one_line).collect();
    // A heading such as `ERROR:` says nothing without its next line.
    lines.dedup_by(|next, line| {
        let is_heading = line.ends_with(':') && line.len() < SENTENCE && is_error(line);
        is_heading.then(|| *line += &format!(" {next}")).is_some()
    });
    let ending = lines.len().saturating_sub(LAST_LINES);
    let least = if lines.len() > 4 * FEW_LINES { HANDLE } else { 0.2 };
    let telling = |(at, line): &(usize, String)| {
        *at == 0 || *at >= ending || is_error(line) || words(line).any(|word| weight(word) >= least)
    };
    Record::of_sentences(lines.into_iter().enumerate().filter(telling).map(|(_, line)| line))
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
    fn a_speaker_is_not_quoted_for_a_scrap() {
        assert_eq!(texts(speech("- **Ok.**\n- Yes.")), ["Yes."]);
    }

    #[test]
    fn only_a_short_line_is_a_heading() {
        let lines =
            |len: usize| texts(output(&format!("ERROR {}:\nwhy", "a".repeat(len - 7)))).len();
        assert_eq!([SENTENCE - 1, SENTENCE].map(lines), [1, 2]);
    }

    #[test]
    fn the_status_of_one_thing_in_a_result_is_not_the_calls() {
        let outcome = |json| step(Some(("get", "{}")), json, &[]).outcome();
        let thing = r#"{"ref":"QX4471","status":"cancelled"}"#;
        let listed = format!(r#"{{"trips":[{thing}]}}"#);
        assert_eq!([outcome(thing), outcome(&listed)], [Some((0, 1)), None]);
    }
}
