//! A provider that binds its thinking to all that precedes it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use axum::response::IntoResponse;
use history_proxy::Proxy;
use history_proxy::agent::Options;
use serde_json::{Value, json};

use crate::common::*;

fn signature(messages: &[Value]) -> String {
    let mut hasher = DefaultHasher::new();
    json!(messages).to_string().hash(&mut hasher);
    hasher.finish().to_string()
}

struct Client {
    provider: Provider,
    refusals: Arc<AtomicUsize>,
    model: &'static str,
    history: Vec<Value>,
}

impl Client {
    async fn new(model: &'static str) -> Self {
        let refusals = Arc::<AtomicUsize>::default();
        let counted = Arc::clone(&refusals);
        let provider = Provider::new(move |seen| {
            if seen.uri.path() == CHAT {
                return reply("The summary.", Value::Null);
            }
            let body: Value = serde_json::from_slice(&seen.body).unwrap();
            let messages = body["messages"].as_array().unwrap();
            let is_stale = |at: usize| {
                messages[at]["content"][0]["signature"]
                    .as_str()
                    .is_some_and(|it| it != signature(&messages[..at]))
            };
            if (0..messages.len()).any(is_stale) {
                counted.fetch_add(1, Relaxed);
                return error(400, "Invalid `signature` in `thinking` block.");
            }
            let thinking =
                json!({"type": "thinking", "thinking": "", "signature": signature(messages)});
            let content = json!([thinking, {"type": "text", "text": "Nothing new. ".repeat(60)}]);
            axum::Json(json!({"type": "message", "role": "assistant", "content": content, "stop_reason": "end_turn"})).into_response()
        });
        Self { provider: provider.await, refusals, model, history: Vec::new() }
    }

    async fn talk(&mut self, url: &str, turns: usize) {
        for _ in 0..turns {
            self.history.push(
                json!({"role": "user", "content": format!("Go on, {}.", self.history.len())}),
            );
            let body = json!({"model": self.model, "max_tokens": 100, "messages": self.history})
                .to_string();
            let response =
                client().post(format!("{url}/v1/messages")).body(body).send().await.unwrap();
            assert_eq!(response.status(), 200);
            let reply: Value = serde_json::from_str(&response.text().await.unwrap()).unwrap();
            self.history.push(json!({"role": "assistant", "content": reply["content"]}));
        }
    }

    async fn talk_through(&mut self, proxy: Proxy, turns: usize) {
        let running = Running::new(proxy, &self.provider.url).await;
        self.talk(&running.url, turns).await;
    }

    /// How often the provider refused, and whether its last prompt was compacted.
    fn outcome(&self) -> (usize, bool) {
        let last = self.provider.seen().into_iter().rfind(|it| it.uri.path() != CHAT).unwrap();
        (self.refusals.load(Relaxed), last.text().contains("<earlier_messages>"))
    }
}

#[tokio::test]
async fn joining_midway_and_restarting_with_another_budget_bring_no_refusal() {
    let mut client = Client::new("claude-opus-5-6").await;
    client.talk(&client.provider.url.clone(), 20).await;
    client.talk_through(Proxy::new(auto(4_000)), 10).await;
    client.talk_through(Proxy::new(auto(5_000)), 10).await;
    assert_eq!(client.outcome(), (0, true));
}

#[tokio::test]
async fn a_summary_that_is_prepared_ahead_brings_none() {
    let mut client = Client::new("claude-opus-5-6").await;
    let options = json!({"auto": true, "max": 4_000, "summarize": "model", "summary_url": format!("{}/v1", client.provider.url)});
    let options: Options = serde_json::from_value(options).unwrap();
    client.talk_through(Proxy::from_options(&options).unwrap(), 30).await;
    assert_eq!(client.outcome(), (0, true));
}

#[tokio::test]
async fn a_refusal_that_could_not_be_foreseen_is_met_once() {
    // Under the larger budget nothing shows that the thinking was made with compacted prompts.
    let mut client = Client::new("claude-opus-5-6").await;
    client.talk_through(Proxy::new(auto(4_000)), 20).await;
    client.talk_through(Proxy::new(auto(100_000)), 5).await;
    assert_eq!(client.outcome(), (1, false));
    assert_eq!(client.provider.last().text().matches("signature").count(), 4);

    let mut client = Client::new("an-alias").await;
    client.talk_through(Proxy::new(auto(4_000)), 50).await;
    assert_eq!(client.outcome(), (1, true));
}
