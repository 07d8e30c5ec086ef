//! What stays of a Gemini message that is redacted.

use history_core::Role;

use super::{CALL, PLACEHOLDER_SIGNATURE, RESPONSE, SIGNATURE, is_signed, spelled_as};
use crate::item::{Block, Item, Kind};
use crate::json::{Merged, array};
use crate::redact::{keep, keep_and_fill};

const TEXT: &str = r#"{"text":"[redacted]"}"#;

pub(super) fn message(item: &Item<'_>) -> Merged {
    let is_thought =
        |it: &Block<'_>| item.role == Role::Assistant && matches!(it.kind, Kind::Reasoning(_));
    let mut parts = Vec::from_iter(item.blocks.iter().filter(|it| !is_thought(it)).map(part));
    parts.dedup_by(|next, last| next == last && next == TEXT);
    let mut new = keep(&item.object, &["role"]);
    new.set("parts", &if parts.is_empty() { array([TEXT]) } else { array(parts) });
    new
}

fn part(block: &Block<'_>) -> String {
    let (keys, filler) = match block.kind {
        Kind::Call(_) => (CALL, r#"{"args":{}}"#),
        Kind::Result { .. } => (RESPONSE, r#"{"response":{"output":"[redacted]"}}"#),
        _ => return TEXT.into(),
    };
    let (old, mut new) = (block.json.object(), Merged::default());
    let inner = keep_and_fill(&old.any(keys).object(), &["id", "name"], filler);
    new.set(keys[usize::from(old.has(keys[1]))], &inner.to_string());
    if keys == CALL && is_signed(block.json) {
        new.set(spelled_as(&old, SIGNATURE), PLACEHOLDER_SIGNATURE);
    }
    new.to_string()
}
