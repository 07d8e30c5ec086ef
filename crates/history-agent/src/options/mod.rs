//! Every option of a compactor as plain data, and the values that they take.

mod build;
mod embedding;
mod error;
mod summary;
mod values;
mod words;
mod written;

use std::fmt;

use history_format::{Format, Models, Server};
use history_policy::Oversize;
use serde::{Deserialize, Serialize};

use crate::Thinking;
pub use error::OptionsError;
pub use values::{Pairs, Pin, SummarizerKind};
pub use words::Choice;

/// The options of a [`Compactor`](crate::Compactor), for a program that gets them from its user.
///
/// Each field is named after a flag of `history-cli`, and spells its values as that flag does.
/// Counts and seconds are numbers. Any field may be left out, and an unknown one is an error.
///
/// ```
/// use history_agent::Options;
///
/// let json = r#"{"max":32000,"target":16000,"pin":["first-user"],"summarize":"digest"}"#;
/// let mut options: Options = serde_json::from_str(json)?;
/// options.stable = true;
/// let compactor = options.compactor()?;
///
/// options.reserve = Some(32_000);
/// let mistake = options.compactor().unwrap_err();
/// assert_eq!(mistake.to_string(), "reserve 32000 leaves nothing of max 32000");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(remote = "Self", default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Options {
    /// What to read the messages as. By default it is detected.
    #[serde(with = "words::named")]
    pub format: Option<Format>,
    /// The model to count and check for. By default it is the one that the request names.
    pub model: Option<String>,
    /// Whose rules the request must meet. By default the model's name tells.
    #[serde(with = "words::named")]
    pub server: Option<Server>,
    /// Limits and prices that take the place of the built-in ones.
    #[serde(skip_serializing_if = "Models::is_empty")]
    pub models: Models,

    /// Use the best policy that needs no model, as [`Compactor::auto`](crate::Compactor::auto)
    /// does. The other options override its parts.
    pub auto: bool,
    /// Leave `auto` off where it is the default, which is in the proxy and in Python. When options
    /// are deserialized without this field, `"auto": false` sets it.
    pub no_auto: bool,
    /// Compact above this many tokens. The default is 20,000, or under `auto` the model's limit.
    pub max: Option<u64>,
    /// The tokens that the history may take beside the instructions and the tools. It is
    /// [soft](crate::Compactor::with_room). With it, `max` is by default the model's limit.
    pub room: Option<u64>,
    /// Compact down to this many tokens. The default is `max` if that is given, or else 10,000.
    /// Under `auto` it is [worked out](crate::Compactor::with_max) from `max`.
    pub target: Option<u64>,
    /// Leave this many tokens of the budget for the reply. It must be less than `max`.
    pub reserve: Option<u64>,
    /// Also compact above this many bytes in the request's body.
    pub max_bytes: Option<u64>,

    /// What stays beside the system prompt and the latest request. A leading [`Pin::None`] takes
    /// those two away.
    pub pin: Vec<Pin>,
    /// What stays or leaves as one. The default is [`Pairs::Tools`].
    #[serde(with = "words::choice")]
    pub pairs: Option<Pairs>,
    /// What to do when the messages that must stay pass `max`. The default is to shorten them.
    #[serde(with = "words::choice")]
    pub oversize: Option<Oversize>,
    /// Whether the history starts on a user's message. By default the format decides.
    pub start_on_user: Option<bool>,

    /// Take a user's message that starts with one of these as a tool's output.
    pub tool_output: Vec<String>,
    /// Shorten a result that passes this many tokens as it enters. Under `auto` there is a default.
    pub max_result: Option<u64>,
    /// The most tokens of earlier passages that come back beside one request, or 0 for none. The
    /// default is a sixth of `max`, up to 2,000. Needs `auto`.
    pub recall_tokens: Option<u64>,
    /// Turn old tool results into stubs before any message leaves.
    pub clear_tool_results: bool,
    /// Never clear this many of the newest results. The default is 1. Needs `clear_tool_results`.
    pub keep_results: Option<usize>,
    /// Never clear the results of these tools. Needs `clear_tool_results`.
    pub keep_tools: Vec<String>,

    /// What a compaction does with signed thinking. By default the model decides.
    #[serde(with = "words::choice")]
    pub thinking: Option<Thinking>,
    /// Place Anthropic's `cache_control` markers where they pay.
    pub cache_markers: bool,

    /// Keep one rolling summary of what leaves.
    #[serde(with = "words::choice")]
    pub summarize: Option<SummarizerKind>,
    /// Leave keys and passwords unmasked in summaries, in recalled passages and in the text for an
    /// embedder. Needs `summarize` or `auto`.
    pub keep_secrets: bool,
    /// The summary's share of the target. Needs `summarize` or `auto`.
    pub summary_tokens: Option<u64>,
    /// The OpenAI-compatible base URL that [`SummarizerKind::Model`] asks. It may hold a password,
    /// so `Debug` does not show it.
    pub summary_url: Option<String>,
    /// The model to ask there. Needs `summary_url`.
    pub summary_model: Option<String>,
    /// The text of the system prompt for that model. Needs `summary_url`.
    pub summary_prompt: Option<String>,
    /// That model's context size, in tokens. The default is 32,000. Needs `summary_url`.
    pub summary_context: Option<u64>,
    /// How many seconds one request to it may take. By default that is 60, and a whole summary
    /// may take 600; setting this lifts the second limit. Needs `summary_url`.
    pub summary_timeout: Option<f64>,
    /// The bearer token for that URL. It is unused if it is blank or no model is asked. It can be
    /// deserialized, but is never serialized nor shown by `Debug`.
    #[serde(skip_serializing)]
    pub summary_key: Option<String>,

    /// The OpenAI-compatible base URL of an embedding model, with which messages are also
    /// [found by meaning](crate::Compactor::with_embedder). It may hold a password, so `Debug` does
    /// not show it. Needs `auto`.
    pub embedding_url: Option<String>,
    /// The model to ask there. Needs `embedding_url`.
    pub embedding_model: Option<String>,
    /// How many seconds one call [may wait](crate::Compactor::with_embedding_timeout) for the
    /// embedder. By default that is 2 for a turn, and 600 for a single compaction. Needs an embedder.
    pub embedding_timeout: Option<f64>,
    /// The bearer token for that URL. It is treated as `summary_key` is.
    #[serde(skip_serializing)]
    pub embedding_key: Option<String>,
    #[serde(skip)]
    embedder: Option<embedding::GivenEmbedder>,

    /// Give the prompt that compacting turn by turn would have reached, so that caches hit.
    pub stable: bool,
    /// Read and report every message, even those that are certain to leave.
    pub whole: bool,
}

impl fmt::Debug for Options {
    /// Shows the serialized form, which has every field but the keys.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hidden = |url: &Option<String>| url.as_ref().map(|_| "[hidden]".into());
        let (summary_url, embedding_url) = (hidden(&self.summary_url), hidden(&self.embedding_url));
        let json = serde_json::to_string(&Self { summary_url, embedding_url, ..self.clone() });
        write!(f, "Options({})", json.map_err(|_| fmt::Error)?)
    }
}
