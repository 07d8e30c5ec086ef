//! Known inputs and what must come of them.
#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests")]

mod billing;
mod converse;
mod converting;
mod counting;
mod editing;
mod files;
mod foreign;
mod models;
mod providers;
mod replies;
mod servers;
mod validity;

use history_core::Message;
use history_format::{Codec, Format};

/// Counts a token a word, so that sums can be done in the head.
fn codec(format: Format, model: &str) -> Codec {
    let words = |text: &str| text.split_whitespace().count() as u64;
    Codec::without_vocabulary(format, Some(model).filter(|it| !it.is_empty())).with_counter(words)
}

/// One message a line.
fn decode(codec: &Codec, lines: &str) -> Vec<Message> {
    lines.trim().lines().map(|line| codec.decode(line).unwrap()).collect()
}
