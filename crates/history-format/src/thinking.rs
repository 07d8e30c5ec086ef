//! Whether signed thinking survives a change to what precedes it.

use crate::model::Model;
use crate::{Format, Request};

/// What a compaction does to the signed thinking that it keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ThinkingBinding {
    /// Signatures cover all that came before, so the thinking must be removed.
    Bound,
    /// It stays valid, or the request has the provider drop what does not.
    Free,
    /// The model is not named, or its name does not tell.
    Unknown,
}

/// Tells whether thinking is bound to its prefix for `model`, or else for the request's.
///
/// Only Claude binds it, in Anthropic's format and in Converse: from
/// version 5.1 on, except in Mythos 5.1.
pub fn thinking_binding(format: Format, request: &Request, model: Option<&str>) -> ThinkingBinding {
    let binding = format.dialect().thinking(&request.object()).get("block_binding");
    if !format.layout().reaches_claude
        || binding.get("prefix_mismatch_behavior").text() == "drop_block"
    {
        return ThinkingBinding::Free;
    }
    Model::new(format, model.or(request.model()), None).facts.thinking
}
