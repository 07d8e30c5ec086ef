//! What stays of a Converse message that is redacted.

use super::blocks::{CALL, RESULT};
use crate::dialect::redacted::{UNTYPED_REDACTED_BLOCK, keep, keep_and_fill, redact_blocks};
use crate::item::{Block, Item, Kind};
use crate::json::Merged;

pub(super) fn message(item: &Item<'_>) -> Merged {
    let mut new = keep(&item.object, &["role"]);
    new.set("content", &redact_blocks(item, UNTYPED_REDACTED_BLOCK, block));
    new
}

fn block(block: &Block<'_>) -> String {
    let (key, filler) = match block.kind {
        Kind::Call(_) | Kind::ServerCall(_) => (CALL, r#"{"input":{}}"#),
        Kind::Result { .. } | Kind::ServerResult(_) => {
            (RESULT, r#"{"content":[{"text":"[redacted]"}]}"#)
        }
        _ => return UNTYPED_REDACTED_BLOCK.into(),
    };
    let kept = ["toolUseId", if key == CALL { "name" } else { "status" }, "type"];
    format!(r#"{{"{key}":{}}}"#, keep_and_fill(&block.json.get(key).object(), &kept, filler))
}
