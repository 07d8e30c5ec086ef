//! Erases a message's content. Each format builds a new message from a short list of what may stay,
//! so a field that we do not know can never survive.

use std::borrow::Cow;

use history_core::Role;

use crate::item::{Block, Item, Kind};
use crate::json::{Json, Merged, Object, array, quote};
use crate::{Error, Format};

/// The JSON string that stands where text stood.
pub(crate) const REDACTED: &str = "\"[redacted]\"";

/// The text block of Chat and Anthropic that says so.
pub(crate) const REDACTED_BLOCK: &str = r#"{"type":"text","text":"[redacted]"}"#;

/// The same in Gemini and Converse.
pub(crate) const UNTYPED_REDACTED_BLOCK: &str = r#"{"text":"[redacted]"}"#;

impl Format {
    /// The message with all its content erased: text, arguments, results, reasoning, signatures,
    /// media, citations, people's names, given counts, and any field or block that is not known.
    ///
    /// Its role, its `id`, and the ids and tool names of its calls and results stay, so the history
    /// around it stays valid. The exceptions are two Responses items that mean nothing without their
    /// encrypted content, which [`repair`](crate::repair) leaves out: a compaction, and reasoning in
    /// a request with `"store": false`. Redacting again changes nothing.
    ///
    /// ```
    /// use history_format::Format;
    ///
    /// let result = r#"{"role":"tool","tool_call_id":"c1","content":"PIN 4711","tokens":9}"#;
    /// let redacted = Format::Chat.redact(result)?;
    /// assert_eq!(redacted, r#"{"role":"tool","tool_call_id":"c1","content":"[redacted]"}"#);
    /// # Ok::<(), history_format::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If it is not a message of this format.
    pub fn redact(self, message_json: &str) -> Result<String, Error> {
        let item = self.read(message_json)?;
        let mut message = self.dialect().redact(&item);
        if let Some(id) = keep(&item.object, &["id"]).get("id").some() {
            message.set("id", id.0);
        }
        let is_claimed = |message: &Merged| self.claims(&Json(&message.to_string()).object());
        if self.claims(&item.object) && !is_claimed(&message) {
            self.dialect().mark_redacted(&mut message);
        }
        Ok(message.to_string())
    }
}

/// The list of `item`'s blocks as `redact` leaves them, where one `text` stands for each run of
/// them that nothing stays of.
pub(crate) fn redact_blocks(
    item: &Item<'_>,
    text: &str,
    redact: fn(&Block<'_>) -> String,
) -> String {
    // Thinking cannot stay without its signature, and it was not said, so no text stands for it.
    let is_thinking =
        |it: &Block<'_>| item.role == Role::Assistant && matches!(it.kind, Kind::Reasoning(_));
    let mut blocks = Vec::from_iter(item.blocks.iter().filter(|it| !is_thinking(it)).map(redact));
    blocks.dedup_by(|next, last| next == last && next == text);
    if blocks.is_empty() { array([text]) } else { array(blocks) }
}

/// Those of `keys` that `object` has. Each names an id or a flag, so a list or object is not kept.
pub(crate) fn keep(object: &Object<'_>, keys: &[&str]) -> Merged {
    let mut kept = Merged::default();
    for (key, value) in keys.iter().map(|key| (key, object.get(key))) {
        if value.is_object() || value.is_array() {
            kept.set(key, REDACTED);
        } else if !value.is_null() {
            kept.set(key, value.0);
        }
    }
    kept
}

/// The same with the fields of `filler`, a JSON object, in place of the content.
pub(crate) fn keep_and_fill(object: &Object<'_>, keys: &[&str], filler: &str) -> Merged {
    let mut kept = keep(object, keys);
    Json(filler).object().fields().for_each(|(key, value)| kept.set(&key, value.0));
    kept
}

/// Content that names its format. Chat and Anthropic write text alike, so a message whose image or
/// signature was all that told them apart needs it.
pub(crate) fn marked_content(format: &str) -> String {
    format!(r#"[{REDACTED_BLOCK},{{"type":"text","text":{}}}]"#, quote(&mark(format)))
}

/// Whether `message`, whose blocks have these types, has the [`marked_content`] of `format`.
pub(crate) fn is_marked(format: &str, message: &Object<'_>, kinds: &[Cow<'_, str>]) -> bool {
    kinds == ["text", "text"]
        && message
            .get("content")
            .items()
            .last()
            .is_some_and(|it| it.get("text").text() == mark(format))
}

fn mark(format: &str) -> String {
    format!("[redacted {format} content]")
}
