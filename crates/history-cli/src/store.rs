//! The commands for a store: `add`, `context`, `search`, `get`, `list`, `fork` and `delete`.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use history_agent::{Compactor, Conversation, Error, Found};
use history_format::{Document, Format, Request};
use history_source::store::{PostgresStore, SqliteStore, Store};

use crate::compact::Files;
use crate::input::{Source, read_stdin};
use crate::options::{Maybe, PolicyOptions, RequestOptions};
use crate::output::{Outputs, print};
use crate::terminal::{inert, number, plural, printable, say};
use crate::{Status, usage};

const DEFAULT: &str = "default";
const STORE_HELP: &str = "A SQLite file or a Postgres URL";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Append the messages on standard input to a store, and print their ids
    Add {
        #[command(flatten)]
        at: Place,
        /// Makes it safe to repeat this command, even if the messages have no ids
        #[arg(long, allow_hyphen_values = true)]
        key: Option<String>,
        /// plain, chat, responses, anthropic or gemini [default: detected]
        #[arg(long)]
        format: Option<Format>,
    },
    /// Like compact, but resume from and save a store's checkpoint
    Context(Box<ContextArgs>),
    /// Find stored messages by their words, best first
    Search {
        #[command(flatten)]
        at: Place,
        /// Words, of which none is syntax
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// The most messages to show
        #[arg(long, value_name = "N", default_value_t = 20)]
        limit: usize,
        /// Write the whole messages with their ids, as a JSON array
        #[arg(long)]
        json: bool,
    },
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
    /// Remove a stored conversation for good
    Delete {
        #[arg(help = STORE_HELP)]
        store: Source,
        /// Which conversation
        #[arg(long, value_name = "ID", allow_hyphen_values = true)]
        conversation: String,
    },
}

#[derive(clap::Args)]
pub struct Place {
    #[arg(help = STORE_HELP)]
    store: Source,
    /// Which conversation [default: "default"; when reading, also the only one]
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    conversation: Option<String>,
}

#[derive(clap::Args)]
pub struct ContextArgs {
    #[command(flatten)]
    at: Place,
    #[command(flatten)]
    files: Files,
    /// Compact what was added since the checkpoint turn by turn, rather than at once
    #[arg(long)]
    stable: bool,
    /// Forget the checkpoint first, so that a larger budget or a new pin brings messages back
    #[arg(long)]
    reset: bool,
    #[command(flatten)]
    policy: PolicyOptions,
    #[command(flatten)]
    request: RequestOptions,
}

pub async fn run(command: Command) -> Result<Status> {
    match command {
        Command::Add { at, key, format } => add(&at, key.as_deref(), format).await?,
        Command::Context(args) => return context(*args).await,
        Command::Search { at, text, limit, json } => {
            let found = at.open(Compactor::default()).await?.search(&text, limit).await?;
            print(if json { as_json(&found)? } else { as_lines(&found, &text) })?;
            say(format_args!("found {}", plural(found.len(), "message")));
        }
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
        Command::Delete { store, conversation } => {
            if !connect(&store, false).await?.delete(&conversation).await? {
                bail!("{store}: there is no conversation {conversation:?}");
            }
            say(format_args!("deleted {conversation:?}"));
        }
    }
    Ok(Status::Done)
}

async fn add(at: &Place, key: Option<&str>, format: Option<Format>) -> Result<()> {
    // Read first, so that bad input creates no store, and an error can give its line.
    let read = || -> Result<Document> {
        let document = Document::parse(read_stdin()?)?;
        document.validate(format.map_or_else(|| document.detect(), Ok)?)?;
        Ok(document)
    };
    let document = read().with_context(|| Source::Stdin.to_string())?;
    let (store, name) = (connect(&at.store, true).await?, at.conversation.as_deref());
    let compactor = Compactor::default().maybe(format, Compactor::with_format);
    let chat = Conversation::open(store, name.unwrap_or(DEFAULT), compactor).await?;
    let appended = chat.push_all(document.messages(), key).await?;

    print(String::from_iter(appended.ids.iter().map(|id| printable(id) + "\n")))?;
    if *document.request() != Request::default() {
        say("hint: only the messages are stored; give the rest of the body to context --request");
    }
    let known = match appended.ids.len() - appended.added {
        0 => String::new(),
        known => format!("; {} already there", number(known)),
    };
    say(format_args!("added {}{known}", plural(appended.added, "message")));
    Ok(())
}

async fn context(args: ContextArgs) -> Result<Status> {
    let ContextArgs { at, files, stable, reset, policy, request } = args;
    let (compactor, body) = (policy.compactor(&request)?, request.read()?);
    let inputs = at.store.path().into_iter().chain(request.request.as_deref());
    let destination = files.open(Outputs::beside(inputs.chain(policy.paths())))?;
    policy.hint_if_sliding();

    let chat = at.open(if stable { compactor.stable() } else { compactor }).await?;
    if reset {
        chat.reset().await?;
    }
    let context = chat.context(&body.clone().unwrap_or_default()).await;
    if let Err(Error::DamagedCheckpoint { .. }) = context {
        say("hint: run this again with --reset");
    }
    let context = context?;
    let messages = context.messages();
    for id in policy.pinned_ids() {
        if messages.iter().all(|message| message.id.as_deref() != Some(id)) {
            say(format_args!(
                "warning: the pinned id {id} is unknown, or left before it was pinned"
            ));
        }
    }
    let prompt = match body {
        Some(_) => context.to_json() + "\n",
        None => Document::default().write(messages.iter().map(|message| &message.json)),
    };
    destination.deliver(&inert(&prompt), context.report(), length(&chat).await?.try_into().ok())
}

impl Place {
    async fn open(&self, compactor: Compactor) -> Result<Conversation> {
        let (store, name) = existing(&self.store, self.conversation.as_deref()).await?;
        Conversation::open(store, name, compactor).await.with_context(|| self.store.to_string())
    }
}

/// The store at `source`, and the conversation in it that is meant.
pub async fn existing(source: &Source, name: Option<&str>) -> Result<(Arc<dyn Store>, String)> {
    let (store, wanted) = (connect(source, false).await?, name.unwrap_or(DEFAULT));
    if store.state(wanted).await.with_context(|| source.to_string())?.is_some() {
        return Ok((store, wanted.into()));
    }
    match (name, &store.list("", 2).await.with_context(|| source.to_string())?[..]) {
        (None, [only]) => Ok((store, only.name.clone())),
        (None, []) => bail!("{source}: it has no conversation"),
        (None, _) => Err(usage(format!(
            "{source} has several conversations; choose one with --conversation \
             (history-cli list shows them)"
        ))),
        (Some(name), _) => bail!("{source}: there is no conversation {name:?}"),
    }
}

async fn connect(source: &Source, create: bool) -> Result<Arc<dyn Store>> {
    fn shared(store: impl Store + 'static) -> Arc<dyn Store> {
        Arc::new(store)
    }
    // A connection string of another kind must not become a file, named with its password.
    let path = source.path().filter(|path| {
        let text = path.to_string_lossy();
        !text.contains("://") && !text.contains("password=")
    });
    let store = match (source, path) {
        (Source::Postgres(url), _) if create => PostgresStore::connect(url).await.map(shared),
        (Source::Postgres(url), _) => PostgresStore::connect_existing(url).await.map(shared),
        (_, Some(path)) if create => SqliteStore::open(path).await.map(shared),
        (_, Some(path)) => SqliteStore::open_existing(path).await.map(shared),
        _ => return Err(usage("a store is a SQLite file or a postgres:// URL")),
    };
    store.with_context(|| source.to_string())
}

async fn length(chat: &Conversation) -> Result<u64> {
    Ok(chat.store().state(chat.name()).await?.map_or(0, |state| state.messages))
}

fn as_lines(found: &[Found], text: &str) -> String {
    let line = |it: &Found| {
        format!("{}\t{}\t{}\n", printable(&it.id), it.role, printable(it.excerpt(text, 160)))
    };
    found.iter().map(line).collect()
}

fn as_json(found: &[Found]) -> Result<String> {
    let hit = |it: &Found| {
        Ok(format!(r#"{{"id":{},"message":{}}}"#, serde_json::to_string(&it.id)?, it.json))
    };
    Ok(inert(&Document::default().write(found.iter().map(hit).collect::<Result<Vec<_>>>()?)))
}
