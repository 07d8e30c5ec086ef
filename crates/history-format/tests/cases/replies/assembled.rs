//! Replies that an SDK has already put together.

use history_format::{Format, Reply, Stop};
use serde_json::json;

use super::{messages, reply_in};

#[test]
fn the_messages_of_a_stream_give_its_calls_again() {
    for name in ["chat-calls", "responses-calls", "anthropic-calls", "gemini-calls"] {
        let (streamed, _) = reply_in(name);
        let reply = Reply::from_messages(streamed.format, &streamed.messages).unwrap();
        assert_eq!((reply.messages, reply.calls), (streamed.messages, streamed.calls));
        assert_eq!((reply.stop, reply.usage), (Stop::Calls, None));
    }
}

#[test]
fn of_anthropics_message_only_what_a_request_takes_is_kept() {
    let content = json!([{"type": "text", "text": "Twelve."}]);
    let whole = json!({"type": "message", "id": "m", "role": "assistant", "content": content});
    let reply = Reply::from_messages(Format::Anthropic, [whole]).unwrap();
    assert_eq!(messages(&reply), json!([{"role": "assistant", "content": content}]));
}

#[test]
fn what_is_not_the_models_message_is_refused() {
    let said = r#"{"role":"assistant","content":"A"}"#;
    for (given, cause) in [
        (&[][..], "at least one message"),
        (&[said, r#"{"role":"user","content":"B"}"#], "message 2: it is not the model's message"),
        (&[r#"{"role":"assistant""#], "message 1: the JSON is cut off"),
        (&[r#"{"role":"assistant","content":[{"type":"tool_use","id":"t"}]}"#], "anthropic"),
    ] {
        let error = Reply::from_messages(Format::Chat, given).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn the_length_limit_takes_out_one_doubtful_call_however_often_it_is_said() {
    let (streamed, _) = reply_in("anthropic-calls");
    let once = Reply::from_messages(streamed.format, streamed.messages).unwrap().at_length_limit();
    assert_eq!((once.stop, &once.calls[..]), (Stop::Length, &streamed.calls[..1]));
    assert_eq!(once.clone().at_length_limit(), once);
}
