//! Finds the calls that a conversation is waiting on.

use history_core::{Message, Part};

/// A tool call that [awaits its result](crate::Error::AwaitingResults).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Call {
    /// What its result refers to it by. Where Gemini gives none, it is the name.
    pub id: String,
    /// The tool.
    pub name: String,
    /// The arguments, usually JSON.
    pub arguments: String,
}

/// The calls in `messages` that no later result answers.
pub(super) fn unanswered(messages: impl IntoIterator<Item = Message>) -> Vec<Call> {
    let mut calls: Vec<Call> = Vec::new();
    for part in messages.into_iter().flat_map(|message| message.parts) {
        match part {
            Part::Call { id, name, arguments, .. } => calls.push(Call { id, name, arguments }),
            Part::Result { id, .. } => {
                let by_name = || calls.iter().position(|call| call.name == id);
                if let Some(at) = calls.iter().position(|call| call.id == id).or_else(by_name) {
                    calls.remove(at);
                }
            }
            _ => {}
        }
    }
    calls
}
