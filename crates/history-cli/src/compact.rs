//! `history-cli compact`

use std::{path::PathBuf, thread};

use anyhow::{Context, Result};
use history_agent::Report;
use history_core::{Editor, Fate};
use history_format::{Codec, Document, Format};

use crate::Status;
use crate::input::{Input, SOURCE_HELP, Source, SourceOptions};
use crate::options::{PolicyOptions, RequestOptions};
use crate::output::{Output, Outputs, deliver, is_closed_pipe};
use crate::terminal::{number, plural, say};

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = SOURCE_HELP, default_value = "-")]
    source: Source,
    #[command(flatten)]
    files: Files,
    /// Give the prompt that compacting turn by turn would have reached, so that caches hit
    #[arg(long)]
    stable: bool,
    /// Read, repair and count every message and page, even those that are certain to leave
    #[arg(long)]
    whole: bool,
    #[command(flatten)]
    policy: PolicyOptions,
    #[command(flatten)]
    request: RequestOptions,
    #[command(flatten)]
    from: SourceOptions,
}

#[derive(clap::Args)]
pub struct Files {
    /// Write to this file, which is replaced whole or not at all
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write what became of each message, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

/// Where a prompt and its report go.
pub struct Destination {
    output: Option<Output>,
    report: Option<Output>,
}

pub async fn run(
    Args { source, files, stable, whole, policy, request, from }: Args,
) -> Result<Status> {
    let mut compactor = policy.compactor(&request)?;
    let inputs = source.path().into_iter().chain(request.request.as_deref());
    let destination =
        files.open(Outputs::beside(inputs.chain(from.paths()).chain(policy.paths())))?;
    if stable {
        policy.hint_if_sliding();
        policy.hint_if_asking_again();
        compactor = compactor.stable();
    }
    let input = from.open(&source).await?;
    // A file is at hand anyway, so its report may as well cover all of it.
    if whole || (files.report.is_some() && matches!(input, Input::Bytes(_))) {
        compactor = compactor.whole();
    }
    let (compacted, total) = match input {
        Input::Bytes(bytes) => {
            load_vocabulary_meanwhile(&bytes);
            let document =
                request.apply(Document::parse(bytes).with_context(|| source.to_string())?)?;
            let total = document.len();
            (compactor.compact(document).await, Some(total))
        }
        Input::Pages(loader) => (compactor.compact_source(&loader, request.read()?).await, None),
    };
    let compacted = compacted.with_context(|| source.to_string())?;

    let report = compacted.report();
    for id in policy.pinned_ids() {
        if report.messages.iter().all(|outcome| outcome.id.as_deref() != Some(id)) {
            say(format_args!("warning: no message has the pinned id {id}"));
        }
    }
    destination.deliver(&compacted.to_json(), report, total)
}

/// Loading the usual vocabulary takes about as long as parsing a large file, so the two overlap.
fn load_vocabulary_meanwhile(bytes: &[u8]) {
    const LARGE: usize = 4 << 20;
    // A wrong guess only costs time or memory.
    let is_counted = || {
        let end = String::from_utf8_lossy(&bytes[bytes.len() - (64 << 10)..]);
        end.contains("\"token_count\"") || end.contains("\"tokens\"")
    };
    if bytes.len() >= LARGE && !is_counted() {
        let _ = thread::Builder::new().spawn(|| Codec::new(Format::Chat, None).count("."));
    }
}

impl Files {
    pub fn open(&self, mut outputs: Outputs) -> Result<Destination> {
        let output = outputs.open(self.output.as_deref())?;
        Ok(Destination { output, report: outputs.open(self.report.as_deref())? })
    }
}

impl Destination {
    /// `total` is the number of messages, where the report does not tell.
    pub fn deliver(self, prompt: &str, report: &Report, total: Option<usize>) -> Result<Status> {
        // Written first and put in place last, so that either both are there or neither is.
        let mut file = self.report;
        if let Some(file) = &mut file {
            file.write(&(serde_json::to_string_pretty(report)? + "\n"))?;
        }
        let delivered = deliver(self.output, prompt);
        if delivered.as_ref().err().is_none_or(is_closed_pipe) {
            file.map(Output::finish).transpose()?;
        }
        delivered?;
        tell_of_mishaps(report, "");
        say(account(report, total));
        Ok(if report.over_by > 0 { Status::OverMax } else { Status::Done })
    }
}

/// Each line starts with `place`.
pub fn tell_of_mishaps(report: &Report, place: &str) {
    const MOST: usize = 5;
    report.repairs.iter().take(MOST).for_each(|it| say(format_args!("{place}repaired {it}")));
    if report.repairs.len() > MOST {
        say(format_args!("{place}and {}", plural(report.repairs.len() - MOST, "more repair")));
    }
    if !report.repairs.is_empty() && !report.whole && report.pages.is_some() {
        say(format_args!("{place}those numbers count only the messages read; --whole reads all"));
    }
    report.warnings.iter().for_each(|warning| say(format_args!("{place}warning: {warning}")));
}

fn account(report: &Report, total: Option<usize>) -> String {
    let kept = report.count(Fate::Kept) + report.count(Fate::Edited);
    let mut line = match report.whole.then_some(report.messages.len()).or(total) {
        Some(total) => format!("kept {} of {}", number(kept), plural(total, "message")),
        None => format!("kept {}", plural(kept, "message")),
    };
    for fate in [Fate::Edited, Fate::Summarized].into_iter().filter(|fate| report.count(*fate) > 0)
    {
        line += &format!(", {} {fate}", number(report.count(fate)));
    }
    let estimated = if report.estimate { " (estimated)" } else { "" };
    line += &format!("; {}{estimated}", plural(report.tokens, "token"));
    line += &match report.over_by {
        0 => format!(" of at most {}", number(report.max)),
        over => format!(", {} over the max of {}", number(over), number(report.max)),
    };
    line + &report
        .pages
        .map(|pages| format!("; read {}", plural(pages, "page")))
        .unwrap_or_default()
}
