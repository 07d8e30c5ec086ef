//! What goes in: messages, and the format that they settle.

use history_agent::store::{Batch, Entry, Store, StoreError};
use history_agent::{Error, Format};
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
        chat.push_all(round(second, 1), None).await.unwrap();
        chat.push(user("Hi")).await.unwrap();
        let context = context(&chat).await;
        // A question alone is the same in all formats but Gemini's and Converse.
        let tells = taken == 4 || matches!(first, Format::Gemini | Format::Converse);
        assert_eq!(context.format(), if tells { first } else { second }, "{taken}");
        assert!(context.to_json().contains("P1Q") && context.report().warnings.is_empty());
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
    assert_eq!(sent(&context(&claude).await)[2..], round(Format::Anthropic, 0));
    assert_eq!(sent(&context(&chat).await), [text, rounds([0])].concat());
}

#[tokio::test]
async fn of_two_formats_that_are_pushed_at_once_both_are_read() {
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
        assert!(first.is_ok() && second.is_ok(), "{delay}: {other:?}");
        let context = context(&chat).await;
        assert!(context.to_json().contains("P0Q") && context.report().warnings.is_empty());
    }
}

#[tokio::test]
async fn older_messages_that_show_no_format_are_converted_once_it_is_geminis() {
    let (chat, _) = start(compactor(600, 300), vec![user("Hi")]).await;
    let answer = json!({"role": "model", "parts": [{"text": "Hello."}]});
    chat.push(&answer).await.unwrap();
    let question = json!({"role": "user", "parts": [{"text": "Hi"}]});
    assert_eq!(sent(&context(&chat).await), [question, answer]);
}

#[tokio::test]
async fn a_stored_message_that_cannot_be_read_is_quoted_and_reported() {
    let (chat, store) = start(compactor(600, 300), Vec::new()).await;
    let [question, ..] = round(Format::Gemini, 0);
    let odd = [question, user("Hi"), json!(null), result("a", "Found.")];
    let odd = odd.map(|it| Entry::new(it.to_string().replace("null", r#"{"event":"joined"}"#)));
    store.append("c1", Batch::new(odd)).await.unwrap();
    let first = context(&chat).await;
    assert_eq!((first.format(), first.report().warnings.len()), (Format::Gemini, 1));
    assert!(first.report().warnings[0].contains(r#""h3""#));
    let quoted = "[A message in another format, from other]\n{\"event\":\"joined\"}";
    assert_eq!(sent(&first)[2]["parts"][0]["text"], quoted);
    assert_eq!(context(&chat).await.to_json(), first.to_json());
}
