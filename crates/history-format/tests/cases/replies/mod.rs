//! Replies out of streams and whole responses, and their redaction.

mod anthropic;
mod assembled;
mod chat;
mod converse;
mod errors;
mod gemini;
mod redaction;
mod responses;
mod saved;

use history_format::{Accumulator, Format, Reply, ReplyError, Usage};
use serde_json::Value;

/// One of the files in `tests/streams`, whose name starts with its format.
fn stream(name: &str) -> (Format, String) {
    let path = format!("{}/tests/streams/{name}.sse", env!("CARGO_MANIFEST_DIR"));
    (name.split('-').next().unwrap().parse().unwrap(), std::fs::read_to_string(path).unwrap())
}

/// The reply in one of those files, and the text that was shown.
fn reply_in(name: &str) -> (Reply, String) {
    let (format, body) = stream(name);
    let (reply, shown) = read(format, body);
    (reply.unwrap(), shown)
}

/// Pushes a byte at a time, and checks that pushing all at once gives the same.
fn read(format: Format, body: impl AsRef<[u8]>) -> (Result<Reply, ReplyError>, String) {
    let mut accumulator = Accumulator::new(format);
    let shown = body.as_ref().chunks(1).map(|byte| accumulator.push(byte)).collect();
    let reply = accumulator.finish();
    assert_eq!(reply, Reply::parse(format, body));
    (reply, shown)
}

/// A stream with an event for each line.
fn events(lines: &str) -> String {
    lines.trim().lines().map(|line| format!("data: {}\n\n", line.trim())).collect()
}

fn messages(reply: &Reply) -> Value {
    reply.messages.iter().map(|json| json.parse::<Value>().unwrap()).collect()
}

fn usage(prompt: u64, cached: u64, written: u64, output: u64) -> Option<Usage> {
    Some(Usage::new(prompt, cached).with_cache_write_tokens(written).with_output_tokens(output))
}
