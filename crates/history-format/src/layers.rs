//! Puts a cache breakpoint inside a message that grows by blocks, as a record in layers does.

use std::borrow::Borrow;

use history_core::{Message, Part};

use crate::billing::{CACHE_CONTROL, CACHE_POINT, Marker, markers_in, markers_of};
use crate::dialect::Life;
use crate::json::{Json, array};
use crate::{Codec, Format, Request, Server, model::Caching};

/// How many breakpoints Anthropic, Bedrock and OpenAI each take in one request.
const MOST_BREAKPOINTS: usize = 4;
const OPENAI_BREAKPOINT: &str = "prompt_cache_breakpoint";

/// Sends the user's message at `index` as `blocks`, with a cache breakpoint after the last but one.
///
/// A provider that needs breakpoints serves only a prefix that ended at one. With this one on every
/// request, the earlier blocks are still cached after more are put ahead of the last.
///
/// Nothing changes unless the prompt has breakpoints already, and fewer than four. The implicit one
/// of GPT-5.6 and later counts, in the Responses format. The new one is of their kind,
/// and lasts an hour if a later one does, since longer-lived ones must come first.
/// The message's count does not change.
///
/// ```
/// use history_format::{Codec, Format, Request, mark_stable_blocks};
///
/// let codec = Codec::without_vocabulary(Format::Anthropic, None);
/// let marked = r#"{"type":"text","text":"Go on.","cache_control":{"type":"ephemeral"}}"#;
/// let mut messages = [
///     codec.decode(r#"{"role":"user","content":"Stays. Changes."}"#)?,
///     codec.decode(&format!(r#"{{"role":"user","content":[{marked}]}}"#))?,
/// ];
/// mark_stable_blocks(&codec, &Request::default(), &mut messages, 0, &["Stays. ", "Changes."]);
/// assert!(messages[0].json.contains(r#""text":"Stays. ","cache_control""#));
/// # Ok::<(), history_format::Error>(())
/// ```
pub fn mark_stable_blocks<M: Borrow<Message> + From<Message>>(
    codec: &Codec,
    request: &Request,
    messages: &mut [M],
    index: usize,
    blocks: &[&str],
) {
    let borrowed = Vec::from_iter(messages.iter().map(M::borrow));
    if let Some(marked) = marked(codec, request, &borrowed, index, blocks) {
        messages[index] = marked.into();
    }
}

fn marked(
    codec: &Codec,
    request: &Request,
    messages: &[&Message],
    index: usize,
    blocks: &[&str],
) -> Option<Message> {
    let last_stable = blocks.len().checked_sub(2)?;
    let (before, [message, after @ ..]) = messages.split_at_checked(index)? else { return None };
    let body = request.object();
    let mut present = markers_of(&body);
    present.extend(before.iter().flat_map(|message| markers_in(Json(&message.json))));
    let earlier = present.len();
    present.extend(after.iter().flat_map(|message| markers_in(Json(&message.json))));
    // A marker on the request itself stands for one on its last block.
    let on_request = body.get(CACHE_CONTROL).some();
    present.extend(on_request.map(|settings| Marker { key: CACHE_CONTROL, settings }));
    if present.is_empty() && has_implicit_breakpoint(codec, request) {
        present.push(Marker { key: OPENAI_BREAKPOINT, settings: Json(r#"{"mode":"explicit"}"#) });
    }
    let example = present.last().filter(|_| present.len() < MOST_BREAKPOINTS)?;

    let lasts_an_hour = present[earlier..].iter().any(|it| it.settings.get("ttl").text() == "1h");
    let life = if lasts_an_hour { Life::Hour } else { Life::Usual };
    let dialect = codec.format().dialect();
    let mut content = Vec::from_iter(blocks.iter().map(|text| dialect.text_part(text)));
    let with_field = |block: &str, settings: &str| Json(block).object().with(example.key, settings);
    let block = &content[last_stable];
    content[last_stable] = match example.key {
        CACHE_POINT => format!(r#"{block},{{"{CACHE_POINT}":{}}}"#, life.settings("default")),
        CACHE_CONTROL => with_field(block, &life.settings("ephemeral")),
        _ => with_field(block, example.settings.0),
    };
    // OpenAI does not look back from a breakpoint, so the end of the block before needs one too.
    if example.key == OPENAI_BREAKPOINT
        && present.len() + 1 < MOST_BREAKPOINTS
        && let Some(previous) = last_stable.checked_sub(1)
    {
        content[previous] = with_field(&content[previous], example.settings.0);
    }
    let original = Json(&message.json).object();
    let json = original.has("content").then(|| original.with("content", &array(content)))?;
    let mut marked = Message::new(message.role, message.tokens);
    marked.parts = blocks.iter().map(|text| Part::Text(text.to_string())).collect();
    (marked.id, marked.json) = (message.id.clone(), json);
    Some(marked)
}

/// Whether OpenAI itself puts a breakpoint at the end of the prompt, and serves no prefix that
/// ended elsewhere. A server of unknown make might refuse the field that adds another.
fn has_implicit_breakpoint(codec: &Codec, request: &Request) -> bool {
    let mode = request.object().get("prompt_cache_options").get("mode").text().into_owned();
    codec.format() == Format::Responses
        && codec.server().is_none_or(|server| server == Server::OpenAi)
        && codec.model_for(request).facts.caching == Caching::AtEndAndMarkers
        && mode != "explicit"
}
