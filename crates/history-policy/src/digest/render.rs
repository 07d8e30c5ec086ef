//! Writes notes as entries for a person or model to read.
//!
//! An entry starts its line with a dash, and nothing that it quotes does. So no user's or tool's
//! text can pass for an entry of its own.

use super::{Fact, Note, Record, Source, brief::Brief, excerpts::Excerpt};
use crate::text;

const FED_BACK: &str = "- User sent this, as a record of earlier messages";
const HELD: &str = "- Here came the request that still stands outside this record";

pub(super) fn lines(notes: &[Note], tools: &[String]) -> Vec<String> {
    // A request with nothing noted before it stands ahead of the summary anyway.
    let noted = notes.iter().skip_while(|note| matches!(note.source, Source::Held(_)));
    let mut brief = Brief::default();
    let mut lines: Vec<String> = noted.map(|note| entry(note, &mut brief)).collect();
    let shown = |name: &String| {
        notes.iter().any(|note| matches!(&note.source, Source::Call { tool, .. } if tool == name))
    };
    let others: Vec<&str> = tools.iter().filter(|name| !shown(name)).map(String::as_str).collect();
    if !others.is_empty() {
        lines.push(format!("- Also called: {}", others.join(", ")));
    }
    lines
}

/// A summary that was fed back, without the heading under which it quotes a still earlier one.
/// Otherwise each round would add a heading and an indentation.
pub(super) fn unwrapped(summary: &str) -> String {
    let mut is_quoted = false;
    let lines = summary.lines().filter(|line| !line.starts_with(HELD)).filter_map(|line| {
        if line.starts_with("- ") {
            is_quoted = line.starts_with(FED_BACK);
            return (!is_quoted).then_some(line);
        }
        Some(line.strip_prefix("  ").filter(|_| is_quoted).unwrap_or(line))
    });
    join(lines, "\n")
}

fn entry<'a>(note: &'a Note, brief: &mut Brief<'a>) -> String {
    let Note { source, id, times, records, excerpts } = note;
    let id = id.as_ref().map(|id| format!(" [{id}]")).unwrap_or_default();
    let words = || text::indented(&String::from_iter(note.facts().map(|fact| &*fact.text)));
    match source {
        Source::User => format!("- User said{id}: {}", words()),
        Source::FedBack => format!("{FED_BACK}{id}:\n  {}", words()),
        Source::Reply | Source::Remark => format!("- Assistant said{id}: {}", words()),
        Source::Relayed(how) => format!("- {how}{id}: {}", words()),
        Source::Report(agent) => format!("- Another agent{agent} reported{id}: {}", words()),
        Source::Held(start) => format!("{HELD} ({start}). Since then:"),
        Source::Speaker(who) => format!("- {who}{id}: {}", result(records)),
        Source::Call { tool, arguments } => {
            let arguments = brief.arguments(tool, arguments);
            let times = if *times > 1 { format!(" {times} times") } else { String::new() };
            let arrow = if records.is_empty() { "" } else { " → " };
            let blocks = String::from_iter(excerpts.chunk_by(|a, b| a.sent == b.sent).map(block));
            format!("- Called {tool}({arguments}){id}{times}{arrow}{}{blocks}", result(records))
        }
    }
}

/// Code keeps its indentation, since an edit has to quote it exactly. So it is fenced instead.
fn block(excerpts: &[Excerpt]) -> String {
    let (mut text, mut next) = (String::new(), None);
    for excerpt in excerpts {
        match excerpt.line {
            _ if next == Some(excerpt.place) => {}
            Some(line) => text += &format!("[… line {line}:]\n"),
            None if next.is_some() => text += "[…]\n",
            None => {}
        }
        for line in excerpt.text.split_terminator(text::BREAKS) {
            text.extend([if line.starts_with('-') { " " } else { "" }, line, "\n"]);
        }
        next = Some(excerpt.end());
    }
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let (fence, what) =
        ("`".repeat(longest.max(2) + 1), if excerpts[0].sent { "call" } else { "result" });
    format!("\n  Part of the {what}:\n{fence}\n{}\n{fence}", text.trim_matches('\n'))
}

/// Neighbours of one shape are written as a table, with their keys once.
fn result(records: &[Record]) -> String {
    let keys =
        |record: &Record| record.facts.iter().map(|fact| fact.key.clone()).collect::<Vec<_>>();
    let alike = |a: &Record, b: &Record| {
        a.label == b.label && keys(a) == keys(b) && a.facts.iter().all(|fact| !fact.key.is_empty())
    };
    let table = |rows: &[Record]| match rows {
        [Record { label, facts, .. }] if label.is_empty() => fields(facts),
        [Record { label, facts, .. }] => format!("{label}: {}", fields(facts)),
        _ => {
            let cells = |row: &Record| list(&row.facts);
            let (label, keys) = (&rows[0].label, keys(&rows[0]).join(", "));
            format!("{label} ({keys}): {}", join(rows.iter().map(cells), " | ")).trim_start().into()
        }
    };
    let counted = |rows: &[Record]| match rows.iter().map(|row| row.more).sum() {
        0_usize => table(rows),
        more => format!("{} (+{more} more)", table(rows)),
    };
    join(records.chunk_by(alike).map(counted), "; ")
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
