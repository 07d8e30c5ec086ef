//! `history-cli replay`

mod hash;
mod html;
mod run;
mod tally;
mod values;

use std::path::PathBuf;

use anyhow::{Context, Result};
use history_format::Document;
use serde_json::json;

use crate::input::{Input, SourceOptions, load_pages};
use crate::options::{PolicyOptions, RequestOptions};
use crate::output::{Outputs, deliver};
use crate::source::{SOURCE_HELP, Source};
use crate::terminal::{plural, say};
use crate::{destination::tell_of_mishaps, status::Status};
use run::Run;
use tally::{Comparison, Prices};

#[derive(clap::Args)]
pub struct Args {
    #[arg(help = format!("{SOURCE_HELP}; a file may hold one conversation a line"), required = true, value_name = "SOURCE")]
    sources: Vec<Source>,
    /// Write the figures as JSON
    #[arg(long)]
    json: bool,
    /// Write the figures to this file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write the request as it would have been sent before each of the model's replies, one a line
    #[arg(long, value_name = "FILE")]
    prompts: Option<PathBuf>,
    /// Write a page that shows each turn, message and summary
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write what became of each message in the end, as JSON; one line a conversation
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    #[command(flatten)]
    prices: Prices,
    #[command(flatten)]
    policy: PolicyOptions,
    #[command(flatten)]
    request: RequestOptions,
    #[command(flatten)]
    from: SourceOptions,
}

pub async fn run(args: Args) -> Result<Status> {
    let Args { sources, policy, request, from, prices, .. } = &args;
    let ours = policy.compactor(request.options())?;
    let sliding = |max| policy.sliding_window(request, max);
    let body = request.read()?;
    let inputs = sources.iter().filter_map(Source::path).chain(request.request.as_deref());
    let mut outputs = Outputs::beside(inputs.chain(from.paths()).chain(policy.paths()));
    let (output, mut prompts) =
        (outputs.open(args.output.as_deref())?, outputs.open(args.prompts.as_deref())?);
    let (page, mut reports) =
        (outputs.open(args.html.as_deref())?, outputs.open(args.report.as_deref())?);
    policy.hint_if_sliding();

    let (mut all, mut sections, mut conversations) = (Comparison::default(), String::new(), 0);
    for source in sources {
        let documents = match from.open(source).await? {
            Input::Bytes(bytes) => Document::parse_many(bytes).map_err(Into::into),
            Input::Pages(loader) => load_pages(&loader).await.map(|(document, _)| vec![document]),
        };
        let documents = documents.with_context(|| source.to_string())?;
        let several = documents.len() > 1;
        for (at, mut document) in documents.into_iter().enumerate() {
            let name = if several {
                format!("{source}, conversation {}", at + 1)
            } else {
                source.to_string()
            };
            if let Some(body) = &body {
                document.set_request(body.clone());
            }
            let run = Run::play(&ours, sliding, document, prompts.as_mut(), page.is_some()).await;
            let run = run.with_context(|| name.clone())?;
            tell_of_mishaps(&run.report, &format!("{name}: "));
            if let Some(reports) = &mut reports {
                reports.write(&(serde_json::to_string(&run.report)? + "\n"))?;
            }
            if page.is_some() {
                sections += &html::section(&name, &run, prices);
            }
            all.add(&run.comparison);
            conversations += 1;
        }
    }

    [prompts, reports].into_iter().flatten().try_for_each(|file| file.finish())?;
    if page.is_some() {
        deliver(page, &html::page(&sections, (conversations > 1).then_some(&all), prices))?;
    }
    let figures = match args.json {
        true => format!(
            "{:#}\n",
            json!({"conversations": conversations, "turns": all.ours.turns, "strategies": all.to_json(prices)})
        ),
        false => all.to_text(prices),
    };
    deliver(output, &figures)?;
    let over = match all.ours.over_max {
        0 => String::new(),
        turns => format!("; {} over the max", plural(turns, "prompt")),
    };
    say(format_args!(
        "replayed {} of {}{over}",
        plural(all.ours.turns, "turn"),
        plural(conversations, "conversation")
    ));
    Ok(if over.is_empty() { Status::Done } else { Status::OverMax })
}
