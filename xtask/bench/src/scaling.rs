//! Each policy on ten times the messages.
//!
//! The messages come with counts, since counting them would hide a policy's own growth.

use std::{path::Path, process::Command, time::Duration};

use anyhow::Result;

use crate::conversation::{Conversation, Shape};
use crate::measure::{least, process};
use crate::table::{Amount, Table, Target};

/// Claude 5.1 binds its thinking to the prompt, so each compaction strips it.
const SHAPES: [(&str, Shape, &str); 3] = [
    ("turns", Shape::Turns, "gpt-5"),
    ("one tool loop", Shape::Loop, "gpt-5"),
    ("signed thinking", Shape::Thinking, "claude-opus-5-1"),
];

const POLICIES: [&str; 5] = [
    "",
    "--pin first-user,id:absent --start-on-user",
    "--pairs turns",
    "--clear-tool-results",
    "--summarize digest",
];

pub fn run(table: &mut Table, history: &Path) -> Result<()> {
    for (name, shape, model) in SHAPES {
        table.heading(&format!("50,000 messages / 5,000 messages: {name}"));
        let file = |len| Conversation { len, shape, counted: true }.file();
        let (long, short) = (file(50_000)?, file(5_000)?);
        for command in ["compact", "compact --stable", "replay"] {
            for policy in POLICIES {
                let line = format!("{command} {policy}");
                let time = |file: &Path| {
                    let mut history = Command::new(history);
                    history.args(line.split_whitespace()).args(["--model", model]).arg(file);
                    process(&mut history).map(|usage| usage.cpu)
                };
                // Ten short runs last as long as the long one, and so meet as much disturbance.
                let five = || (0..5).map(|_| time(short.path())).sum::<Result<Duration>>();
                let round = || {
                    let (before, long, after) = (five()?, time(long.path())?, five()?);
                    Ok([long, (before + after) / 10])
                };
                let rounds = if policy.contains("digest") { 1 } else { 4 };
                let times = least(rounds, round)?;
                table.row(&line, times.map(Amount::Time), Target::AtMost(12.0));
            }
        }
    }
    Ok(())
}
