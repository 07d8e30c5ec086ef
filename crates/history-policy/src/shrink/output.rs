//! Tells a tool's output from the user's words, where an agent sends both as the user's.

use history_core::{Edit, MessageLike, Part, Role};

use crate::{Entry, Reducer, is_summary, shapes};

/// How many of the newest messages are searched for a real tool call.
const REACH: usize = 40;

/// As a user's message enters, takes it as a tool's result if that is what it is. It is then not
/// the latest request, stays with the reply that it answers, and may be shortened or cleared.
///
/// Agents that act in plain text, such as mini-swe-agent, Cline and smolagents, send output that way.
///
/// ```
/// use history_core::Message;
/// use history_policy::{Policy, RecognizeOutput};
///
/// let output = RecognizeOutput::starting_with(["Observation:"]);
/// let policy = Policy::<Message>::standard().with_reducer(output);
/// ```
#[derive(Clone, Debug)]
pub struct RecognizeOutput {
    /// Without any, it goes by shape.
    starts: Option<Vec<String>>,
}

impl RecognizeOutput {
    /// Output is a message that starts with one of `starts`, after any white space.
    pub fn starting_with(starts: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { starts: Some(starts.into_iter().map(Into::into).collect()) }
    }

    /// Output is a message that follows a reply which ends in a code block or an element, and that
    /// opens as a program would write it: with a tag or a label that calls it output.
    pub fn by_shape() -> Self {
        Self { starts: None }
    }
}

impl<M: MessageLike + Send + Sync> Reducer<M> for RecognizeOutput {
    fn name(&self) -> String {
        let starts = self.starts.iter().flatten().map(|start| format!(":{start}"));
        format!("recognize-output{}", String::from_iter(starts))
    }

    fn on_entry(&self, entry: &mut Entry<'_, M>) {
        let message = entry.message();
        let Some(text) =
            first_text(message).filter(|_| message.role() == Role::User && !is_summary(message))
        else {
            return;
        };
        let is_output = match &self.starts {
            Some(starts) => starts.iter().any(|start| text.starts_with(&**start)),
            None => has_shape_of_output(text, &Vec::from_iter(entry.earlier().take(REACH))),
        };
        if is_output {
            entry.edit(Edit::AsToolOutput, "tool output");
        }
    }
}

/// `earlier` is newest first.
fn has_shape_of_output<M: MessageLike>(text: &str, earlier: &[&M]) -> bool {
    // An agent that can call tools has no need of this, so its user's words are safe from it.
    let calls = |it: &&M| it.parts().any(|part| matches!(part, Part::Call { .. }));
    acts(earlier) && !earlier.iter().any(calls) && shapes::opens_like_output(text)
}

/// Whether the reply that `earlier` starts with does something, in any of its messages.
fn acts<M: MessageLike>(earlier: &[&M]) -> bool {
    let reply = earlier.iter().take_while(|message| message.role() == Role::Assistant);
    let mut parts = reply.flat_map(|message| message.parts());
    parts.any(|part| matches!(part, Part::Text(text) if shapes::split_action(text).is_some()))
}

fn first_text(message: &impl MessageLike) -> Option<&str> {
    message.parts().find_map(|part| match part {
        Part::Text(text) | Part::Result { text, .. } => Some(text.trim_start()),
        _ => None,
    })
}
