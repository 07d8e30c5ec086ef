//! `history-cli add`

use anyhow::{Context, Result};
use history_agent::{Compactor, Conversation};
use history_format::{Document, Format, Request};
use history_source::logs::Log;

use super::place::Place;
use crate::database::{DEFAULT, connect};
use crate::input::{Contents, Expect, logs, validate};
use crate::terminal::{number, plural, printable, say};
use crate::{maybe::Maybe, output::print, read::read_stdin, source::Source};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    at: Place,
    /// Makes it safe to repeat this command, even if the messages have no ids
    #[arg(long, allow_hyphen_values = true)]
    key: Option<String>,
    /// plain, chat, responses, anthropic, gemini or converse [default: detected]
    #[arg(long)]
    format: Option<Format>,
}

pub async fn run(Args { at, key, format }: Args) -> Result<()> {
    // Read first, so that bad input creates no store, and an error can give its line.
    let read = || -> Result<Document> {
        let document = match Contents::parse(read_stdin()?, format, Expect::One)? {
            Contents::Documents(mut documents) => documents.pop().unwrap_or_default(),
            Contents::Log(log) => pick(&log, at.conversation.as_deref())?,
        };
        validate(&document, format)?;
        Ok(document)
    };
    let document = read().with_context(|| Source::Stdin.to_string())?;
    let (store, name) = (connect(&at.store, true).await?, at.conversation.as_deref());
    let compactor = Compactor::default().maybe(format, Compactor::with_format);
    let chat = Conversation::open(store, name.unwrap_or(DEFAULT), compactor).await?;
    let appended = chat.push_all(document.messages(), key.as_deref()).await?;

    print(String::from_iter(appended.ids.iter().map(|id| printable(id) + "\n")))?;
    if *document.request() != Request::default() {
        say(
            "hint: only the messages are stored; give the model, instructions and tools to context --request",
        );
    }
    let known = match appended.ids.len() - appended.added {
        0 => String::new(),
        known => format!("; {} already there", number(known)),
    };
    say(format_args!("added {}{known}", plural(appended.added, "message")));
    Ok(())
}

/// Among several conversations, the `name` in the store also says which one to take.
fn pick(log: &Log, name: Option<&str>) -> Result<Document> {
    let wanted = name.filter(|_| log.recordings.len() > 1);
    if wanted.is_some_and(|wanted| logs::find(log, wanted).is_empty()) {
        say("hint: to store one under a name of your own, pick it with fetch and pipe that to add");
    }
    logs::one_document(log, wanted)
}
