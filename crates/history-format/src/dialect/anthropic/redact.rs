//! What stays of an Anthropic message that is redacted.

use history_core::Role;

use crate::item::{Block, Item, Kind};
use crate::json::{Merged, array, quote};
use crate::redact::{REDACTED, REDACTED_BLOCK, keep, keep_and_fill};

pub(super) fn message(item: &Item<'_>) -> Merged {
    let mut new = keep(&item.object, &["role"]);
    // Thinking cannot stay without its signature, and it was not said, so no text stands for it.
    let is_thinking =
        |it: &Block<'_>| item.role == Role::Assistant && matches!(it.kind, Kind::Reasoning(_));
    let mut blocks = Vec::from_iter(item.blocks.iter().filter(|it| !is_thinking(it)).map(block));
    blocks.dedup_by(|next, last| next == last && next == REDACTED_BLOCK);
    if blocks.is_empty() {
        blocks.push(REDACTED_BLOCK.into());
    }
    let is_list = item.object.any(&["content", "text"]).is_array();
    new.set("content", &if is_list { array(blocks) } else { REDACTED.into() });
    new
}

fn block(block: &Block<'_>) -> String {
    let old = block.json.object();
    let mut new = match block.kind {
        Kind::Call(_) | Kind::ServerCall(_) => keep_and_fill(
            &old,
            &["type", "id", "name", "server_name", "toolset_name"],
            r#"{"input":{}}"#,
        ),
        Kind::Result { .. } | Kind::ServerResult(_) => {
            let mut new =
                keep(&old, &["type", "tool_use_id", "is_error", "status", "toolset_name"]);
            new.set("content", &result_content(&old.kind()));
            new
        }
        Kind::Text(_)
        | Kind::Reasoning(_)
        | Kind::Media(_)
        | Kind::Compaction(_)
        | Kind::Reference { .. }
        | Kind::Unknown => {
            return REDACTED_BLOCK.into();
        }
    };
    // It ties a call to the provider's code that made it.
    if let Some(caller) = old.get("caller").some() {
        new.set("caller", &keep(&caller.object(), &["type", "tool_id"]).to_string());
    }
    new.to_string()
}

/// The results of the provider's own tools cannot be text, but each can be an error.
fn result_content(kind: &str) -> String {
    match kind {
        "tool_result" | "mcp_tool_result" => REDACTED.into(),
        _ => {
            format!(r#"{{"type":{},"error_code":"unavailable"}}"#, quote(&format!("{kind}_error")))
        }
    }
}
