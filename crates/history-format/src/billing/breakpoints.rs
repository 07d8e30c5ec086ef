//! Finds the places at which a request asks the provider to cache.

use super::markers::{CACHE_POINT, markers_in, markers_of};
use crate::json::Json;
use crate::model::Caching;
use crate::{Codec, Prices, Request};

/// The prefixes of one prompt that the provider writes to its cache.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Breakpoints {
    /// Each prefix as a number of messages, in ascending order. The prefix 0 is the tools and a
    /// top-level system prompt. A breakpoint inside a message counts as one at the message's end.
    /// `None` if the provider caches every prefix by itself.
    pub(super) prefixes: Option<Vec<usize>>,
    /// The breakpoints that more blocks of the same message follow. Each has the index of its
    /// message, and the number of blocks up to it.
    pub(super) inner: Vec<(usize, usize)>,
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
        Self { prefixes, inner: Vec::new(), ttl: None }
    }

    /// Adds the breakpoints between the blocks of `message`, which is the JSON of the prompt's
    /// message at `index`.
    pub fn add_inner(&mut self, index: usize, message: &str) {
        let (mut blocks, mut ends) = (0, Vec::new());
        for block in Json(message).get("content").items() {
            let markers = markers_in(block);
            blocks += usize::from(markers.is_empty() || !block.object().has(CACHE_POINT));
            ends.extend(markers.first().map(|_| blocks));
        }
        self.inner.extend(ends.into_iter().filter(|end| *end < blocks).map(|end| (index, end)));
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
            Caching::EveryPrefix => {
                return Breakpoints { prefixes: None, inner: Vec::new(), ttl: None };
            }
            Caching::AtEndAndMarkers => {
                body.get("prompt_cache_options").get("mode").text() != "explicit"
            }
            Caching::AtMarkers => body.has("cache_control"),
        };
        let mut prefixes = Vec::from_iter(markers_of(&body).first().map(|_| 0));
        let mut found = Breakpoints { prefixes: None, inner: Vec::new(), ttl: None };
        let (mut count, mut ttl) = (0, None);
        for message in messages {
            count += 1;
            if let Some(marker) = markers_in(Json(message)).last() {
                found.add_inner(count - 1, message);
                prefixes.push(count);
                ttl = Some(marker.settings.get("ttl").text().into());
            }
        }
        prefixes.extend(marks_end.then_some(count));
        // The implicit breakpoint comes last, and has the lifetime that the request names.
        Breakpoints { prefixes: Some(prefixes), ttl: ttl.filter(|_| !marks_end), ..found }
    }

    /// As [`prices`](Self::prices), but for the lifetime that the last of `breakpoints` asks for.
    /// That breakpoint writes what each turn adds, so it sets the price of nearly all writes.
    pub fn prices_at(&self, request: &Request, breakpoints: &Breakpoints) -> Prices {
        let body = request.object();
        let own = [body.get("cache_control"), body.get("prompt_cache_options")];
        let settings = markers_of(&body)
            .into_iter()
            .map(|it| it.settings)
            .chain(own.into_iter().filter_map(Json::some));
        let outside = settings.last().unwrap_or_default().get("ttl").text();
        let retention = body.get("prompt_cache_retention").text();
        let ttl = breakpoints.ttl.as_deref().unwrap_or(&outside);
        Prices::of(&self.model_for(request)).with_lifetime(ttl, &retention)
    }
}
