//! The flags that say what the messages are, and what request they go in.

use std::path::PathBuf;

use anyhow::Result;
use history_agent::Options;
use history_format::{Document, Format, Request, Server};

use crate::read::read_request;

#[derive(clap::Args)]
#[command(next_help_heading = "Request")]
pub struct RequestOptions {
    /// plain, chat, responses, anthropic, gemini or converse [default: detected]
    #[arg(long)]
    format: Option<Format>,
    /// The model to count and check for, whichever the input names; the input's field stays
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Whose rules to meet: openai, anthropic, google, mistral, gemma, qwen, vllm or generic
    /// [default: by the model's name]
    #[arg(long, value_name = "NAME")]
    server: Option<Server>,
    /// A request body to put the messages in; its tools and system prompt count
    #[arg(long, value_name = "FILE")]
    pub request: Option<PathBuf>,
}

impl RequestOptions {
    /// The default options, with the format, the model and the server.
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.format = self.format;
        options.model = self.model.clone();
        options.server = self.server;
        options
    }

    pub fn read(&self) -> Result<Option<Request>> {
        self.request.as_deref().map(read_request).transpose()
    }

    pub fn apply(&self, mut document: Document) -> Result<Document> {
        if let Some(request) = self.read()? {
            document.set_request(request);
        }
        Ok(document)
    }
}
