//! What is said to the person, in a form that is safe to show.

use std::fmt::{Display, Write as _};
use std::io::{IsTerminal, Write, stderr};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use history_source::Progress;

const ERASE_LINE: &str = "\r\x1b[K";

static SHOWS_PROGRESS: AtomicBool = AtomicBool::new(false);

/// One line, in place of any progress.
pub fn say(line: impl Display) {
    erase_progress();
    // With standard error closed there is nobody to tell.
    let _ = writeln!(stderr(), "{}", printable(line));
}

/// Shows how far a load has come, once it has taken a while and if a person is watching.
pub fn progress() -> impl Fn(Progress) + Send + Sync {
    let start = Instant::now();
    move |Progress { pages, messages, wait, .. }| {
        let waited = start.elapsed().saturating_add(wait.unwrap_or_default());
        if waited > Duration::from_millis(500) {
            let (pages, messages) = (plural(pages, "page"), plural(messages, "message"));
            let wait = wait.map(|wait| format!("; trying again in {:.1} s", wait.as_secs_f64()));
            let wait = wait.unwrap_or_default();
            show_progress(format_args!("reading: {pages}, {messages}{wait}"));
        }
    }
}

/// A line that stays until the next, if a person is watching. It must be too short to wrap.
pub fn show_progress(line: impl Display) {
    if stderr().is_terminal() {
        SHOWS_PROGRESS.store(true, Relaxed);
        let _ = write!(stderr(), "{ERASE_LINE}{}\r", printable(line));
    }
}

/// Clears the line for whatever is written next.
pub fn erase_progress() {
    if SHOWS_PROGRESS.swap(false, Relaxed) {
        let _ = write!(stderr(), "{ERASE_LINE}");
    }
}

/// `text` with whatever would steer a terminal, or turn the line round, spelled out.
pub fn printable(text: impl Display) -> String {
    let spell = |c: char| if steers(c) { c.escape_default().to_string() } else { c.into() };
    text.to_string().chars().map(spell).collect()
}

/// The same JSON, with escapes for what a string may hold raw but would steer a terminal.
pub fn inert(json: &str) -> String {
    json.chars().fold(String::with_capacity(json.len()), |mut inert, letter| {
        let _ = match letter >= '\x7f' && steers(letter) {
            true => write!(inert, "\\u{:04x}", u32::from(letter)),
            false => inert.write_char(letter),
        };
        inert
    })
}

fn steers(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `12,345`
pub fn number(n: impl Display) -> String {
    let digits = n.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// `1 page`, `2 pages`
pub fn plural(n: impl Display, noun: &str) -> String {
    let n = number(n);
    format!("{n} {noun}{}", if n == "1" { "" } else { "s" })
}
