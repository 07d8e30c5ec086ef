//! The example agent's loop, against a scripted model.

use history_agent::{Conversation, Request};
use serde_json::{Value, json};
use tokio::{runtime::Handle, task::block_in_place};

use crate::common::*;

#[allow(dead_code, reason = "its `main` runs against a real model")]
#[path = "../../examples/agent.rs"]
mod agent;

async fn answer(chat: &Conversation, url: &str) -> String {
    let (client, mut said) = (reqwest::Client::builder().no_proxy().build().unwrap(), Vec::new());
    agent::answer(chat, &Request::default(), &client, url, &mut said).await.unwrap();
    String::from_utf8(said).unwrap()
}

#[tokio::test]
async fn the_agent_gets_over_an_overflow_and_recalls_what_left() {
    let history = [vec![user("My locker code is 7741.")], rounds(0..7), vec![user("What was it?")]];
    let (chat, _) = start(compactor(2_000, 400), history.concat()).await;
    assert!(context(&chat).await.to_json().len() > 3_000);

    let url = serve(|body| {
        let request: Value = serde_json::from_str(&body).unwrap();
        let newest = request["messages"].as_array().unwrap().last().unwrap();
        let reply = match newest["content"].as_str() {
            _ if body.len() > 3_000 => {
                return (400, json!({"error": {"code": "context_length_exceeded"}}).to_string());
            }
            Some(found) if newest["role"] == "tool" => assistant(found),
            _ => call("r1", "recall_history", r#"{"query":"locker code"}"#),
        };
        (200, stream(reply, "stop"))
    });
    let said = answer(&chat, &url.await).await;
    assert!(said.ends_with("h1 user: My locker code is 7741.\n"), "{said}");
    assert!(!sent(&context(&chat).await).contains(&user("My locker code is 7741.")));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_agent_asks_again_when_a_message_arrives_while_the_model_replies() {
    let (chat, _) = start(compactor(2_000, 400), vec![user("One?")]).await;
    let other = chat.clone();
    let url = serve(move |body| {
        let second = other.push(json!({"id": "q2", "role": "user", "content": "Two?"}));
        block_in_place(|| Handle::current().block_on(second)).unwrap();
        let said = if body.contains("Two?") { "Both." } else { "One." };
        (200, stream(assistant(said), "stop"))
    });
    answer(&chat, &url.await).await;
    assert_eq!(sent(&context(&chat).await), [user("One?"), user("Two?"), assistant("Both.")]);
}
