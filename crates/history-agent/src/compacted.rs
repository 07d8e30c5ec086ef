//! A history that has been compacted.

use history_core::Message;
use history_format::{Document, Request};

use crate::{Report, pipeline::Prompt};

/// The prompt that a history came to, and the report on it.
#[derive(Debug)]
pub struct Compacted {
    document: Document,
    pub(crate) prompt: Prompt,
    /// The hash of the history, if a session made this. It tells that session's prompts from others.
    pub(crate) history: Option<u128>,
    has_same_request: bool,
}

impl Compacted {
    pub(crate) fn new(mut document: Document, prompt: Prompt) -> Self {
        let has_same_request = prompt.request == *document.request();
        put_in_request(&mut document, &prompt.request);
        Self { document, prompt, history: None, has_same_request }
    }

    /// The prompt in the shape that the history came in: an array, lines or a request body, with a
    /// final newline. Counts that came with the messages stay in them, though providers refuse them.
    pub fn to_json(&self) -> String {
        self.document.write(self.messages().iter().map(|message| &message.json))
    }

    /// The prompt's messages.
    pub fn messages(&self) -> &[Message] {
        &self.prompt.messages
    }

    /// Whether the prompt is just what was given, so that those bytes can be sent as they are.
    pub fn is_unchanged(&self) -> bool {
        let messages = self.messages().iter().map(|message| &*message.json);
        self.has_same_request && self.document.messages().eq(messages)
    }

    /// How it was made.
    pub fn report(&self) -> &Report {
        &self.prompt.report
    }
}

/// A request changes only when it gains a cache marker. Otherwise the document keeps its shape,
/// which may be a bare list.
pub(crate) fn put_in_request(document: &mut Document, request: &Request) {
    if request != document.request() {
        document.set_request(request.clone());
    }
}
