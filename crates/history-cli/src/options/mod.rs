//! The options that say how to read, count and compact, and the compactor that they make.

mod maybe;
mod numbers;
mod summary;

use std::path::PathBuf;

use anyhow::Result;
use clap::ValueEnum;
use history_agent::{Compactor, Thinking};
use history_core::{Budget, Message, Rules};
use history_format::{Document, Format, Request};
use history_policy::{
    ClearToolResults, KeepPairs, Oversize, PinFirstUser, PinId, PinLatestUser, PinSystem, Policy,
};

use crate::{input, terminal, usage};
pub use {maybe::Maybe, numbers::seconds};
use {numbers::tokens, summary::SummaryOptions};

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

impl RequestOptions {
    pub fn compactor(&self, budget: Budget) -> Compactor {
        Compactor::new(budget)
            .maybe(self.format, Compactor::with_format)
            .maybe(self.model.as_ref(), Compactor::with_model)
    }

    pub fn read(&self) -> Result<Option<Request>> {
        self.request.as_deref().map(input::read_request).transpose()
    }

    pub fn apply(&self, mut document: Document) -> Result<Document> {
        if let Some(request) = self.read()? {
            document.set_request(request);
        }
        Ok(document)
    }
}

impl PolicyOptions {
    pub fn compactor(&self, request: &RequestOptions) -> Result<Compactor> {
        let mut policy = self.bare_policy()?;
        if self.clear_tool_results {
            let clear =
                ClearToolResults::new().maybe(self.keep_results, ClearToolResults::keep_newest);
            policy =
                policy.with_reducer(self.keep_tools.iter().fold(clear, ClearToolResults::except));
        }
        let policy = policy.maybe(self.summary.reducer()?, Policy::with_reducer);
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
        if self.summary.asks_a_model() {
            terminal::say(
                "hint: with --stable the model is asked again for every past compaction, and its \
                 words will differ; `history-cli context` keeps them",
            );
        }
    }

    pub fn pinned_ids(&self) -> impl Iterator<Item = &str> {
        self.pin.iter().filter_map(|pin| if let Pin::Id(id) = pin { Some(&**id) } else { None })
    }

    pub fn paths(&self) -> impl Iterator<Item = &std::path::Path> {
        self.summary.prompt_file().into_iter()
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
