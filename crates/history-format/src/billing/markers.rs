//! Finds the cache markers in a request, whatever its format.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use crate::json::{Json, Object};

/// The field that holds a marker's settings for Anthropic, and for gateways to it.
pub(crate) const CACHE_CONTROL: &str = "cache_control";
/// The same for Bedrock, where a marker is a block of its own.
pub(crate) const CACHE_POINT: &str = "cachePoint";
/// Those two, and OpenAI's.
const KEYS: [&str; 3] = [CACHE_CONTROL, CACHE_POINT, "prompt_cache_breakpoint"];

#[derive(Clone, Copy)]
pub(crate) struct Marker<'a> {
    /// The field that it is in.
    pub key: &'static str,
    pub settings: Json<'a>,
}

/// The markers among the tools and in the system prompt of a request's `body`, in order.
pub(crate) fn markers_of<'a>(body: &Object<'a>) -> Vec<Marker<'a>> {
    let lists = [body.get("tools"), body.get("toolConfig").get("tools"), body.get("system")];
    let marked = lists.into_iter().filter(|list| may_have_marker(list.0));
    marked.flat_map(Json::items).flat_map(markers_in).collect()
}

/// The markers on the blocks that `block` holds and on itself, in order. It may be a message.
pub(crate) fn markers_in(block: Json<'_>) -> Vec<Marker<'_>> {
    if !may_have_marker(block.0) {
        return Vec::new();
    }
    let object = block.object();
    let inner = ["content", "output", "tool_calls"].map(|key| object.get(key).items()).concat();
    let own =
        KEYS.into_iter().find_map(|key| Some(Marker { key, settings: object.get(key).some()? }));
    inner.into_iter().flat_map(markers_in).chain(own).collect()
}

/// A quick test that spares most messages from being parsed.
pub(crate) fn may_have_marker(json: &str) -> bool {
    static CACHE: LazyLock<Finder<'_>> = LazyLock::new(|| Finder::new("cache"));
    CACHE.find(json.as_bytes()).is_some() && KEYS.iter().any(|key| json.contains(key))
}
