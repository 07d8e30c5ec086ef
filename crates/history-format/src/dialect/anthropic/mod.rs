//! Anthropic Messages.

mod redact;
mod reply;
mod stream;

use std::borrow::Cow;

use history_core::{Message, Role};

use super::{Dialect, Layout, Preamble, Replies, Results, Tool, any_of};
use crate::item::{self, Block, Call, Item, Kind, Media, Thought};
use crate::json::{Json, Merged, Object, quote};
use crate::model::Family;
use crate::redact::is_marked;
use crate::validity::{Change, Review};
use crate::{Error, Flaw, Format};

pub(crate) struct Anthropic;

impl Dialect for Anthropic {
    fn layout(&self) -> &'static Layout {
        &Layout {
            name: "anthropic",
            list_key: "messages",
            content_key: "content",
            roles: &[
                (Role::User, "user"),
                (Role::Assistant, "assistant"),
                (Role::System, "system"),
            ],
            family: Family::Claude,
            starts_on_user: true,
            replies_span_messages: true,
            ends_on_user: true,
            strict_ids: true,
            results: Results::LeadingBlocks,
            compacts: true,
            calls_may_wait: true,
            checks_turns: false,
        }
    }

    fn claims(&self, message: &Object<'_>, kinds: &[Cow<'_, str>]) -> bool {
        let own = ["image", "document", "search_result", "redacted_thinking", "compaction"];
        // Mistral has thinking blocks in the Chat format, but does not sign them.
        let is_signed = |block: &Json<'_>| block.get("signature").is_string();
        any_of(kinds, &own)
            || any_of(kinds, &["container_upload", "tool_addition"])
            || kinds.iter().any(|kind| kind.ends_with("tool_use") || kind.ends_with("tool_result"))
            || any_of(kinds, &["thinking"]) && message.get("content").items().iter().any(is_signed)
            || is_marked(self.layout().name, message, kinds)
    }

    fn claims_request(&self, body: &Object<'_>) -> bool {
        !body.any(&["system", "anthropic_version", "stop_sequences", "output_config"]).is_null()
            || body.get("tools").items().iter().any(|tool| tool.object().has("input_schema"))
    }

    fn read<'a>(&self, message: &Object<'a>) -> Result<(Role, Vec<Block<'a>>), Error> {
        let blocks = item::blocks(message.any(&["content", "text"]), block);
        if blocks.iter().any(|it| matches!(&it.kind, Kind::Call(call) if call.id.is_null())) {
            return Err(Error::shape("a tool_use block has no \"id\""));
        }
        Ok((item::role(message)?, blocks))
    }

    fn preamble<'a>(&self, body: &Object<'a>) -> Preamble<'a> {
        let tools = body.get("tools").items().into_iter();
        Preamble {
            system: item::blocks(body.get("system"), block),
            tools: tools.map(|tool| Tool::new(tool, &["input_schema"])).collect(),
            schema: body.get("output_config").get("format").or(body.get("output_format")),
        }
    }

    fn text_block(&self, text: &str) -> String {
        format!(r#"{{"type":"text","text":{}}}"#, quote(text))
    }

    fn replies(&self) -> &'static dyn Replies {
        &Self
    }

    fn tool_definition(&self, name: &str, description: &str, schema: &str) -> String {
        format!(r#"{{"description":{description},"input_schema":{schema},"name":{name}}}"#)
    }

    fn redact(&self, item: &Item<'_>) -> Merged {
        redact::message(item)
    }

    fn stub(&self, call: &Block<'_>, text: &str) -> Option<String> {
        let (id, text) = (call.json.get("id").0, quote(text));
        Some(format!(
            r#"{{"type":"tool_result","tool_use_id":{id},"content":{text},"is_error":true}}"#
        ))
    }

    fn replace_result(&self, result: &Object<'_>, text: &str) -> Option<String> {
        Some(result.with("content", &quote(text)))
    }

    fn remove_reasoning(&self, item: &Item<'_>) -> Option<String> {
        let thinks = |block: &Block<'_>| matches!(block.kind, Kind::Reasoning(_));
        // Blank text alone would be refused.
        let is_all = item.blocks.iter().any(thinks)
            && item.blocks.iter().all(|it| thinks(it) || is_blank(it));
        Format::Anthropic.retain(item, |block| !thinks(block) && !is_all)
    }

    fn review_message(&self, review: &mut Review<'_>, at: usize) {
        let item = &review.items[at];
        let is_prefill = item.role == Role::Assistant && at + 1 == review.items.len();
        if item.blocks.iter().all(is_blank) {
            if !(is_prefill && item.object.has("content") && item.object.get("content").is_empty())
            {
                review.flag_empty(at);
            }
            return;
        }
        review.expect_text(at, item.object.get("content"));
        for (index, block) in item.blocks.iter().enumerate() {
            if block.is_result() {
                review.expect_text(at, block.json.get("content"));
            }
            let (flaw, text) = match block.kind {
                Kind::Text(text) if text.is_empty() => {
                    (Flaw::EmptyContent, "a text block is empty")
                }
                Kind::Reasoning(Thought { encrypted, .. })
                    if review.rules.signs_thinking && encrypted.is_empty() =>
                {
                    (Flaw::MissingSignature, "a thinking block has no signature")
                }
                _ => continue,
            };
            review.flag(at, flaw, text).fix("removed it", [Change::Block(at, index, None)]);
        }
    }

    fn review_order(&self, review: &mut Review<'_>) {
        let is_system = |item: &Item<'_>| item.object.get("role").text() == "system";
        let (items, mut start) = (review.items, 0);
        for run in items.chunk_by(|one, next| is_system(one) == is_system(next)) {
            let span = start..start + run.len();
            start = span.end;
            let follows_input = items[..span.start].last().is_some_and(|before| {
                let last = before.blocks.last().map(|block| &block.kind);
                before.role != Role::Assistant || matches!(last, Some(Kind::ServerResult(_)))
            });
            let text = if !is_system(&run[0]) {
                continue;
            } else if span.start == 0 {
                "a system message cannot come first; its place is the request's \"system\""
            } else if review.rules.refuses_late_system {
                "this model takes no system message among the others"
            } else if !follows_input
                || items.get(start).is_some_and(|it| it.role != Role::Assistant)
            {
                "a system message must follow the user's and precede the model's"
            } else {
                continue;
            };
            span.for_each(|at| review.flag_system(at, text));
        }
        review_server_tools(review);
    }

    fn ties(&self, before: &Message, after: &Message) -> bool {
        after.role == Role::System || (before.role, after.role) == (Role::System, Role::Assistant)
    }
}

fn is_blank(block: &Block<'_>) -> bool {
    matches!(block.kind, Kind::Text(text) if text.text().trim().is_empty())
}

/// While a tool that the provider runs is unresolved, the user may only send results.
fn review_server_tools(review: &mut Review<'_>) {
    let mut open = std::collections::BTreeMap::new();
    for (at, item) in review.items.iter().enumerate() {
        for (index, block) in item.blocks.iter().enumerate() {
            let interrupted = match block.kind {
                // A result answers the latest call with its id, so none can answer an older one.
                Kind::ServerCall(id) => Vec::from_iter(open.insert(id.text(), (at, index))),
                Kind::ServerResult(id) => {
                    open.remove(&id.text());
                    continue;
                }
                Kind::Result { .. } => continue,
                _ if item.role == Role::Assistant => continue,
                _ => std::mem::take(&mut open).into_values().collect(),
            };
            for (at, index) in interrupted {
                review
                    .flag(at, Flaw::CallWithoutResult, "a server tool was interrupted")
                    .fix("removed the call", [Change::Block(at, index, None)]);
            }
        }
    }
}

fn block<'a>(block: &Object<'a>) -> Kind<'a> {
    match &*block.kind() {
        "tool_use" => Kind::Call(Call {
            id: block.get("id"),
            name: block.get("name"),
            arguments: block.get("input"),
            may_pend: false,
        }),
        "tool_result" => Kind::Result {
            id: block.get("tool_use_id"),
            name: Json::default(),
            content: item::blocks(block.get("content"), content),
        },
        // The signature holds all of the thinking, of which the text may be a summary.
        "thinking" | "redacted_thinking" => Kind::Reasoning(Thought {
            text: block.get("thinking"),
            encrypted: block.any(&["data", "signature"]),
        }),
        "compaction" => {
            Kind::Compaction(Thought { text: block.get("content"), ..Thought::default() })
        }
        kind if kind.ends_with("_tool_use") => Kind::ServerCall(block.get("id")),
        kind if kind.ends_with("_tool_result") => Kind::ServerResult(block.get("tool_use_id")),
        _ => content(block),
    }
}

fn content<'a>(block: &Object<'a>) -> Kind<'a> {
    let source = block.get("source").object();
    match &*block.kind() {
        "text" => Kind::Text(block.get("text")),
        "document" if matches!(&*source.kind(), "text" | "content") => Kind::Unknown,
        kind @ ("image" | "document") => Kind::Media(Media {
            is_image: kind == "image",
            data: source.get("data"),
            ..Media::default()
        }),
        _ => Kind::Unknown,
    }
}
