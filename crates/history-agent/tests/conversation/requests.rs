//! What one call's request brings: a system prompt, and a format.

use history_agent::format::{Codec, check};
use history_agent::{Format, Request};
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
async fn they_follow_the_stored_ones_in_that_call_alone() {
    let old = system(&"Be brief. ".repeat(20));
    let history = [vec![old.clone()], rounds(0..20), vec![system("A note."), user("Hi")]].concat();
    let (chat, _) = start(compactor(600, 300), history).await;
    let stored = context(&chat).await;
    let same = json!({"role": "developer", "content": [{"type": "text", "text": old["content"]}]});
    let same = chat.context(&request(&json!({"messages": [same]}))).await.unwrap();
    assert_eq!((sent(&same), same.report().tokens), (sent(&stored), stored.report().tokens));

    let new = chat.context(&request(&json!({"messages": [system("Be kind.")]}))).await.unwrap();
    assert_eq!(sent(&new), [&[old, system("Be kind.")], &sent(&stored)[1..]].concat());
    assert_eq!(sent(&context(&chat).await), sent(&stored));
}

#[tokio::test]
async fn a_server_that_takes_one_system_message_gets_the_texts_joined() {
    let (brief, kind) = (system("Be brief."), system("Be kind."));
    let listed = json!({"role": "developer", "content": [{"type": "text", "text": "Be kind."}]});
    for (stored, given) in [
        (vec![brief.clone()], vec![kind.clone()]),
        (vec![brief.clone()], vec![listed]),
        (vec![], vec![brief, kind]),
    ] {
        let (chat, _) = start(compactor(600, 300), [stored, vec![user("Hi")]].concat()).await;
        for model in ["qwen3.5", "mistral-large-2512", "gemma-3-27b"] {
            let request = request(&json!({"model": model, "messages": given}));
            let context = chat.context(&request).await.unwrap();
            assert_eq!(sent(&context), [system("Be brief.\n\nBe kind."), user("Hi")], "{model}");
            let codec = Codec::without_vocabulary(Format::Chat, Some(model));
            assert_eq!(check(&codec, &request, context.messages()), [], "{model}");
        }
    }
}

#[tokio::test]
async fn a_joined_system_message_keeps_a_cache_marker() {
    let marked =
        json!({"type": "text", "text": "Be kind.", "cache_control": {"type": "ephemeral"}});
    let (chat, _) = start(compactor(600, 300), vec![system("Be brief."), user("Hi")]).await;
    let body = json!({"model": "qwen3.5", "messages": [{"role": "system", "content": [marked]}]});
    let context = chat.context(&request(&body)).await.unwrap();
    let content = json!([{"type": "text", "text": "Be brief."}, marked]);
    assert_eq!(sent(&context), [json!({"role": "system", "content": content}), user("Hi")]);
}

#[tokio::test]
async fn a_model_whose_provider_cannot_read_the_stored_format_gets_its_own() {
    for (format, body, expected) in [
        (Format::Chat, json!({"model": "claude-opus-4-8", "max_tokens": 9}), Format::Anthropic),
        (Format::Responses, json!({"model": "gemini-3-pro"}), Format::Gemini),
        (Format::Anthropic, json!({"model": "gpt-5"}), Format::Chat),
        (Format::Gemini, json!({"model": "o3"}), Format::Chat),
        (Format::Anthropic, json!({"model": "chatgpt-4o-latest"}), Format::Chat),
        (Format::Anthropic, json!({"model": "mistral-large-latest"}), Format::Chat),
        (Format::Responses, json!({"model": "codestral-2508"}), Format::Chat),
        (Format::Gemini, json!({"model": "grok-4"}), Format::Chat),
        (Format::Anthropic, json!({"model": "grok-4"}), Format::Anthropic),
        (Format::Anthropic, json!({"model": "devstral:latest"}), Format::Anthropic),
        (Format::Chat, json!({"model": "mistral-large-latest"}), Format::Chat),
        (Format::Chat, json!({"model": "gemini-3-pro"}), Format::Chat),
        (Format::Chat, json!({"model": "anthropic/claude-opus-4.8"}), Format::Chat),
        (Format::Chat, json!({"model": "claude-opus-4-8", "stream_options": {}}), Format::Chat),
        (Format::Anthropic, json!({"model": "gpt-5", "system": "Be brief."}), Format::Anthropic),
        (Format::Anthropic, json!({"model": "gpt-oss-120b"}), Format::Anthropic),
    ] {
        let (chat, store) = start(compactor(600, 300), round(format, 0).into()).await;
        assert_eq!(chat.context(&request(&body)).await.unwrap().format(), expected, "{body}");
        let named = open(&store, compactor(600, 300).with_format(format)).await;
        assert_eq!(named.context(&request(&body)).await.unwrap().format(), format);
    }
}

#[tokio::test]
async fn a_request_of_another_format_than_the_compactor_names_is_refused() {
    let (chat, store) = start(compactor(600, 300).with_format(Format::Chat), rounds(0..20)).await;
    let before = store.now().await;
    for other in [json!({"contents": []}), json!({"system": "Hi"}), json!({"input": []})] {
        let error = chat.context(&request(&other)).await.unwrap_err();
        assert!(error.to_string().contains("the request is in"));
    }
    assert_eq!(store.now().await, before);
}
