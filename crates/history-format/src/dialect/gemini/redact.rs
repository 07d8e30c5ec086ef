//! What stays of a Gemini message that is redacted.

use super::{CALL, PLACEHOLDER_SIGNATURE, RESPONSE, SIGNATURE, is_signed, spelled_as};
use crate::dialect::redacted::{UNTYPED_REDACTED_BLOCK, keep, keep_and_fill, redact_blocks};
use crate::item::{Block, Item, Kind};
use crate::json::Merged;

pub(super) fn message(item: &Item<'_>) -> Merged {
    let mut new = keep(&item.object, &["role"]);
    new.set("parts", &redact_blocks(item, UNTYPED_REDACTED_BLOCK, part));
    new
}

fn part(block: &Block<'_>) -> String {
    let (keys, filler) = match block.kind {
        Kind::Call(_) => (CALL, r#"{"args":{}}"#),
        Kind::Result { .. } => (RESPONSE, r#"{"response":{"output":"[redacted]"}}"#),
        _ => return UNTYPED_REDACTED_BLOCK.into(),
    };
    let (old, mut new) = (block.json.object(), Merged::default());
    let inner = keep_and_fill(&old.any(keys).object(), &["id", "name"], filler);
    new.set(keys[usize::from(old.has(keys[1]))], &inner.to_string());
    if keys == CALL && is_signed(block.json) {
        new.set(spelled_as(&old, SIGNATURE), PLACEHOLDER_SIGNATURE);
    }
    new.to_string()
}
