//! What goes in: messages, responses and other sources.

use history_agent::core::Part;
use history_agent::source::{Fault, Loader, MemorySource, Record, Retry};
use history_agent::store::{Store, StoreError};
use history_agent::{Error, Format, Request};
use serde_json::json;

use crate::common::*;

#[tokio::test]
async fn an_id_or_a_key_makes_a_push_idempotent() {
    let (chat, store) = start(compactor(600, 300), Vec::new()).await;
    let question = json!({"id": 7, "role": "user", "content": "Hi"});
    assert_eq!(
        [chat.push(&question).await.unwrap(), chat.push(&question).await.unwrap()],
        ["7"; 2]
    );
    let other = chat.push(json!({"id": 7, "role": "user", "content": "Bye"})).await;
    assert!(matches!(other, Err(Error::Store(StoreError::IdTaken(_)))));
    assert_ne!(chat.push(user("Hi")).await.unwrap(), chat.push(user("Hi")).await.unwrap());

    let first = chat.push_all(rounds([1]), Some("k")).await.unwrap();
    let again = chat.push_all(rounds([1]), Some("k")).await.unwrap();
    assert_eq!((first.added, again.added, first.ids), (4, 0, again.ids));
    assert_eq!(store.now().await.messages, 7);
}

#[tokio::test]
async fn a_batch_with_a_message_that_cannot_be_read_is_refused_whole() {
    let (chat, store) = start(compactor(600, 300), rounds([0])).await;
    for bad in [
        "{",
        "[]",
        r#"{"content":"Who said this?"}"#,
        r#"{"role":"user","content":"Hi","token_count":-1}"#,
        r#"{"role":"assistant","tool_calls":[{"function":{"name":"f"}}]}"#,
    ] {
        let error = chat.push_all([&user("Fine.").to_string(), bad], None).await.unwrap_err();
        assert!(error.to_string().contains("message 2"), "{bad}: {error}");
    }
    assert_eq!(store.now().await.messages, 4);
}

#[tokio::test]
async fn no_push_leaves_a_conversation_that_cannot_be_read() {
    let pairs = PROVIDERS.into_iter().flat_map(|first| PROVIDERS.map(|second| (first, second)));
    for ((first, second), taken) in pairs.flat_map(|pair| [(pair, 1), (pair, 4)]) {
        let (chat, _) = start(compactor(600, 300), round(first, 0)[..taken].to_vec()).await;
        let pushed = chat.push_all(round(second, 1), None).await;
        // A question alone is the same in all formats but Gemini's.
        let is_open = taken == 1 && first != Format::Gemini && second != Format::Gemini;
        assert_eq!(pushed.is_ok(), first == second || is_open, "{first}, {second}, {taken}");
        assert_eq!(chat.push(user("Hi")).await.is_ok(), first != Format::Gemini);
        context(&chat).await;
    }
}

#[tokio::test]
async fn the_format_is_remembered_when_the_messages_that_told_it_have_left() {
    let mut history = round(Format::Responses, 0).to_vec();
    history.extend((0..40).map(|_| user("Anyone there?")));
    let (chat, _) = start(compactor(100, 50), history).await;
    context(&chat).await;
    assert!(context(&chat).await.to_json().starts_with(r#"{"input":[{"#));
}

#[tokio::test]
async fn a_context_in_another_format_does_no_lasting_harm() {
    let named = |format| compactor(600, 300).with_format(format);
    let text = vec![json!({"role": "system", "content": "Be brief."}), user("Hi")];
    let (chat, store) = start(named(Format::Chat), text.clone()).await;
    let claude = open(&store, named(Format::Anthropic)).await;
    assert_eq!(sent(&context(&claude).await)[0], user("Be brief."));
    assert_eq!(sent(&context(&chat).await), text);

    chat.push_all(rounds([0]), None).await.unwrap();
    let error = claude.context(&Request::default()).await.unwrap_err();
    assert_eq!(error.to_string(), "the conversation is in the chat format, not anthropic");
    assert!(matches!(claude.push(user("Hi")).await, Err(Error::OtherFormat { .. })));
    assert_eq!(sent(&context(&chat).await), [text, rounds([0])].concat());
}

#[tokio::test]
async fn each_providers_response_is_pushed_as_its_messages() {
    for format in PROVIDERS {
        let [question, reply, found, _] = round(format, 0);
        let response = match format {
            Format::Responses => json!({"output": [reply], "usage": {"input_tokens": 50}}),
            Format::Anthropic => json!({"id": "msg_1", "type": "message", "role": "assistant",
                "content": reply["content"], "stop_reason": "tool_use", "usage": {"input_tokens": 50}}),
            Format::Gemini => {
                json!({"candidates": [{"content": reply}], "usageMetadata": {"promptTokenCount": 50}})
            }
            _ => {
                json!({"choices": [{"index": 0, "message": reply}], "usage": {"prompt_tokens": 50}})
            }
        };
        let (chat, _) =
            start(compactor(600, 300).with_format(format), vec![question.clone()]).await;
        let asked = context(&chat).await;
        let pushed = chat.push_response(&asked, &response.to_string()).await.unwrap();
        assert!(matches!(&pushed[0].parts[..], [Part::Call { name, .. }] if name == "track"));
        assert_eq!(chat.push_response(&asked, &response.to_string()).await.unwrap(), pushed);

        chat.push(&found).await.unwrap();
        let next = context(&chat).await;
        assert_eq!(sent(&next), [question, reply, found], "{format}");
        assert_eq!(next.report().tokens, 50 + pushed[0].tokens + next.messages()[2].tokens);
    }
}

#[tokio::test]
async fn a_response_without_a_reply_stores_nothing() {
    let (chat, store) = start(compactor(600, 300), vec![user("Hi")]).await;
    let asked = chat.context(&Request::default()).await.unwrap();
    for (body, said) in [
        (r#"{"error":{"message":"Slow down"}}"#, r#""Slow down""#),
        (r#"{"choices":[]}"#, "choices"),
        ("\x1b[2J<h1>Bad gateway</h1>", r#""\u{1b}[2J<h1>Bad gateway</h1>""#),
    ] {
        let error = chat.push_response(&asked, body).await.unwrap_err();
        assert!(matches!(error, Error::NoReply(_)) && error.to_string().contains(said), "{error}");
    }
    assert_eq!(store.now().await.messages, 1);
}

#[tokio::test]
async fn it_starts_from_a_source_and_catches_up_after_a_restart() {
    for has_ids in [true, false] {
        // Every message says the same, so only an id or a place tells them apart.
        let record = |n: u64| Record::new(has_ids.then(|| format!("m{n}")), user("Hi").to_string());
        let source = MemorySource::new((1..=25).map(record)).with_page_size(10);
        let (chat, store) = start(compactor(600, 300), Vec::new()).await;
        assert_eq!(chat.catch_up("old", &Loader::new(source.clone())).await.unwrap(), 25);
        context(&chat).await;

        (26..=28).for_each(|n| source.push(record(n)));
        let (chat, requests) = (open(&store, compactor(600, 300)).await, source.requests());
        assert_eq!(chat.catch_up("old", &Loader::new(source.clone())).await.unwrap(), 3);
        assert_eq!(source.requests() - requests, 1);
        assert_eq!(chat.catch_up("old", &Loader::new(source.clone())).await.unwrap(), 0);
        let newest = store.read("c1", 28..=99).await.unwrap();
        assert_eq!(
            Vec::from_iter(newest.iter().map(|it| &it.id)),
            [if has_ids { "m28" } else { "old-28" }]
        );
    }
}

#[tokio::test]
async fn a_source_that_fails_half_way_is_caught_up_with_later() {
    let records = (0..1500).map(|_| Record::new(None, user("Hi").to_string()));
    let source = MemorySource::new(records).with_page_size(100).with_fault(13, Fault::Permanent);
    let loader = Loader::new(source).with_retry(Retry::default().with_attempts(1));
    let (chat, store) = start(compactor(600, 300), Vec::new()).await;
    assert!(matches!(chat.catch_up("old", &loader).await, Err(Error::Load(_))));
    assert_eq!(chat.catch_up("old", &loader).await.unwrap(), 1500 - 1024);
    assert_eq!(store.now().await.messages, 1500);
}
