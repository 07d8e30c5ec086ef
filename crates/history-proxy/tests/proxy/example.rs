//! The example that puts the layer into `async-openai`.

use async_openai::{config::OpenAIConfig, types::chat::CreateChatCompletionRequest};
use history_proxy::Proxy;

use crate::common::*;

#[expect(dead_code, reason = "its `main` reads the terminal")]
#[path = "../../examples/async_openai.rs"]
mod shown;

#[tokio::test]
async fn the_client_keeps_all_and_the_provider_gets_what_fits() {
    let (provider, proxy) = (Provider::willing().await, Proxy::new(auto(2000)));
    let config = OpenAIConfig::new().with_api_base(&provider.url).with_api_key("made-up");
    let client = shown::client(config, &proxy);
    let mut request = CreateChatCompletionRequest { model: "gpt-5".into(), ..Default::default() };
    for n in 0..40 {
        let question = format!("Question {n}. {}", "Tell me more of it, please. ".repeat(20));
        assert_eq!(shown::ask(&client, &mut request, question).await.unwrap(), "Noted.");
    }
    assert_eq!((request.messages.len(), proxy.totals().requests), (80, 40));
    assert!(provider.seen().iter().all(|seen| seen.tokens() < 2200));
    assert_eq!(provider.last().headers["authorization"], "Bearer made-up");
}
