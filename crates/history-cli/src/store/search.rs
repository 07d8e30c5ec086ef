//! `history-cli search`

use anyhow::Result;
use history_agent::{Found, time};
use history_format::Document;
use serde_json::json;

use super::place::{Place, embed_missing};
use crate::options::EmbedderOnly;
use crate::output::print;
use crate::terminal::{inert, plural, printable, say};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    at: Place,
    /// Words, of which none is syntax
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// The most messages to show
    #[arg(long, value_name = "N", default_value_t = 20)]
    limit: usize,
    /// Write the whole messages with their ids and times, as a JSON array
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    embedder: EmbedderOnly,
}

pub async fn run(Args { at, text, limit, json, embedder }: Args) -> Result<()> {
    let chat = at.open(embedder.compactor()?).await?;
    embed_missing(&chat).await;
    let found = chat.search(&text, limit).await?;
    print(if json { as_json(&found) } else { as_lines(&found, &text) })?;
    say(format_args!("found {}", plural(found.len(), "message")));
    Ok(())
}

fn as_lines(found: &[Found], text: &str) -> String {
    let line = |it: &Found| {
        format!("{}\t{}\t{}\n", printable(&it.id), it.role, printable(it.excerpt(text, 160)))
    };
    found.iter().map(line).collect()
}

fn as_json(found: &[Found]) -> String {
    let hit = |it: &Found| {
        let (id, time) = (json!(it.id), json!(it.time.map(time::format)));
        format!(r#"{{"id":{id},"time":{time},"message":{}}}"#, it.json)
    };
    inert(&Document::default().write(found.iter().map(hit)))
}
