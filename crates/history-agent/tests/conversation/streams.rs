//! Replies that were streamed, assembled by an SDK, or received by another process.

use history_agent::format::{Reply, ReplyError, Stop, Usage};
use history_agent::{Error, Format};
use serde_json::json;

use crate::common::*;

fn refund() -> serde_json::Value {
    call("r1", "refund", r#"{"order":"A7"}"#)
}

fn read(body: &str) -> Result<Reply, ReplyError> {
    Reply::parse(Format::Chat, body)
}

#[tokio::test]
async fn a_streamed_call_is_stored_once_and_offered() {
    let (chat, store) = start(compactor(600, 300), vec![user("Refund A7.")]).await;
    let (asked, body) = (context(&chat).await, stream(refund(), "tool_calls"));
    let replied = chat.push_reply(&asked, read(&body)).await.unwrap();
    assert_eq!((&replied.ids[..], replied.stop), (&["h2".to_owned()][..], Stop::Calls));
    assert_eq!(
        [&replied.calls[0].name, &replied.calls[0].arguments],
        ["refund", r#"{"order":"A7"}"#]
    );
    assert_eq!(replied.usage, Some(Usage::new(50, 0).with_output_tokens(7)));
    assert_eq!(chat.push_reply(&asked, read(&body)).await.unwrap(), replied);
    assert_eq!(store.now().await.messages, 2);
}

#[tokio::test]
async fn a_call_is_neither_stored_nor_offered_once_the_user_has_said_stop() {
    let assembled = Reply::from_messages(Format::Chat, [refund()]);
    for outcome in [read(&stream(refund(), "tool_calls")), assembled] {
        let (chat, _) = start(compactor(600, 300), vec![user("Refund A7.")]).await;
        let asked = context(&chat).await;
        chat.push(user("Stop, do not refund.")).await.unwrap();
        assert!(matches!(chat.push_reply(&asked, outcome).await, Err(Error::Outdated { .. })));
        assert_eq!(sent(&context(&chat).await), [user("Refund A7."), user("Stop, do not refund.")]);
    }
}

#[tokio::test]
async fn a_stream_that_is_cut_off_or_carries_an_error_stores_nothing() {
    let (chat, store) = start(compactor(600, 300), vec![user("Hi")]).await;
    let (asked, whole) = (context(&chat).await, stream(assistant("Hel"), "stop"));
    let start = whole.split_inclusive("\n\n").next().unwrap();
    let cut = chat.push_reply(&asked, read(start)).await;
    assert!(matches!(cut, Err(Error::NoReply { cause: ReplyError::CutOff, .. })), "{cut:?}");
    let failed = format!("{start}data: {}\n\n", json!({"error": {"message": "Overloaded"}}));
    let failed = chat.push_reply(&asked, read(&failed)).await;
    assert!(matches!(failed, Err(Error::NoReply { said, .. }) if said == "Overloaded"));
    assert_eq!(store.now().await.messages, 1);
}

#[tokio::test]
async fn a_call_that_the_length_limit_broke_is_not_offered() {
    let (chat, _) = start(compactor(600, 300), vec![user("Refund A7.")]).await;
    let mut broken = call("r1", "refund", r#"{"order":"A"#);
    broken["content"] = "Refunding.".into();
    let outcome = read(&stream(broken, "length"));
    let replied = chat.push_reply(&context(&chat).await, outcome).await.unwrap();
    assert_eq!(
        (replied.stop, replied.calls.len(), &*replied.text),
        (Stop::Length, 0, "Refunding.")
    );
    assert_eq!(sent(&context(&chat).await), [user("Refund A7."), assistant("Refunding.")]);
}

#[tokio::test]
async fn usage_that_sums_the_providers_own_turns_does_not_shrink_the_budget() {
    let (chat, _) =
        start(compactor(600, 300).with_format(Format::Anthropic), vec![user("News?")]).await;
    let body = json!({"role": "assistant", "content": [{"type": "text", "text": "None."}],
        "stop_reason": "end_turn",
        "usage": {"input_tokens": 404_500, "server_tool_use": {"web_search_requests": 9}}});
    chat.push_response(&context(&chat).await, &body.to_string()).await.unwrap();
    let next = context(&chat).await;
    assert!(next.report().tokens < 100 && next.report().compactions == 0, "{:?}", next.report());
}

#[tokio::test]
async fn another_process_records_usage_and_overflow_for_a_remembered_context() {
    let (chat, store) =
        start(compactor(2_000, 1_000), [rounds(0..8), vec![user("And?")]].concat()).await;
    let other = open(&store, Default::default()).await;
    let overflow = r#"{"error":{"code":"context_length_exceeded"}}"#;
    let unknown = other.push_response_after(None, overflow).await;
    assert!(matches!(unknown, Err(Error::NoReply { cause: ReplyError::Overflow(_), .. })));

    let long = context(&chat).await;
    chat.remember(&long).await.unwrap();
    assert!(matches!(other.push_response_after(None, overflow).await, Err(Error::Overflow { .. })));
    let short = context(&chat).await;
    assert!(short.report().tokens <= long.report().tokens * 3 / 4);

    chat.remember(&short).await.unwrap();
    let body =
        json!({"choices": [{"message": assistant("No.")}], "usage": {"prompt_tokens": 1_500}});
    other.push_response_after(Some("h33"), body.to_string()).await.unwrap();
    assert!(context(&chat).await.report().tokens > 1_500);
}

#[tokio::test]
async fn a_response_tells_its_format_unless_the_compactor_names_one() {
    let claude = json!({"role": "assistant", "content": round(Format::Anthropic, 0)[1]["content"]});
    let (open, _) = start(compactor(600, 300), vec![user("Hi")]).await;
    let replied = open.push_response_after(Some("h1"), claude.to_string()).await.unwrap();
    assert_eq!(replied.calls[0].name, "track");

    let (settled, store) = start(compactor(600, 300), rounds(0..1)).await;
    let named = crate::common::open(&store, compactor(600, 300).with_format(Format::Chat)).await;
    let refused = named.push_response_after(Some("h4"), claude.to_string()).await.unwrap_err();
    assert!(refused.to_string().contains("anthropic"), "{refused}");
    let replied = settled.push_response_after(Some("h4"), claude.to_string()).await.unwrap();
    assert_eq!(replied.calls[0].name, "track");
}
