//! The options that say how to read, count and compact, and the compactor that they make.

use std::{env, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use clap::ValueEnum;
use history_agent::{Compactor, Thinking};
use history_core::{Budget, Message, Rules};
use history_format::{Document, Format, Request};
use history_policy::{
    ClearToolResults, Digest, KeepPairs, Model, Oversize, PinFirstUser, PinId, PinLatestUser,
    PinSystem, Policy, Summarize,
};

use crate::{input, terminal, usage};

/// Only this variable is read, so that a key meant for one provider is never sent to another.
const SUMMARY_KEY: &str = "HISTORY_SUMMARY_KEY";

#[derive(clap::Args)]
#[command(next_help_heading = "Request")]
pub struct RequestOptions {
    /// plain, chat, responses, anthropic or gemini [default: detected]
    #[arg(long)]
    format: Option<Format>,
    /// The model to count and check for, whichever the input names; the input's field stays
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// A request body to put the messages in; its tools and system prompt count
    #[arg(long, value_name = "FILE")]
    pub request: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Policy")]
pub struct PolicyOptions {
    /// Compact above this many tokens; alone it is a single limit [default: 20k]
    #[arg(long, value_name = "N", value_parser = tokens)]
    max: Option<u64>,
    /// Compact down to this many tokens [default: 10k]
    #[arg(long, value_name = "N", value_parser = tokens)]
    target: Option<u64>,
    /// Leave this many tokens of the budget for the reply
    #[arg(long, value_name = "N", value_parser = tokens)]
    reserve: Option<u64>,
    /// Add first-user or id:ID to the pins system,latest-user; a leading none clears them
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = pin)]
    pin: Vec<Pin>,
    /// What stays or leaves as one
    #[arg(long, default_value = "tools")]
    pairs: Pairs,
    /// What to do when the messages that must stay pass --max
    #[arg(long, default_value = "shorten")]
    oversize: OversizeChoice,
    /// Start on a user's message [default for anthropic and gemini]
    #[arg(long)]
    start_on_user: bool,
    /// Start on any message
    #[arg(long, conflicts_with = "start_on_user")]
    no_start_on_user: bool,
    /// Turn old tool results into stubs before any message leaves
    #[arg(long)]
    clear_tool_results: bool,
    /// Never clear the newest N results [default: 1]
    #[arg(long, value_name = "N", requires = "clear_tool_results")]
    keep_results: Option<usize>,
    /// Never clear the results of these tools
    #[arg(long, value_name = "LIST", value_delimiter = ',', requires = "clear_tool_results")]
    keep_tools: Vec<String>,
    /// What a compaction does with signed thinking [default: by the model]
    #[arg(long)]
    thinking: Option<ThinkingChoice>,
    /// Place Anthropic's cache_control markers where they pay
    #[arg(long)]
    cache_markers: bool,
    #[command(flatten)]
    summary: SummaryOptions,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Summary")]
struct SummaryOptions {
    /// Keep one rolling summary of what leaves
    #[arg(long)]
    summarize: Option<Summarizer>,
    /// The summary's share of the target [default: a quarter, or up to 2,000 of a small one]
    #[arg(long, value_name = "N", value_parser = tokens, requires = "summarize")]
    summary_tokens: Option<u64>,
    /// An OpenAI-compatible base URL, ending in /v1; any key is read from HISTORY_SUMMARY_KEY
    #[arg(long, value_name = "URL", requires = "summarize", required_if_eq("summarize", "model"))]
    summary_url: Option<String>,
    /// The model to ask there
    #[arg(long, value_name = "NAME", requires = "summary_url")]
    summary_model: Option<String>,
    /// A file with the system prompt for that model
    #[arg(long, value_name = "FILE", requires = "summary_url")]
    summary_prompt: Option<PathBuf>,
    /// That model's context size; more is folded in pieces [default: 32k, less if it refuses]
    #[arg(long, value_name = "N", value_parser = tokens, requires = "summary_url")]
    summary_context: Option<u64>,
    /// How long one request to it may take [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, requires = "summary_url")]
    summary_timeout: Option<Duration>,
}

#[derive(Clone, PartialEq)]
enum Pin {
    None,
    System,
    LatestUser,
    FirstUser,
    Id(String),
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Pairs {
    Tools,
    Turns,
    None,
}

#[derive(Clone, Copy, ValueEnum)]
enum OversizeChoice {
    Shorten,
    Keep,
    Error,
}

#[derive(Clone, Copy, ValueEnum)]
enum ThinkingChoice {
    Keep,
    Strip,
}

#[derive(Clone, Copy, ValueEnum)]
enum Summarizer {
    Digest,
    Model,
}

impl RequestOptions {
    pub fn compactor(&self, budget: Budget) -> Compactor {
        let compactor =
            self.format.into_iter().fold(Compactor::new(budget), Compactor::with_format);
        self.model.iter().fold(compactor, Compactor::with_model)
    }

    pub fn read(&self) -> Result<Option<Request>> {
        self.request.as_deref().map(input::read_request).transpose()
    }

    pub fn apply(&self, mut document: Document) -> Result<Document> {
        self.read()?.into_iter().for_each(|request| document.set_request(request));
        Ok(document)
    }
}

impl PolicyOptions {
    pub fn compactor(&self, request: &RequestOptions) -> Result<Compactor> {
        let mut policy = self.bare_policy()?;
        if self.clear_tool_results {
            let clear = self
                .keep_results
                .into_iter()
                .fold(ClearToolResults::new(), ClearToolResults::keep_newest);
            policy =
                policy.with_reducer(self.keep_tools.iter().fold(clear, ClearToolResults::except));
        }
        let policy = self.summary.reducer()?.into_iter().fold(policy, Policy::with_reducer);
        Ok(self.finish(request.compactor(self.budget()?).with_policy(policy)))
    }

    /// The same rules as a window that slides at `max`, to compare with.
    pub fn sliding_window(&self, request: &RequestOptions) -> Result<Compactor> {
        let budget = self.budget()?;
        let single = Budget::new(budget.max(), budget.max())?.reserve(budget.reserved());
        let policy = self.bare_policy()?.with_oversize(Oversize::Shorten);
        Ok(self.finish(request.compactor(single).with_policy(policy)))
    }

    pub fn budget(&self) -> Result<Budget> {
        let default = Budget::default();
        let max = self.max.unwrap_or(default.max());
        let budget = Budget::new(max, self.target.or(self.max).unwrap_or(default.target()))
            .map_err(usage)?;
        match self.reserve.unwrap_or(0) {
            reserve if reserve < max => Ok(budget.reserve(reserve)),
            reserve => Err(usage(format!("--reserve {reserve} leaves nothing of --max {max}"))),
        }
    }

    /// For the commands that compact turn after turn.
    pub fn hint_if_sliding(&self) {
        if let (Some(max), None) = (self.max, self.target) {
            terminal::say(format_args!(
                "hint: with --max alone the window slides every turn, and prompt caches miss; add --target {}",
                max.div_ceil(2)
            ));
        }
    }

    /// For the commands that start from the first turn each time.
    pub fn hint_if_asking_again(&self) {
        if matches!(self.summary.summarize, Some(Summarizer::Model)) {
            terminal::say(
                "hint: with --stable the model is asked again for every past compaction, and its \
                 words will differ; `history context` keeps them",
            );
        }
    }

    pub fn pinned_ids(&self) -> impl Iterator<Item = &str> {
        self.pin.iter().filter_map(|pin| if let Pin::Id(id) = pin { Some(&**id) } else { None })
    }

    pub fn paths(&self) -> impl Iterator<Item = &std::path::Path> {
        self.summary.summary_prompt.as_deref().into_iter()
    }

    fn bare_policy(&self) -> Result<Policy<Message>> {
        let mut pins = vec![&Pin::System, &Pin::LatestUser];
        for (at, pin) in self.pin.iter().enumerate() {
            match pin {
                Pin::None if at == 0 => pins.clear(),
                Pin::None => return Err(usage("in --pin, none must come first")),
                _ if !pins.contains(&pin) => pins.push(pin),
                _ => {}
            }
        }
        let rules = pins.into_iter().fold(Rules::new(), |rules, pin| match pin {
            Pin::None => rules,
            Pin::System => rules.with(PinSystem),
            Pin::LatestUser => rules.with(PinLatestUser),
            Pin::FirstUser => rules.with(PinFirstUser),
            Pin::Id(id) => rules.with(PinId::new(id)),
        });
        let rules = match self.pairs {
            Pairs::Tools => rules.with(KeepPairs::tools()),
            Pairs::Turns => rules.with(KeepPairs::turns()),
            Pairs::None => rules,
        };
        Ok(Policy::from(rules).with_oversize(match self.oversize {
            OversizeChoice::Shorten => Oversize::Shorten,
            OversizeChoice::Keep => Oversize::Keep,
            OversizeChoice::Error => Oversize::Error,
        }))
    }

    fn finish(&self, mut compactor: Compactor) -> Compactor {
        if self.pairs == Pairs::None {
            compactor = compactor.without_format_rules();
        }
        if self.start_on_user || self.no_start_on_user {
            compactor = compactor.with_start_on_user(self.start_on_user);
        }
        if self.cache_markers {
            compactor = compactor.with_cache_markers();
        }
        match self.thinking {
            Some(ThinkingChoice::Keep) => compactor.with_thinking(Thinking::Keep),
            Some(ThinkingChoice::Strip) => compactor.with_thinking(Thinking::Strip),
            None => compactor,
        }
    }
}

impl SummaryOptions {
    fn reducer(&self) -> Result<Option<Summarize>> {
        let summarize = match (self.summarize, &self.summary_url) {
            (None, _) => return Ok(None),
            (Some(Summarizer::Model), Some(url)) => Summarize::new(self.model(url)?),
            (Some(_), Some(_)) => return Err(usage("--summary-url is for --summarize model")),
            (Some(_), None) => Summarize::new(Digest),
        };
        Ok(Some(self.summary_tokens.into_iter().fold(summarize, Summarize::with_allowance)))
    }

    fn model(&self, url: &str) -> Result<Model> {
        // A server with one model takes any name.
        let model =
            Model::new(url, self.summary_model.as_deref().unwrap_or("default")).map_err(usage)?;
        let key = env::var(SUMMARY_KEY).ok().filter(|key| !key.trim().is_empty());
        let read =
            |path: &PathBuf| input::read_text(path).with_context(|| path.display().to_string());
        let prompt = self.summary_prompt.as_ref().map(read).transpose()?;
        let model = key.iter().map(|key| key.trim()).fold(model, Model::with_key);
        let model = prompt.into_iter().fold(model, Model::with_prompt);
        let model = self.summary_context.into_iter().fold(model, Model::with_context_size);
        Ok(self.summary_timeout.into_iter().fold(model, Model::with_timeout))
    }
}

/// `20000`, `20_000`, `20k`, `1.5m`
pub fn tokens(text: &str) -> Result<u64, String> {
    let plain = text.trim().replace('_', "").to_ascii_lowercase();
    let (number, zeros) = [("k", 3), ("m", 6)]
        .into_iter()
        .find_map(|(suffix, zeros)| Some((plain.strip_suffix(suffix)?, zeros)))
        .unwrap_or((&plain, 0));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = (!whole.is_empty() && fraction.len() <= zeros)
        .then(|| format!("{whole}{fraction:0<zeros$}"));
    let parsed = digits.and_then(|digits| digits.parse().ok());
    parsed.ok_or_else(|| "expected a whole number of tokens, such as 20000, 20_000 or 20k".into())
}

pub fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=1e7).contains(seconds));
    seconds
        .map(Duration::from_secs_f64)
        .ok_or_else(|| "expected a positive number of seconds".into())
}

fn pin(text: &str) -> Result<Pin, String> {
    Ok(match (text.trim(), text.trim().strip_prefix("id:")) {
        ("none", _) => Pin::None,
        ("system", _) => Pin::System,
        ("latest-user", _) => Pin::LatestUser,
        ("first-user", _) => Pin::FirstUser,
        (_, Some(id)) if !id.is_empty() => Pin::Id(id.into()),
        _ => return Err("the pins are system, latest-user, first-user, id:ID and none".into()),
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn token_counts_as_people_write_them() {
        for (text, count) in
            [("20000", 20_000), ("20_000", 20_000), ("20K", 20_000), ("1.5m", 1_500_000)]
        {
            assert_eq!(super::tokens(text), Ok(count));
        }
        for text in ["", "k", "-5", "20.000", "1.2345k", "20,000", "99999999999999999k"] {
            assert!(super::tokens(text).is_err(), "{text}");
        }
    }
}
