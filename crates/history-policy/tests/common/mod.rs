//! Messages in shorthand, and an editor that counts a token for every four bytes.
#![allow(dead_code, clippy::unwrap_used)]

use std::task::{Context, Poll, Waker};

use history_core::{Edit, Editor, Message, Part, Role};

pub struct Bytes;

impl Editor<Message> for Bytes {
    fn count(&self, text: &str) -> u64 {
        text.len().div_ceil(4) as u64
    }

    fn user_message(&self, text: &str) -> Message {
        say(Role::User, text)
    }

    fn apply(&self, message: &Message, edit: &Edit) -> Option<Message> {
        let mut parts = message.parts.clone();
        match edit {
            Edit::ReplaceResult { index, text: new } => {
                let mut results = parts.iter_mut().filter(|p| matches!(p, Part::Result { .. }));
                if let Some(Part::Result { text, .. }) = results.nth(*index) {
                    text.clone_from(new);
                }
                parts.retain(|part| *part != Part::Media);
            }
            _ => parts.retain(|part| *part != Part::Reasoning),
        }
        let mut edited = Some(counted(message.role, parts)).filter(|m| !m.parts.is_empty())?;
        edited.id.clone_from(&message.id);
        Some(edited)
    }
}

pub fn counted(role: Role, parts: Vec<Part>) -> Message {
    let size = |part: &Part| match part {
        Part::Text(text) | Part::Result { text, .. } => Bytes.count(text),
        Part::Call { name, arguments, .. } => Bytes.count(name) + Bytes.count(arguments),
        _ => 10,
    };
    let mut message = Message::new(role, 3 + parts.iter().map(size).sum::<u64>());
    message.parts = parts;
    message
}

pub fn say(role: Role, text: &str) -> Message {
    counted(role, vec![Part::Text(text.into())])
}

pub fn call_part(id: &str, name: &str, arguments: &str) -> Part {
    Part::call(id, name, arguments)
}

pub fn result(id: &str, text: &str) -> Message {
    counted(Role::Tool, vec![Part::result(id, text)])
}

/// A call and its result.
pub fn step(name: &str, arguments: &str, text: &str) -> [Message; 2] {
    [counted(Role::Assistant, vec![call_part("c", name, arguments)]), result("c", text)]
}

/// `S U A(a,b) T(a) T(b)=9 R A`: one token each unless `=` says otherwise. The word is the id.
pub fn shorthand(history: &str) -> Vec<Message> {
    let message = |word: &str| {
        let (name, tokens) =
            word.split_once('=').map_or((word, 1), |(n, t)| (n, t.parse().unwrap()));
        let ids = name.split_once('(').map(|(_, ids)| ids.trim_end_matches(')'));
        let mut message = match (&name[..1], ids) {
            ("S", _) => say(Role::System, name),
            ("U", _) => say(Role::User, name),
            ("R", _) => counted(Role::Assistant, vec![Part::Reasoning]),
            ("C", _) => counted(Role::Assistant, vec![Part::Compaction]),
            ("T", Some(id)) => result(id, ""),
            (_, None) => say(Role::Assistant, name),
            (_, Some(ids)) => counted(
                Role::Assistant,
                ids.split(',').map(|id| call_part(id, "f", "{}")).collect(),
            ),
        };
        message.tokens = tokens;
        message.with_id(name)
    };
    history.split_whitespace().map(message).collect()
}

/// Shows too that the driver needs no runtime.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = std::pin::pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(done) => return done,
            Poll::Pending => std::thread::yield_now(),
        }
    }
}
