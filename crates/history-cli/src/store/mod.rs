//! The commands for a store. Those of more than a few lines have a file of their own.

mod add;
mod context;
mod overlap;
mod place;
mod refusal;
mod reply;
mod search;

use anyhow::{Context, Result, bail};
use history_agent::Compactor;

use crate::terminal::{inert, plural, printable, say};
use crate::{database::connect, output::print, source::Source, status::Status};
use place::{Place, STORE_HELP, length};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Append the messages on standard input to a store, and print their ids
    Add(add::Args),
    /// Like compact, but resume from and save a store's checkpoint
    Context(Box<context::Args>),
    /// Store the reply in the response or stream on standard input, and record its usage
    Reply(reply::Args),
    /// Find stored messages by their words, best first
    Search(search::Args),
    /// Write a stored message
    Get {
        #[command(flatten)]
        at: Place,
        /// As add, search, a stub or a summary gave it
        #[arg(allow_hyphen_values = true)]
        id: String,
    },
    /// List a store's conversations, and how many messages each has
    List {
        #[arg(help = STORE_HELP)]
        store: Source,
    },
    /// Copy a stored conversation, or its start
    Fork {
        #[command(flatten)]
        at: Place,
        /// The new conversation
        #[arg(value_name = "NEW")]
        name: String,
        /// Leave out this message and all after it
        #[arg(long, value_name = "ID", allow_hyphen_values = true)]
        before: Option<String>,
    },
    /// Remove a stored message and all after it
    Undo {
        #[command(flatten)]
        at: Place,
        /// The first message to remove
        #[arg(long, value_name = "ID", allow_hyphen_values = true)]
        before: String,
    },
    /// Erase a stored message's content for good, also from summaries and the index
    Redact {
        #[command(flatten)]
        at: Place,
        /// As add, search, a stub or a summary gave it
        #[arg(allow_hyphen_values = true)]
        id: String,
    },
    /// Remove a stored conversation for good
    Delete {
        #[arg(help = STORE_HELP)]
        store: Source,
        /// Which conversation
        #[arg(long, value_name = "ID", allow_hyphen_values = true)]
        conversation: String,
    },
}

pub async fn run(command: Command) -> Result<Status> {
    match command {
        Command::Add(args) => add::run(args).await?,
        Command::Context(args) => return context::run(*args).await,
        Command::Reply(args) => reply::run(args).await?,
        Command::Search(args) => search::run(args).await?,
        Command::Get { at, id } => {
            let found = at.open(Compactor::default()).await?.get(&id).await?;
            print(
                inert(&found.with_context(|| format!("there is no message {id:?}"))?.json) + "\n",
            )?;
        }
        Command::List { store } => {
            let listed = connect(&store, false).await?.list("", usize::MAX).await?.into_iter();
            print(String::from_iter(
                listed.map(|it| format!("{}\t{}\n", printable(it.name), it.messages)),
            ))?;
        }
        Command::Fork { at, name, before } => {
            let fork = at.open(Compactor::default()).await?.fork(name, before.as_deref()).await?;
            say(format_args!("copied {}", plural(length(&fork).await?, "message")));
        }
        Command::Undo { at, before } => {
            let removed = at.open(Compactor::default()).await?.undo(&before).await?;
            say(format_args!("removed {}", plural(removed, "message")));
        }
        Command::Redact { at, id } => {
            let ids = at.open(Compactor::default()).await?.redact(&id).await?;
            say(format_args!("redacted {}", ids.join(", ")));
        }
        Command::Delete { store, conversation } => {
            if !connect(&store, false).await?.delete(&conversation).await? {
                bail!("{store}: there is no conversation {conversation:?}");
            }
            say(format_args!("deleted {conversation:?}"));
        }
    }
    Ok(Status::Done)
}
