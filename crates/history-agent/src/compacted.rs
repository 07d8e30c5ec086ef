//! A history that has been compacted.

use history_core::Message;
use history_format::Document;
use history_policy::View;

use crate::{Report, setup::Setup};

/// The prompt that a history came to, and the report on it.
#[derive(Debug)]
pub struct Compacted {
    document: Document,
    messages: Vec<Message>,
    pub(crate) report: Report,
}

impl Compacted {
    pub(crate) fn new(
        setup: &Setup,
        mut document: Document,
        view: &View<Message>,
        report: Report,
    ) -> Self {
        let messages = prompt_in(&mut document, setup, view);
        Self { document, messages, report }
    }

    /// The prompt in the shape that the history came in: an array, lines or a request body, with a
    /// final newline. Counts that came with the messages stay in them, though providers refuse them.
    pub fn to_json(&self) -> String {
        self.document.write(self.messages.iter().map(|message| &message.json))
    }

    /// The prompt's messages.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// How it was made.
    pub fn report(&self) -> &Report {
        &self.report
    }
}

/// The messages to send, with `document` made ready to hold them.
pub(crate) fn prompt_in(
    document: &mut Document,
    setup: &Setup,
    view: &View<Message>,
) -> Vec<Message> {
    let (request, messages) = setup.prompt(view);
    if request != *document.request() {
        document.set_request(request);
    }
    messages
}
