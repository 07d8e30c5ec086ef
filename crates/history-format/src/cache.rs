//! Decides where cache markers go. How one is written is the format's to know.

use std::borrow::Borrow;

use history_core::{Message, Role};

use crate::{Codec, Request, dialect::Life, item::Item};

const MAX_MARKERS: usize = 4;
/// How many blocks before a marker the provider looks for an entry.
const LOOKBACK: usize = 20;

/// Marks what the provider should cache, with Anthropic's `cache_control` or Converse's
/// `cachePoint`. Other formats cache by themselves and come back unchanged.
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
pub fn place_cache_markers<M: Borrow<Message> + From<Message> + Clone>(
    codec: &Codec,
    request: &Request,
    messages: &[M],
) -> (Request, Vec<M>) {
    let mut marked = (request.clone(), messages.to_vec());
    let messages = Vec::from_iter(messages.iter().map(M::borrow));
    let items = messages.iter().map(|message| codec.format().read(&message.json));
    let items = items.collect::<Result<Vec<_>, _>>();
    let Some((markers, items)) = codec.format().dialect().markers().zip(items.ok()) else {
        return marked;
    };
    let (body, facts) = (request.object(), codec.model_for(request).facts);

    // Those already there, each with its message.
    let mut present = Vec::from_iter(markers.in_preamble(&body).into_iter().map(|it| (None, it)));
    let is_preamble_marked = !present.is_empty();
    for (at, item) in items.iter().enumerate() {
        present.extend(markers.in_message(item).into_iter().map(|it| (Some(at), it.settings)));
    }
    present.extend(markers.on_request(&body).map(|it| (items.len().checked_sub(1), it)));
    let mut free = MAX_MARKERS.saturating_sub(present.len());
    // Markers that last an hour must precede all others.
    let last_hour =
        present.iter().rfind(|(_, it)| it.get("ttl").text() == "1h").and_then(|it| it.0);
    let life = |at: Option<usize>| if last_hour > at { Life::Hour } else { Life::Usual };

    let overhead = codec.overhead(request).total();
    let mut mark_up_to = |end: usize, free: &mut usize| {
        let mark = |at| Some((at, markers.mark_message(&facts, &items[at], life(Some(at)))?));
        let Some((at, json)) = (0..end).rev().find_map(mark) else { return };
        let tokens = messages[..=at].iter().map(|it| it.tokens).fold(overhead, u64::saturating_add);
        let is_marked = present.iter().any(|(other, _)| (Some(at)..Some(end)).contains(other));
        if *free > 0 && tokens >= facts.cache_minimum && !is_marked {
            let mut message = messages[at].clone();
            message.json = json;
            marked.1[at] = message.into();
            *free -= 1;
        }
    };
    mark_up_to(items.len(), &mut free);
    if free > 0
        && overhead >= facts.cache_minimum
        && !is_preamble_marked
        && let Some((key, value)) = markers.mark_preamble(&facts, &body, life(None))
    {
        marked.0 = request.with(key, &value);
        free -= 1;
    }
    let is_reply = |item: &Item<'_>| item.role == Role::Assistant;
    let reply = items.iter().rposition(is_reply).unwrap_or(0);
    let previous = items[..reply].iter().rposition(|item| !is_reply(item)).map_or(0, |at| at + 1);
    if items[previous..].iter().map(|item| item.blocks.len()).sum::<usize>() >= LOOKBACK {
        mark_up_to(previous, &mut free);
    }
    marked
}
