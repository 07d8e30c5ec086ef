//! A request to count tokens counts the prompt that would be sent.

use serde_json::{Value, json};

use crate::common::*;

async fn forwarded(proxy: &Running, provider: &Provider, path: &str, body: &Value) -> Value {
    proxy.post(path, body.to_string()).send().await.unwrap();
    serde_json::from_slice(&provider.last().body).unwrap()
}

#[tokio::test]
async fn a_count_gets_the_prompt_of_its_request_and_changes_nothing() {
    let talk = &messages("pumps", 60)[1..];
    let in_gemini = |it: &Value| json!({"role": if it["role"] == "user" { "user" } else { "model" }, "parts": [{"text": it["content"]}]});
    let contents = json!({"contents": Vec::from_iter(talk.iter().map(in_gemini))});
    for (path, count, body) in [
        (
            "/v1/messages",
            "/v1/messages/count_tokens?beta=true",
            json!({"model": "claude-opus-4-8", "messages": talk}),
        ),
        ("/v1/responses", "/v1/responses/input_tokens", json!({"model": "gpt-5", "input": talk})),
        (
            "/models/gemini-3-pro:generateContent",
            "/models/gemini-3-pro:countTokens",
            contents.clone(),
        ),
    ] {
        let provider = Provider::willing().await;
        let proxy = Running::at(4_000, &provider).await;
        let before = forwarded(&proxy, &provider, count, &body).await;
        assert_eq!((proxy.proxy.totals().requests, proxy.proxy.totals().memory_bytes), (0, 0));
        let prompt = forwarded(&proxy, &provider, path, &body).await;
        assert!(prompt.to_string().len() < body.to_string().len() / 2);
        assert_eq!(
            [before, forwarded(&proxy, &provider, count, &body).await],
            [prompt.clone(), prompt.clone()]
        );

        if body == contents {
            let wrapped =
                forwarded(&proxy, &provider, count, &json!({"generateContentRequest": body})).await;
            assert_eq!(wrapped, json!({"generateContentRequest": prompt}));
        }
    }
}
