//! The types of item, and the items that stand for or repeat another.

use std::collections::HashSet;

use super::Responses;
use crate::Flaw;
use crate::dialect::Dialect;
use crate::item::Kind;
use crate::json::{Object, excerpt};
use crate::validity::{Change, Review};

/// The calls that the client answers, each with an item whose type adds `_output`.
pub(super) const CALLS: [&str; 9] = [
    "function_call",
    "custom_tool_call",
    "shell_call",
    "local_shell_call",
    "apply_patch_call",
    "computer_call",
    "video_metadata_call",
    "video_read_call",
    "program",
];

/// The items that change the tools or the configuration for all that follows.
pub(super) const SETTINGS: [&str; 2] = ["additional_tools", "configuration_update"];

/// Whether `kind` is a type that shows an item to be of this format. Items of other types are
/// kept, but only in a history that is known to be of it.
pub(super) fn is_known(kind: &str) -> bool {
    const OTHERS: [&str; 13] = [
        "reasoning",
        "reasoning_deadline",
        "current_time_reminder",
        "compaction",
        "compaction_trigger",
        "item_reference",
        "program",
        "program_output",
        "tool_search_output",
        "mcp_list_tools",
        "mcp_approval_request",
        "mcp_approval_response",
        "agent_message",
    ];
    // LangChain and others call theirs `tool_call`.
    let is_call = kind.trim_end_matches("_output").ends_with("_call") && kind != "tool_call";
    is_call || OTHERS.contains(&kind) || SETTINGS.contains(&kind)
}

/// A reference to an item that the provider stores. It needs no type.
pub(super) fn reference<'a>(item: &Object<'a>) -> Option<Kind<'a>> {
    let is_bare = || item.fields().all(|(key, value)| key == "id" || value.is_null());
    if item.kind() != "item_reference" && !(item.get("id").is_string() && is_bare()) {
        return None;
    }
    // Only the start of its id hints at what it is.
    let (may_call, may_answer) = match item.get("id").text().split('_').next() {
        Some("msg" | "rs" | "ws" | "fs" | "ci" | "ig" | "mcp" | "cmp") => (false, false),
        Some("fc" | "ctc" | "cu" | "sh" | "lsh" | "apc" | "mcpr") => (true, false),
        Some("fco" | "ctco") => (false, true),
        _ => (true, true),
    };
    Some(Kind::Reference { may_call, may_answer })
}

/// OpenAI refuses an id that two items have.
pub(super) fn review_repeats(review: &mut Review<'_>) {
    let mut seen = HashSet::new();
    for (at, item) in review.items.iter().enumerate() {
        let Some(id) = Responses.item_id(&item.object) else { continue };
        if !review.rules.refuses_repeated_items || seen.insert(id.clone()) {
            continue;
        }
        let text = format!("an earlier item has the id {}", excerpt(&id));
        let flag = review.flag(at, Flaw::RepeatedItem, text);
        // Messages, calls and results do without an id. The provider knows the others by it.
        match item.object.any(&["role", "call_id"]).is_null() {
            true => flag.fix("removed the copy", [Change::Remove(at)]),
            false => {
                flag.fix("removed the id", [Change::Rewrite(at, item.object.without(&["id"]))])
            }
        }
    }
}
