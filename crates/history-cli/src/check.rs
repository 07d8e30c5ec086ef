//! `history check`

use anyhow::{Context, Result};
use history_core::{Budget, Message};
use history_format::{Codec, Document, check};

use crate::input::{SOURCE_HELP, Source, SourceOptions};
use crate::options::RequestOptions;
use crate::terminal::{plural, printable, say};
use crate::{Status, output};

/// The arguments of the commands that only look at a conversation.
#[derive(clap::Args)]
pub struct Args {
    #[arg(help = SOURCE_HELP, default_value = "-")]
    source: Source,
    /// Write JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    request: RequestOptions,
    #[command(flatten)]
    from: SourceOptions,
}

impl Args {
    /// `adjust` may change the codec before it decodes.
    pub async fn read(
        &self,
        adjust: fn(Codec) -> Codec,
    ) -> Result<(Codec, Document, Vec<Message>)> {
        let document = self.request.apply(self.from.load(&self.source).await?.0)?;
        let place = || self.source.to_string();
        let codec =
            adjust(self.request.compactor(Budget::default()).codec(&document).with_context(place)?);
        let messages = document.decode(&codec).with_context(place)?;
        Ok((codec, document, messages))
    }
}

pub async fn run(args: Args) -> Result<Status> {
    // No rule is about tokens, so no vocabulary need be loaded.
    let (codec, document, messages) = args.read(|codec| codec.with_counter(|_: &str| 0)).await?;
    let findings = check(&codec, document.request(), &messages);
    output::print(match args.json {
        true => serde_json::to_string_pretty(&findings)? + "\n",
        false => findings.iter().map(|finding| printable(finding) + "\n").collect(),
    })?;
    let faults = findings.iter().filter(|finding| finding.kind.is_fault()).count();
    let verdict = if faults == 0 { "no faults".into() } else { plural(faults, "fault") };
    say(format_args!(
        "{verdict} in {} ({} format)",
        plural(messages.len(), "message"),
        codec.format()
    ));
    Ok(if faults == 0 { Status::Done } else { Status::Failed })
}
