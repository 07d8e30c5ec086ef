//! A provider's response, and the context that it answers.

use history_agent::core::Part;
use history_agent::format::{Overflow, Usage};
use history_agent::store::Store;
use history_agent::{Conversation, Error, Format, Request};
use serde_json::json;

use crate::common::*;

fn says(text: &str) -> String {
    json!({"choices": [{"message": assistant(text)}], "usage": {"prompt_tokens": 50}}).to_string()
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
            Format::Converse => json!({"output": {"message": reply}, "usage": {"inputTokens": 50}}),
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
        (r#"{"choices":[{"message":{}}]}"#, "choices"),
        ("\x1b[2J<h1>Bad gateway</h1>", r#""\u{1b}[2J<h1>Bad gateway</h1>""#),
    ] {
        let error = chat.push_response(&asked, body).await.unwrap_err();
        assert!(
            matches!(error, Error::NoReply { .. }) && error.to_string().contains(said),
            "{error}"
        );
    }
    assert_eq!(store.now().await.messages, 1);
}

#[tokio::test]
async fn a_gemini_candidate_without_parts_is_no_reply() {
    let (chat, _) = start(compactor(600, 300), round(Format::Gemini, 0)[..1].to_vec()).await;
    for content in [json!({}), json!({"role": "model"})] {
        let body = json!({"candidates": [{"content": content, "finishReason": "MALFORMED_FUNCTION_CALL"}]});
        let error = chat.push_response(&context(&chat).await, &body.to_string()).await;
        assert!(
            matches!(error, Err(Error::NoReply { said, .. }) if said == "MALFORMED_FUNCTION_CALL")
        );
    }
}

#[tokio::test]
async fn another_conversations_context_is_refused() {
    let (alice, store) = start(compactor(600, 300), vec![user("Alice.")]).await;
    let asked = context(&alice).await;
    let bob = Conversation::open(store.clone(), "bob", compactor(600, 300)).await.unwrap();
    bob.push(user("Bob.")).await.unwrap();
    let (namesake, _) = start(compactor(600, 300), vec![user("Elsewhere.")]).await;
    alice.delete().await.unwrap();
    for chat in [&bob, &namesake, &alice] {
        let before = chat.store().state(chat.name()).await.unwrap();
        for refused in [
            chat.push_response(&asked, &says("For Alice.")).await.map(drop),
            chat.record_usage(&asked, Usage::new(50, 0)).await,
            chat.record_overflow(&asked, Overflow::new(None, None)).await,
        ] {
            assert!(matches!(refused, Err(Error::OtherConversation { .. })), "{refused:?}");
        }
        assert_eq!(chat.store().state(chat.name()).await.unwrap(), before);
    }
}

#[tokio::test]
async fn a_conversation_that_is_deleted_while_its_reply_is_stored_stays_deleted() {
    for delay in 0..12 {
        let (chat, store) = start(compactor(600, 300), vec![user("A secret.")]).await;
        let (asked, body) = (context(&chat).await, says("Yes."));
        let delete = async {
            for _ in 0..delay {
                tokio::task::yield_now().await;
            }
            chat.delete().await.unwrap()
        };
        let (pushed, _) = tokio::join!(chat.push_response(&asked, &body), delete);
        assert!(matches!(pushed, Ok(_) | Err(Error::OtherConversation { .. })));
        assert_eq!(store.list("", 99).await.unwrap(), []);
    }
}

#[tokio::test]
async fn a_reply_is_refused_after_a_newer_message_unless_it_is_a_repeat() {
    for before in [vec![], vec![user("One?")]] {
        let (chat, _) = start(compactor(600, 300), before.clone()).await;
        let early = context(&chat).await;
        chat.push(user("Two?")).await.unwrap();
        assert!(matches!(
            chat.push_response(&early, &says("One.")).await,
            Err(Error::Outdated { .. })
        ));
        let again = context(&chat).await;
        assert_eq!(sent(&again), [&before[..], &[user("Two?")]].concat());
        assert!(before.is_empty() || again.report().tokens > 50, "the usage still counts");

        let reply = chat.push_response(&again, &says("Both.")).await.unwrap();
        chat.push(user("Three?")).await.unwrap();
        assert_eq!(chat.push_response(&again, &says("Both.")).await.unwrap(), reply);
    }
}

#[tokio::test]
async fn after_a_restart_the_calls_that_await_results_are_given_as_they_were_made() {
    for format in PROVIDERS {
        // The id was used before, which a prompt for Anthropic has repaired.
        let history = [&round(format, 7)[..], &round(format, 7)[..2]].concat();
        let (chat, _) = start(compactor(600, 300), history).await;
        let Err(Error::AwaitingResults { calls, .. }) = chat.context(&Request::default()).await
        else {
            unreachable!("{format}");
        };
        let id = if format == Format::Gemini { "track" } else { "call7" };
        let calls = Vec::from_iter(calls.iter().map(|it| [&it.id, &it.name, &it.arguments]));
        assert_eq!(calls, [[id, "track", r#"{"order":"A7Z"}"#]]);
    }
    let mut two = call("a", "track", "{}");
    two["tool_calls"]
        .as_array_mut()
        .unwrap()
        .push(call("b", "track", "{}")["tool_calls"][0].take());
    let (chat, _) = start(compactor(600, 300), vec![user("Go."), two, result("a", "Here.")]).await;
    let error = chat.context(&Request::default()).await.unwrap_err();
    assert_eq!(error.to_string(), r#"the call "b" awaits its result"#);
}
