//! Finds the places at which a request asks the provider to cache.

use crate::json::{Json, Object};
use crate::model::Caching;
use crate::{Codec, Prices, Request};

/// The field that holds a breakpoint's settings for Anthropic, OpenAI and Bedrock. The quotes keep
/// a search from matching the same words inside a string.
const QUOTED_KEYS: [&str; 3] =
    [r#""cache_control""#, r#""prompt_cache_breakpoint""#, r#""cachePoint""#];

/// The prefixes of one prompt that the provider writes to its cache.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Breakpoints {
    /// Each prefix as a number of messages, in ascending order. The prefix 0 is the tools and a
    /// top-level system prompt. A breakpoint inside a message counts as one at the message's end.
    /// `None` if the provider caches every prefix by itself.
    pub(super) prefixes: Option<Vec<usize>>,
    /// The `ttl` of the last breakpoint in a message. It is empty if that breakpoint names none.
    ttl: Option<String>,
}

impl Breakpoints {
    /// Whether the prompt asks a provider that needs breakpoints to cache nothing.
    pub fn is_empty(&self) -> bool {
        self.prefixes.as_ref().is_some_and(Vec::is_empty)
    }

    /// How many of a prompt's `messages` the longest cached prefix holds, if any prefix is cached.
    pub fn longest(&self, messages: usize) -> Option<usize> {
        self.prefixes.as_ref().map_or(Some(messages), |prefixes| prefixes.last().copied())
    }

    /// The breakpoints that agents usually set, in a prompt of this many `messages` of which the
    /// first `system` are system messages. For Claude they end the system prompt and the newest
    /// message. OpenAI's implicit breakpoint ends the newest message.
    pub fn usual(prices: &Prices, system: usize, messages: usize) -> Self {
        let prefixes = match prices.caching {
            Caching::EveryPrefix => None,
            Caching::AtEndAndMarkers => Some(vec![messages]),
            Caching::AtMarkers => Some(vec![system.min(messages), messages]),
        };
        Self { prefixes, ttl: None }
    }
}

impl Codec {
    /// The places at which `request`, with these `messages` as JSON, asks the provider to cache.
    /// Pass them to [`PromptCache::send`](super::PromptCache::send).
    pub fn breakpoints<'a>(
        &self,
        request: &Request,
        messages: impl IntoIterator<Item = &'a str>,
    ) -> Breakpoints {
        let body = request.object();
        let marks_end = match self.model_for(request).facts.caching {
            Caching::EveryPrefix => return Breakpoints { prefixes: None, ttl: None },
            Caching::AtEndAndMarkers => {
                body.get("prompt_cache_options").get("mode").text() != "explicit"
            }
            Caching::AtMarkers => body.has("cache_control"),
        };
        let mut prefixes = Vec::from_iter(preamble_markers(&body).next().map(|_| 0));
        let (mut count, mut ttl) = (0, None);
        for message in messages {
            count += 1;
            if let Some(settings) = last_marker(Json(message)) {
                prefixes.push(count);
                ttl = Some(settings.get("ttl").text().into());
            }
        }
        prefixes.extend(marks_end.then_some(count));
        // The implicit breakpoint comes last, and has the lifetime that the request names.
        Breakpoints { prefixes: Some(prefixes), ttl: ttl.filter(|_| !marks_end) }
    }

    /// As [`prices`](Self::prices), but for the lifetime that the last of `breakpoints` asks for.
    /// That breakpoint writes what each turn adds, so it sets the price of nearly all writes.
    pub fn prices_at(&self, request: &Request, breakpoints: &Breakpoints) -> Prices {
        let body = request.object();
        let own = [body.get("cache_control"), body.get("prompt_cache_options")];
        let settings = preamble_markers(&body).chain(own.into_iter().filter_map(Json::some));
        let outside = settings.last().unwrap_or_default().get("ttl").text();
        let retention = body.get("prompt_cache_retention").text();
        let ttl = breakpoints.ttl.as_deref().unwrap_or(&outside);
        Prices::of(&self.model_for(request)).with_lifetime(ttl, &retention)
    }
}

/// The settings of the breakpoints among the tools and in the system prompt.
fn preamble_markers<'a>(body: &Object<'a>) -> impl Iterator<Item = Json<'a>> + use<'a> {
    let lists = [body.get("tools"), body.get("toolConfig").get("tools"), body.get("system")];
    let marked = lists.into_iter().filter(|list| may_have_marker(list.0));
    marked.flat_map(Json::items).filter_map(last_marker)
}

/// The settings of the last breakpoint on `block` or on the blocks that it holds.
fn last_marker(block: Json<'_>) -> Option<Json<'_>> {
    if !may_have_marker(block.0) {
        return None;
    }
    let object = block.object();
    let own = object.any(&QUOTED_KEYS.map(|key| key.trim_matches('"'))).some();
    let inner = ["content", "output", "tool_calls"].map(|key| object.get(key).items()).concat();
    own.or_else(|| inner.into_iter().rev().find_map(last_marker))
}

/// A quick test that spares most messages from being parsed.
pub(super) fn may_have_marker(json: &str) -> bool {
    json.contains("cache") && QUOTED_KEYS.iter().any(|key| json.contains(key))
}
