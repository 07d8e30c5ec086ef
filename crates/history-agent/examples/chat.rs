//! Answers each line of its input, and prints the reply as it streams: `chat BASE_URL MODEL`.

use history_agent::{Compactor, Conversation, Request, format::Accumulator, store::SqliteStore};
use serde_json::json;
use std::io::{Write, stdin, stdout};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [_, url, model] = &Vec::from_iter(std::env::args())[..] else {
        return Err("usage: chat BASE_URL MODEL".into());
    };
    let (client, key) = (reqwest::Client::new(), std::env::var("API_KEY").unwrap_or_default());
    let compactor = Compactor::auto().with_max(32_000);
    let chat = Conversation::open(SqliteStore::open("chat.db").await?, "c1", compactor).await?;
    // All of the request but its messages. Tools and a system prompt would go here too.
    let request = json!({"model": model, "max_completion_tokens": 200, "stream": true});
    let request = Request::parse(request.to_string())?;

    for line in stdin().lines() {
        chat.push(json!({"role": "user", "content": line?})).await?;
        let context = chat.context(&request).await?; // compacts if the prompt passes 32,000 tokens

        let post = client.post(format!("{url}/chat/completions")).bearer_auth(&key);
        let post = post.header("content-type", "application/json").body(context.to_json());
        let (mut response, mut reply) = (post.send().await?, Accumulator::new(context.format()));
        while let Some(bytes) = response.chunk().await? {
            let words = reply.push(&bytes).replace(|c: char| c.is_control() && c != '\n', " ");
            write!(stdout(), "{words}").and_then(|()| stdout().flush())?;
        }
        chat.push_reply(&context, reply.finish()).await?;
        writeln!(stdout())?;
    }
    Ok(())
}
