//! Joins system messages, for chat templates that take only one.

use history_core::Message;

use crate::json::{Json, Object, array, quote};
use crate::request::is_system;
use crate::{Codec, Format, Request};

impl Codec {
    /// Whether the server takes a single system message, at the start of the messages.
    #[doc(hidden)]
    pub fn takes_one_system_message(&self, request: &Request) -> bool {
        self.format() == Format::Chat && self.model_for(request).facts.rules.refuses_late_system
    }

    /// `first` with the content of `second` after its own. Both are in the Chat format. It is
    /// `None` if `first` is not sent as a system message.
    #[doc(hidden)]
    pub fn join_system_messages(&self, first: &Message, second: &Message) -> Option<Message> {
        if !is_system(Json(&first.json)) {
            return None;
        }
        let parts = [self.content_parts(first), self.content_parts(second)].concat();
        let objects = Vec::from_iter(parts.iter().map(|part| Json(part).object()));
        let is_bare_text =
            |part: &Object<'_>| part.fields().all(|(key, _)| key == "type" || key == "text");
        // Some templates read only the first part of a list. So a list is sent only where a string
        // would lose something, such as a cache marker.
        let content = if objects.iter().all(is_bare_text) {
            quote(&Vec::from_iter(objects.iter().map(|part| part.get("text").text())).join("\n\n"))
        } else {
            array(&parts)
        };
        Some(self.revise(first, &Json(&first.json).object().with("content", &content)))
    }

    fn content_parts(&self, message: &Message) -> Vec<String> {
        let content = Json(&message.json).object().any(&["content", "text"]);
        if content.is_string() {
            return vec![self.format().dialect().text_part(&content.text())];
        }
        content.items().into_iter().map(|part| part.0.into()).collect()
    }
}
