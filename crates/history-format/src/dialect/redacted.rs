//! The pieces from which each dialect builds a redacted message.

use std::borrow::Cow;

use history_core::Role;

use crate::item::{Block, Item, Kind};
use crate::json::{Json, Merged, Object, array, quote};

/// The JSON string that stands where text stood.
pub(crate) const REDACTED: &str = "\"[redacted]\"";

/// The text block of Chat and Anthropic that says so.
pub(crate) const REDACTED_BLOCK: &str = r#"{"type":"text","text":"[redacted]"}"#;

/// The same in Gemini and Converse.
pub(crate) const UNTYPED_REDACTED_BLOCK: &str = r#"{"text":"[redacted]"}"#;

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
