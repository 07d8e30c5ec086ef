//! Splits server-sent events, wherever their bytes were divided.
//!
//! This goes beyond the standard in three ways that real responses need, which is why no crate does
//! it for us: the last event may lack its blank line, Gemini breaks off with a bare JSON error, and
//! llama.cpp has sent errors in a field called `error`.

use std::mem::take;

use crate::Error;

/// One event, or one element of a JSON array of chunks.
#[derive(Debug, Default)]
pub(super) struct Event {
    pub name: Vec<u8>,
    pub data: Vec<u8>,
    /// The line of the response on which the data starts, from 1. A binary frame counts as one.
    pub line: usize,
}

/// A complete piece of a response.
pub(super) enum Frame {
    Event(Event),
    /// A JSON object that is the whole response.
    Body(Vec<u8>),
    /// Bytes past which the response cannot be followed.
    Broken(Error),
}

#[derive(Debug, Default)]
pub(super) struct Events {
    line: Vec<u8>,
    lines_read: usize,
    follows_cr: bool,
    event: Event,
    /// Whether the event is bare JSON, all of whose lines are data.
    is_bare: bool,
    /// Whether each line is an event, so that none waits for a blank line.
    is_lines: bool,
}

impl Events {
    /// For JSON Lines.
    pub fn one_a_line() -> Self {
        Self { is_lines: true, ..Self::default() }
    }

    /// The events that `bytes` complete.
    pub fn push(&mut self, bytes: &[u8]) -> Vec<Event> {
        let mut events = Vec::new();
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            let follows_cr = std::mem::replace(&mut self.follows_cr, piece.ends_with(b"\r"));
            match piece {
                b"\n" if follows_cr => {}
                [text @ .., b'\r' | b'\n'] => {
                    self.line.extend(text);
                    events.extend(self.end_line());
                }
                text => self.line.extend(text),
            }
        }
        events
    }

    /// The event that the stream ended in, which may be cut off.
    pub fn finish(mut self) -> Option<Event> {
        self.end_line().or_else(|| self.end_line())
    }

    fn end_line(&mut self) -> Option<Event> {
        let line = take(&mut self.line);
        // A stream that was pasted into a file may be indented, and so may its blank lines.
        let line = line.trim_ascii_start();
        self.lines_read += 1;
        if line.is_empty() {
            self.is_bare = false;
            return Some(take(&mut self.event)).filter(|it| !it.data.trim_ascii().is_empty());
        }
        if self.is_lines {
            self.add_data(line);
            return Some(take(&mut self.event));
        }
        self.is_bare |= line.starts_with(b"{") && self.event.data.is_empty();
        if self.is_bare {
            self.add_data(line);
        } else if let Some(data) = line.strip_prefix(b"data:") {
            self.add_data(data);
        } else if let Some(name) = line.strip_prefix(b"event:") {
            self.event.name = name.trim_ascii().into();
        } else if let Some(data) = line.strip_prefix(b"error:") {
            self.event.name = b"error".into();
            self.add_data(data);
        }
        None
    }

    fn add_data(&mut self, data: &[u8]) {
        if self.event.data.is_empty() {
            self.event.line = self.lines_read;
        }
        self.event.data.extend(data);
        self.event.data.push(b'\n');
    }
}
