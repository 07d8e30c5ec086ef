//! The budget of a proxy that has no `max`, where the model's name does not settle it.

use history_proxy::{Proxy, agent::Compactor};
use serde_json::json;

use crate::common::*;

/// A request to `model` whose history has about 300,000 tokens, by the counts that come with it.
fn long_request(model: &str) -> String {
    let message = |at: usize| {
        let role = ["user", "assistant"][at % 2];
        json!({"role": role, "content": format!("Part {at}."), "token_count": 10_000})
    };
    json!({"model": model, "messages": Vec::from_iter((0..31).map(message))}).to_string()
}

#[tokio::test]
async fn a_header_raises_the_window() {
    let provider = Provider::willing().await;
    let proxy = Running::new(Proxy::new(Compactor::auto()), &provider.url).await;
    let send = async |beta: &str| {
        let request = proxy.post(CHAT, long_request("claude-sonnet-4-5"));
        outcome(&request.header("anthropic-beta", beta).send().await.unwrap())
    };
    assert!(send("context-management-2025-06-27").await.starts_with("compacted"));
    assert!(send("effort-2025-11-24, context-1m-2025-08-07").await.starts_with("unchanged"));
}

#[tokio::test]
async fn a_newer_model_has_the_limit_of_its_family() {
    let provider = Provider::willing().await;
    let proxy = Running::new(Proxy::new(Compactor::auto()), &provider.url).await;
    assert!(proxy.ask(&long_request("claude-opus-9")).await.starts_with("unchanged"));
    assert!(proxy.ask(&long_request("o9")).await.starts_with("compacted"));
}
