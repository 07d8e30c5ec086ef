//! Places Anthropic's `cache_control` markers.

use history_core::{Message, Role};

use crate::item::{Block, Item, Kind};
use crate::json::{Json, Object, array};
use crate::{Codec, Format, Request};

pub(crate) const KEY: &str = "cache_control";
const MAX_MARKERS: usize = 4;
/// How many blocks before a marker the provider looks for an entry.
const LOOKBACK: usize = 20;

/// Marks what Anthropic should cache. Other formats cache by themselves and come back unchanged.
///
/// As far as the limit of four allows, with the markers already there, it marks:
///
/// 1. the end of the prompt, which the next request extends;
/// 2. the end of the system prompt and tools, which outlive a compaction;
/// 3. the end of the previous request, if the first marker is too far on to find it.
///
/// A prefix below the model's minimum is not marked. Counts do not change. Give it each prompt
/// as it is sent, and do not store what it returns: old markers would use up the four.
///
/// ```
/// use history_format::{Codec, Format, Request, place_cache_markers};
///
/// let codec = Codec::without_vocabulary(Format::Anthropic, Some("claude-sonnet-4-5"));
/// let long = codec.decode(&format!(r#"{{"role":"user","content":"{}"}}"#, "word ".repeat(5000)))?;
/// let (_request, marked) = place_cache_markers(&codec, &Request::default(), &[long]);
/// assert!(marked[0].json.contains("cache_control"));
/// # Ok::<(), history_format::Error>(())
/// ```
pub fn place_cache_markers(
    codec: &Codec,
    request: &Request,
    messages: &[Message],
) -> (Request, Vec<Message>) {
    let mut marked = (request.clone(), messages.to_vec());
    let items = messages.iter().map(|message| codec.format().read(&message.json));
    let (Format::Anthropic, Ok(items)) = (codec.format(), items.collect::<Result<Vec<_>, _>>())
    else {
        return marked;
    };
    let (body, minimum) = (request.object(), codec.model_for(request).facts.cache_minimum);

    // Those already there, each with its message. The request's own applies to the last block.
    let preamble = [body.get("tools"), body.get("system")].map(Json::items).concat();
    let mut present = Vec::from_iter(preamble.into_iter().flat_map(markers).map(|it| (None, it)));
    let is_preamble_marked = !present.is_empty();
    for (at, item) in items.iter().enumerate() {
        present.extend(item.blocks.iter().flat_map(|it| markers(it.json)).map(|it| (Some(at), it)));
    }
    present.extend(body.get(KEY).some().map(|it| (items.len().checked_sub(1), it)));
    let mut free = MAX_MARKERS.saturating_sub(present.len());
    // Markers that last an hour must precede all others.
    let marker = |at: Option<usize>| match present
        .iter()
        .any(|(other, it)| *other > at && it.get("ttl").text() == "1h")
    {
        true => r#"{"type":"ephemeral","ttl":"1h"}"#,
        false => r#"{"type":"ephemeral"}"#,
    };

    let overhead = codec.overhead(request).total();
    let mut mark_up_to = |end: usize, free: &mut usize| {
        let Some(at) = items[..end]
            .iter()
            .rposition(|it| takes_markers(it) && it.blocks.iter().any(takes_marker))
        else {
            return;
        };
        let tokens = messages[..=at].iter().map(|it| it.tokens).fold(overhead, u64::saturating_add);
        let is_marked = present.iter().any(|(other, _)| (Some(at)..Some(end)).contains(other));
        if *free > 0 && tokens >= minimum && !is_marked {
            marked.1[at].json = mark_message(&items[at], marker(Some(at)));
            *free -= 1;
        }
    };
    mark_up_to(items.len(), &mut free);
    if free > 0 && overhead >= minimum && !is_preamble_marked {
        let key = if body.get("system").is_empty() { "tools" } else { "system" };
        if let Some(list) = mark_list(body.get(key), marker(None)) {
            marked.0 = request.with(key, &list);
            free -= 1;
        }
    }
    let is_reply = |item: &Item<'_>| item.role == Role::Assistant;
    let reply = items.iter().rposition(is_reply).unwrap_or(0);
    let previous = items[..reply].iter().rposition(|item| !is_reply(item)).map_or(0, |at| at + 1);
    if items[previous..].iter().map(|item| item.blocks.len()).sum::<usize>() >= LOOKBACK {
        mark_up_to(previous, &mut free);
    }
    marked
}

/// The markers on a block and on the blocks in it.
fn markers(block: Json<'_>) -> Vec<Json<'_>> {
    marked(block).into_iter().map(|block| block.get(KEY)).collect()
}

/// Of the blocks in `block` and itself, those with a marker.
fn marked(block: Json<'_>) -> Vec<Json<'_>> {
    if !block.0.contains(KEY) {
        return Vec::new();
    }
    let all = block.get("content").items().into_iter().chain([block]);
    all.filter(|block| block.object().has(KEY)).collect()
}

pub(crate) fn marked_blocks<'a>(item: &Item<'a>) -> Vec<Json<'a>> {
    item.blocks.iter().flat_map(|block| marked(block.json)).collect()
}

/// How many markers `body` has outside its messages.
pub(crate) fn request_markers(body: &Object<'_>) -> usize {
    let preamble = [body.get("tools"), body.get("system")].map(Json::items).concat();
    preamble.into_iter().flat_map(marked).count() + usize::from(body.has(KEY))
}

/// A system message that is cleared at the next turn is no part of any later prompt.
pub(crate) fn takes_markers(item: &Item<'_>) -> bool {
    item.object.get("clear_at").text() != "next_user_message"
}

fn takes_marker(block: &Block<'_>) -> bool {
    match block.kind {
        Kind::Text(text) => text.is_string() && !text.is_empty(),
        Kind::Call(_) | Kind::Result { .. } | Kind::Media(_) | Kind::Compaction(_) => true,
        _ => false,
    }
}

fn mark_message(item: &Item<'_>, marker: &str) -> String {
    let Some(block) = item.blocks.iter().rfind(|block| takes_marker(block)) else {
        return item.object.json.0.into();
    };
    let is_listed = item.object.get("content").is_array();
    let json = mark_block(block.json, marker);
    item.object.json.splice(block.json, &if is_listed { json } else { array([json]) })
}

/// Marks the end of a system prompt or a list of tools. A tool that is loaded later takes none.
fn mark_list(list: Json<'_>, marker: &str) -> Option<String> {
    if list.is_string() {
        return Some(array([mark_block(list, marker)]));
    }
    let takes = |it: &Json<'_>| !it.get("defer_loading").is_true() && it.get("text").0 != "\"\"";
    let last = list.items().into_iter().rfind(takes)?;
    Some(list.splice(last, &mark_block(last, marker)))
}

fn mark_block(block: Json<'_>, marker: &str) -> String {
    match block.is_object() {
        true => block.object().with(KEY, marker),
        false => format!(r#"{{"type":"text","text":{},"{KEY}":{marker}}}"#, block.0),
    }
}
