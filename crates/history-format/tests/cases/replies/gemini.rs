//! Gemini.

use history_format::{Format, ReplyError, Stop};
use serde_json::json;

use super::{events, messages, read, reply_in, stream, usage};

#[test]
fn text_is_joined_but_signed_parts_stay_as_they_came() {
    let (reply, shown) = reply_in("gemini-calls");
    let parts = [
        r#"{"text":"Look it up.","thought":true}"#,
        r#"{"text":"Café \ud83d\ude00"}"#,
        r#"{"functionCall":{"name":"stock","args":{"z":12345678901234567890123,"a":1}},"thoughtSignature":"c2ln"}"#,
        r#"{"text":"","thoughtSignature":"ZW5k"}"#,
    ];
    assert_eq!(reply.messages, [format!(r#"{{"role":"model","parts":[{}]}}"#, parts.join(","))]);
    assert_eq!((reply.stop, reply.calls.len()), (Stop::Calls, 1));
    assert_eq!((reply.usage, &*shown), (usage(100, 60, 0, 20), "Café 😀"));
}

#[test]
fn a_part_with_an_unknown_field_is_not_joined() {
    let parts = json!([{"text": "A"}, {"text": "B", "new": 1}, {"text": "C"}]);
    let chunk = json!({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]});
    let reply = read(Format::Gemini, events(&chunk.to_string())).0.unwrap();
    assert_eq!(messages(&reply)[0]["parts"], parts);
}

#[test]
fn an_array_of_chunks_gives_what_the_events_give() {
    let (format, body) = stream("gemini-calls");
    let chunks = Vec::from_iter(body.lines().filter_map(|line| line.strip_prefix("data: ")));
    let array = format!("[{}\n]", chunks.join("\n,\r\n"));
    let (reply, shown) = read(format, &array);
    assert_eq!((reply.unwrap(), shown), reply_in("gemini-calls"));

    assert_eq!(read(format, &array[..array.len() - 1]).0, Err(ReplyError::CutOff));
    let without_commas = read(format, format!("[{}]", chunks.join("\n"))).0;
    assert!(matches!(without_commas, Err(ReplyError::Unreadable { .. })));
}

#[test]
fn a_reply_that_is_stopped_keeps_the_text_before_it() {
    for (reason, stop) in [("SAFETY", Stop::Filtered), ("MAX_TOKENS", Stop::Length)] {
        let first = json!({"candidates": [{"content": {"parts": [{"text": "Twel"}]}}]});
        let last = json!({"candidates": [{"content": {}, "finishReason": reason}]});
        let reply = read(Format::Gemini, events(&format!("{first}\n{last}"))).0.unwrap();
        assert_eq!(messages(&reply), json!([{"role": "model", "parts": [{"text": "Twel"}]}]));
        assert_eq!(reply.stop, stop);
    }
}

#[test]
fn the_length_limit_may_leave_no_message() {
    let body = r#"{"candidates":[{"content":{"role":"model"},"finishReason":"MAX_TOKENS"}]}"#;
    for body in [body.into(), events(body)] {
        let reply = read(Format::Gemini, body).0.unwrap();
        assert_eq!((reply.stop, reply.messages), (Stop::Length, vec![]));
    }
}

#[test]
fn a_call_in_pieces_is_refused_with_the_setting_to_change() {
    let part = json!({"functionCall": {"name": "stock", "willContinue": true}});
    let chunk = json!({"candidates": [{"content": {"parts": [part]}}]});
    let error = read(Format::Gemini, events(&chunk.to_string())).0.unwrap_err().to_string();
    assert!(error.contains("streamFunctionCallArguments"), "{error}");
}
