//! The `openai` preset, against OGX.

use history_source::http::{Api, HttpSource};
use history_source::{Loader, conformance};
use reqwest::Method;
use serde_json::{Value, json};

use crate::{client, reads_while_written, request, send, url, values};

struct Conversation(reqwest::Client, String);

impl Conversation {
    async fn new() -> Self {
        let client = client();
        let created = send(request(&client, Method::POST, "/v1/conversations", &json!({}))).await;
        Self(client, created["id"].as_str().unwrap().to_owned())
    }

    async fn add(&self, items: Value) {
        let path = format!("/v1/conversations/{}/items", self.1);
        send(request(&self.0, Method::POST, &path, &json!({ "items": items }))).await;
    }

    async fn say(&self, text: &str) {
        self.add(json!([{ "role": "user", "content": text }])).await;
    }
}

fn source(id: &str) -> HttpSource {
    let url = url("/v1/conversations/{conversation}/items?limit=5");
    HttpSource::with_secrets(&url, Some(id), Api::preset("openai").unwrap(), |_| None).unwrap()
}

#[tokio::test]
#[ignore = "needs OGX"]
async fn conforms() {
    let chat = Conversation::new().await;
    conformance::run(source(&chat.1), async |text| chat.say(text).await).await.unwrap();
}

#[tokio::test]
#[ignore = "needs OGX"]
async fn reads_while_a_writer_appends() {
    let chat = Conversation::new().await;
    chat.say("0").await;
    reads_while_written(source(&chat.1), async |text| chat.say(text).await).await;
}

#[tokio::test]
#[ignore = "needs OGX"]
async fn keeps_the_order_of_a_batch_with_tool_calls() {
    let chat = Conversation::new().await;
    let pairs = (0..6).map(|n| format!("call_{n}")).flat_map(|id| {
        [
            json!({ "type": "function_call", "call_id": id, "name": "look", "arguments": "{}" }),
            json!({ "type": "function_call_output", "call_id": id, "output": "seen" }),
        ]
    });
    let sent: Vec<_> = pairs.collect();
    chat.add(sent.clone().into()).await;

    let loaded = values(&Loader::new(source(&chat.1)).load().await.unwrap().records);
    let outline = |items: &[Value]| {
        Vec::from_iter(items.iter().map(|item| format!("{} {}", item["type"], item["call_id"])))
    };
    assert_eq!(outline(&loaded), outline(&sent));
}

#[tokio::test]
#[ignore = "needs OGX"]
async fn an_unknown_conversation_fails_with_the_servers_reason() {
    let id = format!("conv_{}", "0".repeat(48));
    let error = Loader::new(source(&id)).load().await.unwrap_err().to_string();
    assert!(error.starts_with("page 1: the server answered 404: "), "{error}");
    assert!(error.contains("not found"), "{error}");
}
