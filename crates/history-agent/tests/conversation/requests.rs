//! What one call's request brings: a system prompt, and a format.

use history_agent::core::Fate;
use history_agent::{Error, Format, Request};
use serde_json::{Value, json};

use crate::common::*;

fn system(text: &str) -> Value {
    json!({"role": "system", "content": text})
}

fn request(body: &Value) -> Request {
    Request::parse(body.to_string()).unwrap()
}

#[tokio::test]
async fn the_requests_system_messages_lead_the_prompt_and_count() {
    let brief = system(&"Be brief. ".repeat(100));
    for (format, key) in [(Format::Chat, "messages"), (Format::Responses, "input")] {
        let history = Vec::from_iter((0..6).flat_map(|n| round(format, n)));
        let (chat, _) = start(compactor(600, 500), history).await;
        assert_eq!(context(&chat).await.report().compactions, 0);
        let context =
            chat.context(&request(&json!({key: [brief, user("Not this.")]}))).await.unwrap();
        assert_eq!(context.to_json().parse::<Value>().unwrap()[key][0], brief);
        assert!(!context.to_json().contains("Not this."));
        let report = context.report();
        assert!(report.compactions == 1 && report.reserved > 250 && report.tokens <= 500);
    }
}

#[tokio::test]
async fn they_stand_in_for_the_stored_ones_in_that_call_alone() {
    let old = system(&"Be brief. ".repeat(20));
    let history = [vec![old.clone()], rounds(0..20), vec![system("A note."), user("Hi")]].concat();
    let (chat, _) = start(compactor(600, 300), history).await;
    let same = chat.context(&request(&json!({"messages": [old]}))).await.unwrap();
    assert_eq!((same.report().compactions, same.report().messages[0].fate), (1, Fate::Dropped));
    let stored = context(&chat).await;
    assert_eq!((sent(&same), same.report().tokens), (sent(&stored), stored.report().tokens));

    let new = chat.context(&request(&json!({"messages": [system("Be kind.")]}))).await.unwrap();
    assert_eq!(sent(&new), [&[system("Be kind.")], &sent(&stored)[1..]].concat());
}

#[tokio::test]
async fn a_request_of_another_format_is_refused() {
    let (chat, store) = start(compactor(600, 300), vec![user("Hi")]).await;
    let gemini = request(&json!({"contents": []}));
    assert!(matches!(chat.context(&gemini).await, Err(Error::OtherFormat { .. })));

    chat.push_all(rounds(0..20), None).await.unwrap();
    let before = store.now().await;
    for other in [gemini, request(&json!({"system": "Hi"})), request(&json!({"input": []}))] {
        assert!(chat.context(&other).await.unwrap_err().to_string().contains("the request is in"));
    }
    assert_eq!(store.now().await, before);
}
