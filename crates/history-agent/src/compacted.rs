//! A history that has been compacted.

use std::collections::HashMap;

use history_core::Message;
use history_format::{Document, Request};
use twox_hash::XxHash3_128;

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

    /// For each of the prompt's messages, the index of a given message that has the same bytes.
    /// A binding can so hand back its caller's own objects, and parse only those that are new.
    #[doc(hidden)]
    pub fn origins(&self) -> Vec<Option<usize>> {
        let hash = |json: &str| XxHash3_128::oneshot(json.as_bytes());
        let mut given = HashMap::<_, Vec<usize>>::with_capacity(self.document.len());
        for (index, json) in self.document.messages().enumerate() {
            given.entry(hash(json)).or_default().push(index);
        }
        // From the end, since of equal messages it is usually the newest that stay.
        let origin = |message: &Message| given.get_mut(&hash(&message.json))?.pop();
        let mut origins = Vec::from_iter(self.messages().iter().rev().map(origin));
        origins.reverse();
        origins
    }

    /// The body around the messages, with any cache marker that was placed in it.
    #[doc(hidden)]
    pub fn request(&self) -> &Request {
        &self.prompt.request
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
