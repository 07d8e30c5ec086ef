//! Reads [`Options`], and tells `"auto": false` from an `auto` that is left out.

use history_format::{Format, Models, Server};
use history_policy::Oversize;
use serde::Deserialize;

use super::{Options, Pairs, Pin, SummarizerKind, words};
use crate::Thinking;

/// The fields of [`Options`] as they were written. Only `auto` and `no_auto` have other types.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename = "Options", expecting = "struct Options")]
pub(super) struct Written {
    #[serde(with = "words::named")]
    format: Option<Format>,
    model: Option<String>,
    #[serde(with = "words::named")]
    server: Option<Server>,
    models: Models,
    auto: Option<bool>,
    no_auto: Option<bool>,
    max: Option<u64>,
    room: Option<u64>,
    target: Option<u64>,
    reserve: Option<u64>,
    max_bytes: Option<u64>,
    pin: Vec<Pin>,
    #[serde(with = "words::choice")]
    pairs: Option<Pairs>,
    #[serde(with = "words::choice")]
    oversize: Option<Oversize>,
    start_on_user: Option<bool>,
    tool_output: Vec<String>,
    max_result: Option<u64>,
    clear_tool_results: bool,
    keep_results: Option<usize>,
    keep_tools: Vec<String>,
    #[serde(with = "words::choice")]
    thinking: Option<Thinking>,
    cache_markers: bool,
    #[serde(with = "words::choice")]
    summarize: Option<SummarizerKind>,
    keep_secrets: bool,
    summary_tokens: Option<u64>,
    summary_url: Option<String>,
    summary_model: Option<String>,
    summary_prompt: Option<String>,
    summary_context: Option<u64>,
    summary_timeout: Option<f64>,
    summary_key: Option<String>,
    stable: bool,
    whole: bool,
}

impl From<Written> for Options {
    fn from(written: Written) -> Self {
        Self {
            auto: written.auto.unwrap_or(false),
            // Serialized options have both fields, and must come back as they were.
            no_auto: written.no_auto.unwrap_or(written.auto == Some(false)),
            format: written.format,
            model: written.model,
            server: written.server,
            models: written.models,
            max: written.max,
            room: written.room,
            target: written.target,
            reserve: written.reserve,
            max_bytes: written.max_bytes,
            pin: written.pin,
            pairs: written.pairs,
            oversize: written.oversize,
            start_on_user: written.start_on_user,
            tool_output: written.tool_output,
            max_result: written.max_result,
            clear_tool_results: written.clear_tool_results,
            keep_results: written.keep_results,
            keep_tools: written.keep_tools,
            thinking: written.thinking,
            cache_markers: written.cache_markers,
            summarize: written.summarize,
            keep_secrets: written.keep_secrets,
            summary_tokens: written.summary_tokens,
            summary_url: written.summary_url,
            summary_model: written.summary_model,
            summary_prompt: written.summary_prompt,
            summary_context: written.summary_context,
            summary_timeout: written.summary_timeout,
            summary_key: written.summary_key,
            stable: written.stable,
            whole: written.whole,
        }
    }
}
