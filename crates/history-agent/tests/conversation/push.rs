//! What goes in: messages, and the format that they settle.

use history_agent::store::{Batch, Entry, Store, StoreError};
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
    assert!(matches!(other, Err(Error::Store(StoreError::IdTaken { .. }))));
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
        // A question alone is the same in all formats but Gemini's and Converse. A history in
        // Converse may yet follow one, which is then repaired.
        let tells = matches!(first, Format::Gemini | Format::Converse);
        let is_open = taken == 1 && !tells && second != Format::Gemini;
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
async fn of_two_formats_that_are_pushed_at_once_one_is_refused() {
    let gemini = round(Format::Gemini, 0).to_vec();
    let claude = round(Format::Anthropic, 0).to_vec();
    let races = [
        (vec![], &gemini, rounds([1])),
        (vec![], &gemini, vec![user("Hi")]),
        (vec![user("Hi")], &claude, rounds([1])),
    ];
    for ((before, one, other), delay) in
        races.iter().flat_map(|race| (0..12).map(move |n| (race, n)))
    {
        let (chat, _) = start(compactor(600, 300), before.clone()).await;
        let late = async {
            for _ in 0..delay {
                tokio::task::yield_now().await;
            }
            chat.push_all(other, None).await
        };
        let (first, second) = tokio::join!(chat.push_all(*one, None), late);
        assert_ne!(first.is_ok(), second.is_ok(), "{delay}: {other:?}");
        assert_eq!(context(&chat).await.report().warnings, [""; 0]);
    }
}

#[tokio::test]
async fn a_format_is_not_settled_that_cannot_read_an_older_message() {
    let both = json!({"role": "user", "content": "hi", "parts": [{"text": "hi"}]});
    let (chat, _) = start(compactor(600, 300), vec![user("hi"), both]).await;
    let pushed = chat.push(json!({"role": "model", "parts": [{"text": "Hello."}]})).await;
    assert!(matches!(pushed, Err(Error::OtherFormat { found: Format::Gemini, .. })));
}

#[tokio::test]
async fn a_stored_message_that_cannot_be_read_is_quoted_and_reported() {
    let (chat, store) = start(compactor(600, 300), Vec::new()).await;
    let [question, ..] = round(Format::Gemini, 0);
    let odd = [question, user("Hi"), json!(null), result("a", "Found.")];
    let odd = odd.map(|it| Entry::new(it.to_string().replace("null", r#"{"event":"joined"}"#)));
    store.append("c1", Batch::new(odd)).await.unwrap();
    let first = context(&chat).await;
    assert_eq!((first.format(), first.report().warnings.len()), (Format::Gemini, 3));
    assert!(first.report().warnings[0].contains(r#""h2""#));
    assert_eq!(sent(&first)[1]["parts"][0]["text"], "[A message in another format, from user]\nHi");
    assert_eq!(context(&chat).await.to_json(), first.to_json());
}
