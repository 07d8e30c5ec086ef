//! `history-cli add`

use anyhow::{Context, Result};
use history_agent::{Compactor, Conversation};
use history_format::{Document, Format, Request};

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
    let read = || -> Result<(Document, bool)> {
        let (document, has_body) = match Contents::parse(read_stdin()?, format, Expect::One)? {
            Contents::Documents(mut documents) => {
                let document = documents.pop().unwrap_or_default();
                let has_body = *document.request() != Request::default();
                (document, has_body)
            }
            Contents::Log(log) => {
                // Among several, the name in the store also says which one to take.
                let wanted = at.conversation.as_deref().filter(|_| log.recordings.len() > 1);
                (logs::one_document(&log, wanted)?, false)
            }
        };
        validate(&document, format)?;
        Ok((document, has_body))
    };
    let (document, has_body) = read().with_context(|| Source::Stdin.to_string())?;
    let (store, name) = (connect(&at.store, true).await?, at.conversation.as_deref());
    let compactor = Compactor::default().maybe(format, Compactor::with_format);
    let chat = Conversation::open(store, name.unwrap_or(DEFAULT), compactor).await?;
    let appended = chat.push_all(document.messages(), key.as_deref()).await?;

    print(String::from_iter(appended.ids.iter().map(|id| printable(id) + "\n")))?;
    if has_body {
        say("hint: only the messages are stored; give the rest of the body to context --request");
    }
    let known = match appended.ids.len() - appended.added {
        0 => String::new(),
        known => format!("; {} already there", number(known)),
    };
    say(format_args!("added {}{known}", plural(appended.added, "message")));
    Ok(())
}
