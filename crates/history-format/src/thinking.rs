//! Whether signed thinking survives a change to what precedes it.

use crate::dialect::Preamble;
use crate::item::text_of;
use crate::model::{Model, ThinkingBinding};
use crate::{Format, Request};

/// Tells whether thinking is bound to its prefix for `model`, or else for the request's.
///
/// Only Claude binds it, from version 5.1 on. In OpenAI's formats that takes a name which says
/// Claude, since only a gateway reaches it there.
pub fn thinking_binding(format: Format, request: &Request, model: Option<&str>) -> ThinkingBinding {
    let binding = format.dialect().thinking(&request.object()).get("block_binding");
    let model = Model::new(format, model.or(request.model()), None);
    let may_be_claude = format.layout().reaches_claude || model.is_claude();
    match may_be_claude && binding.get("prefix_mismatch_behavior").text() != "drop_block" {
        true => model.facts.thinking,
        false => ThinkingBinding::Free,
    }
}

/// What a signature covers of `request` besides the messages: the system prompt, and the tools that
/// are not deferred. Cache markers and white space in the JSON make no difference to it.
pub fn signed_preamble(format: Format, request: &Request) -> Vec<String> {
    let Preamble { system, tools, .. } = format.dialect().preamble(&request.object());
    let system = system.iter().map(|block| text_of(std::slice::from_ref(block)));
    let tools = tools.iter().filter(|tool| !tool.is_deferred).flat_map(|tool| {
        let [name, description] = ["name", "description"].map(|key| tool.definition.get(key));
        [name, description, tool.parameters].map(|value| value.flat_text().into())
    });
    // Claude Code sends this line as a block of its own, and the provider takes it out.
    let system = system.filter(|text| !text.starts_with("x-anthropic-billing-header:"));
    system.chain(tools).filter(|text| !text.is_empty()).collect()
}

/// Whether the body or the text of an error says that the provider refuses the signed thinking in
/// a request. The same request without its thinking is then worth sending.
///
/// ```
/// let said = "messages.3.content.0: Invalid `signature` in `thinking` block.";
/// assert!(history_format::refuses_thinking(said));
/// ```
pub fn refuses_thinking(error: &str) -> bool {
    const SIGNS: [&str; 4] = [
        "invalid signature in thinking block",
        "invalid data in redacted_thinking block",
        "is bound to a different conversation",
        "blocks in the latest assistant message cannot be modified",
    ];
    let error = error.to_ascii_lowercase().replace('`', "");
    SIGNS.iter().any(|sign| error.contains(sign))
}
