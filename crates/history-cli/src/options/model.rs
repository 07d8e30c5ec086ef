//! The flags that say whose counts and rules hold.

use history_agent::Options;
use history_format::Server;

#[derive(clap::Args)]
pub struct ModelOptions {
    /// The model to count and check for, whichever the input names; the input's field stays
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Whose rules to meet: openai, anthropic, google, mistral, gemma, qwen, vllm or generic
    /// [default: by the model's name]
    #[arg(long, value_name = "NAME")]
    server: Option<Server>,
}

impl ModelOptions {
    /// The default options, with the model and the server.
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.model = self.model.clone();
        options.server = self.server;
        options
    }
}
