//! Writes notes as lines for a person or model to read, and reads them back.
//!
//! A note is one line. Only a user's words run over several, indented, so nothing that is quoted
//! can pass for a note of its own.

use super::{Fact, Note, Record, Source, extract};

const USER: &str = "- User said";
const CALL: &str = "- Called ";
const TOOLS: &str = "- Also called: ";
const HELD: &str = "- Here came the request that still stands outside this record";
const ARROW: &str = " → ";

pub(super) fn lines(notes: &[Note], tools: &[String]) -> String {
    // A request with nothing noted before it stands ahead of the summary anyway.
    let noted = notes.iter().skip_while(|note| matches!(note.source, Source::Held(_)));
    let mut lines: Vec<String> = noted.map(line).collect();
    let shown = |name: &String| {
        notes.iter().any(|note| matches!(&note.source, Source::Call { tool, .. } if tool == name))
    };
    let others: Vec<&str> = tools.iter().filter(|name| !shown(name)).map(String::as_str).collect();
    if !others.is_empty() {
        lines.push(format!("{TOOLS}{}", others.join(", ")));
    }
    lines.join("\n")
}

fn line(Note { source, id, records }: &Note) -> String {
    let id = id.as_ref().map(|id| format!(" [{id}]")).unwrap_or_default();
    let facts = || records.iter().flat_map(|record| &record.facts).map(|fact| &*fact.text);
    match source {
        Source::User => {
            format!("{USER}{id}: {}", facts().collect::<String>().trim_end().replace('\n', "\n  "))
        }
        Source::Held(start) => format!("{HELD} ({start}). Since then:"),
        Source::Speaker(who) => format!("- {who}{id}: {}", result(records)),
        Source::Call { tool, arguments } if records.is_empty() => {
            format!("{CALL}{tool}({arguments}){id}")
        }
        Source::Call { tool, arguments } => {
            format!("{CALL}{tool}({arguments}){id}{ARROW}{}", result(records))
        }
    }
}

/// Neighbours of one shape are written as a table, with their keys once.
fn result(records: &[Record]) -> String {
    let keys =
        |record: &Record| record.facts.iter().map(|fact| fact.key.clone()).collect::<Vec<_>>();
    let alike = |a: &Record, b: &Record| {
        a.label == b.label && keys(a) == keys(b) && a.facts.iter().all(|fact| !fact.key.is_empty())
    };
    let table = |rows: &[Record]| match rows {
        [Record { label, facts }] if label.is_empty() => fields(facts),
        [Record { label, facts }] => format!("{label}: {}", fields(facts)),
        _ => {
            let cells = |row: &Record| list(&row.facts);
            let (label, keys) = (&rows[0].label, keys(&rows[0]).join(", "));
            format!("{label} ({keys}): {}", join(rows.iter().map(cells), " | ")).trim_start().into()
        }
    };
    join(records.chunk_by(alike).map(table), "; ")
}

fn fields(facts: &[Fact]) -> String {
    let field = |same: &[Fact]| match (&*same[0].key, same.len()) {
        ("", _) => join(same.iter().map(|fact| fact.text.trim_end()), " | "),
        (key, 1) => format!("{key}={}", same[0].text),
        (key, _) => format!("{key}=[{}]", list(same)),
    };
    join(facts.chunk_by(|a, b| a.key == b.key).map(field), ", ")
}

/// Values without their keys. One with a comma of its own is quoted, or it would read as two.
fn list(facts: &[Fact]) -> String {
    let value = |Fact { text, .. }: &Fact| match text.contains(", ") {
        true => format!("\"{text}\""),
        false => text.clone(),
    };
    join(facts.iter().map(value), ", ")
}

fn join(items: impl Iterator<Item = impl Into<String>>, gap: &str) -> String {
    items.map(Into::into).collect::<Vec<String>>().join(gap)
}

/// The prose, notes and tools in a summary's text. Facts come back coarser, but whole.
pub(super) fn read_back(body: &str) -> (String, Vec<Note>, Vec<String>) {
    let (mut prose, mut notes, mut tools) = (Vec::new(), Vec::new(), Vec::new());
    let mut lines = body.lines().peekable();
    while let Some(line) = lines.next() {
        if let Some(names) = line.strip_prefix(TOOLS) {
            tools.extend(names.split(", ").map(String::from));
        } else if let Some((id, said)) =
            line.strip_prefix(USER).and_then(|rest| rest.split_once(": "))
        {
            let more = std::iter::from_fn(|| lines.next_if(|line| line.starts_with("  ")));
            let said = join([said].into_iter().chain(more.map(|line| &line[2..])), "\n");
            notes.push(Note {
                source: Source::User,
                id: cited(id).1,
                records: vec![extract::quotation(&said)],
            });
        } else if let Some(note) = read_note(line) {
            notes.push(note);
        } else if !line.starts_with(HELD) {
            prose.push(line);
        }
    }
    (prose.join("\n"), notes, tools)
}

fn read_note(line: &str) -> Option<Note> {
    let (source, id, rest) = match line.strip_prefix(CALL) {
        Some(call) => {
            let (call, rest) = call.split_once(ARROW).unwrap_or((call, ""));
            let (call, id) = cited(call);
            let (tool, arguments) = call.strip_suffix(')')?.split_once('(')?;
            (Source::Call { tool: tool.into(), arguments: arguments.into() }, id, rest)
        }
        None => {
            let (who, rest) = line.strip_prefix("- ")?.split_once(": ")?;
            let (who, id) = cited(who);
            (who.ends_with(" said") || who.ends_with(" returned")).then_some(())?;
            (Source::Speaker(who.into()), id, rest)
        }
    };
    // A table's rows stay with its keys; sentences can go one by one.
    let record = |part: &str| match part.contains("): ") {
        true => Record::of_sentences([part.into()]),
        false => Record::of_sentences(part.split(" | ").map(String::from)),
    };
    Some(Note {
        source,
        id,
        records: rest.split("; ").filter(|part| !part.is_empty()).map(record).collect(),
    })
}

/// Splits a final ` [id]` off.
fn cited(text: &str) -> (&str, Option<String>) {
    let split = text.strip_suffix(']').and_then(|text| text.rsplit_once(" ["));
    split.map_or((text, None), |(text, id)| (text, Some(id.into())))
}
