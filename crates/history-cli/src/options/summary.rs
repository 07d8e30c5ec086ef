//! The options that choose the summarizer.

use std::path::{Path, PathBuf};
use std::{env, time::Duration};

use anyhow::{Context, Result};
use clap::ValueEnum;
use history_policy::{Digest, Model, Summarize};

use super::Maybe;
use super::numbers::{seconds, tokens};
use crate::{input, usage};

/// Only this variable is read, so that a key meant for one provider is never sent to another.
const SUMMARY_KEY: &str = "HISTORY_SUMMARY_KEY";

#[derive(clap::Args)]
#[command(next_help_heading = "Summary")]
pub struct SummaryOptions {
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
    /// How long one request to it may take [default: 60, and 600 for a whole summary]
    #[arg(long, value_name = "SECONDS", value_parser = seconds, requires = "summary_url")]
    summary_timeout: Option<Duration>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Summarizer {
    Digest,
    Model,
}

impl SummaryOptions {
    pub fn asks_a_model(&self) -> bool {
        matches!(self.summarize, Some(Summarizer::Model))
    }

    pub fn prompt_file(&self) -> Option<&Path> {
        self.summary_prompt.as_deref()
    }

    pub fn reducer(&self) -> Result<Option<Summarize>> {
        let summarize = match (self.summarize, &self.summary_url) {
            (None, _) => return Ok(None),
            // Each request has its own limit, which one on the whole could only undercut.
            (Some(Summarizer::Model), Some(url)) if self.summary_timeout.is_some() => {
                Summarize::new(self.model(url)?).with_timeout(Duration::MAX)
            }
            (Some(Summarizer::Model), Some(url)) => Summarize::new(self.model(url)?),
            (Some(_), Some(_)) => return Err(usage("--summary-url is for --summarize model")),
            (Some(_), None) => Summarize::new(Digest),
        };
        Ok(Some(summarize.maybe(self.summary_tokens, Summarize::with_allowance)))
    }

    fn model(&self, url: &str) -> Result<Model> {
        // A server with one model takes any name.
        let model =
            Model::new(url, self.summary_model.as_deref().unwrap_or("default")).map_err(usage)?;
        let key = env::var(SUMMARY_KEY).ok().filter(|key| !key.trim().is_empty());
        let read =
            |path: &PathBuf| input::read_text(path).with_context(|| path.display().to_string());
        let prompt = self.summary_prompt.as_ref().map(read).transpose()?;
        Ok(model
            .maybe(key.as_deref().map(str::trim), Model::with_key)
            .maybe(prompt, Model::with_prompt)
            .maybe(self.summary_context, Model::with_context_size)
            .maybe(self.summary_timeout, Model::with_timeout))
    }
}
