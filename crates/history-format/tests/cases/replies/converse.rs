//! Converse's bodies, and its streams as boto3 decodes them and as they are on the wire.

use history_core::Part;
use history_format::{Format, Overflow, Reply, ReplyError, Stop, Usage};
use serde_json::{Value, json};

use super::{events, messages, read, usage};

const CALLS: &str = r#"{"messageStart":{"role":"assistant","p":"abc"}}
{"contentBlockDelta":{"contentBlockIndex":0,"delta":{"reasoningContent":{"text":"Look "}}}}
{"contentBlockDelta":{"contentBlockIndex":0,"delta":{"reasoningContent":{"text":"it up."}}}}
{"contentBlockDelta":{"contentBlockIndex":0,"delta":{"reasoningContent":{"signature":"c2ln"}}}}
{"contentBlockStop":{"contentBlockIndex":0}}
{"contentBlockDelta":{"contentBlockIndex":1,"delta":{"text":"One "}}}
{"contentBlockDelta":{"contentBlockIndex":1,"delta":{"text":"moment é."}}}
{"contentBlockDelta":{"contentBlockIndex":2,"delta":{"text":""}}}
{"contentBlockStart":{"contentBlockIndex":3,"start":{"toolUse":{"toolUseId":"a","name":"now"}}}}
{"contentBlockStart":{"contentBlockIndex":4,"start":{"toolUse":{"toolUseId":"b","name":"stock"}}}}
{"contentBlockDelta":{"contentBlockIndex":4,"delta":{"toolUse":{"input":"{\"sku\":"}}}}
{"contentBlockDelta":{"contentBlockIndex":4,"delta":{"toolUse":{"input":"\"A7\"}"}}}}
{"messageStop":{"stopReason":"tool_use"}}
{"metadata":{"usage":{"inputTokens":5,"outputTokens":9,"cacheReadInputTokens":100,"cacheWriteInputTokens":20}}}"#;

fn crc32(bytes: &[u8]) -> [u8; 4] {
    let mut crc = u32::MAX;
    for bit in bytes.iter().flat_map(|byte| (0..8).map(move |at| u32::from(byte >> at & 1))) {
        crc = if crc & 1 == bit { crc >> 1 } else { crc >> 1 ^ 0xEDB8_8320 };
    }
    (!crc).to_be_bytes()
}

/// It has a header of a type other than string too, which must be passed over.
fn frame(name: &str, value: &str, payload: &str) -> Vec<u8> {
    let (name_length, value_length) = ([name.len() as u8], [7, 0, value.len() as u8]);
    let headers = [
        &b"\x01n\x04\0\0\0\x01"[..],
        &name_length,
        name.as_bytes(),
        &value_length,
        value.as_bytes(),
    ]
    .concat();
    let lengths = [16 + headers.len() + payload.len(), headers.len()];
    let mut frame = lengths.map(|length| (length as u32).to_be_bytes()).concat();
    frame.extend(crc32(&frame));
    frame.extend([&headers, payload.as_bytes()].concat());
    frame.extend(crc32(&frame));
    frame
}

fn frames(lines: &str) -> Vec<u8> {
    let frame = |line: &str| {
        let (kind, rest) = line[2..].split_once("\":").unwrap();
        let name = if kind.ends_with("Exception") { ":exception-type" } else { ":event-type" };
        frame(name, kind, &rest[..rest.len() - 1])
    };
    lines.lines().flat_map(frame).collect()
}

/// The outcome of the events in `lines`, which is the same however they are framed.
fn stream(lines: &str) -> (Result<Reply, ReplyError>, String) {
    let outcome = read(Format::Converse, lines);
    let array = format!("[{}]", lines.replace('\n', ","));
    for body in
        [frames(lines), array.into(), events(lines).into(), lines.replace('\n', "\r\n").into()]
    {
        assert_eq!(read(Format::Converse, body), outcome);
    }
    outcome
}

fn body(content: &Value, reason: &str) -> Reply {
    let body = json!({"output": {"message": {"role": "assistant", "content": content}}, "stopReason": reason});
    read(Format::Converse, body.to_string()).0.unwrap()
}

#[test]
fn a_stream_gives_what_the_body_would() {
    let (reply, shown) = stream(CALLS);
    let reply = reply.unwrap();
    let content = json!([
        {"reasoningContent": {"reasoningText": {"text": "Look it up.", "signature": "c2ln"}}},
        {"text": "One moment é."},
        {"toolUse": {"toolUseId": "a", "name": "now", "input": {}}},
        {"toolUse": {"toolUseId": "b", "name": "stock", "input": {"sku": "A7"}}},
    ]);
    assert_eq!(messages(&reply), json!([{"role": "assistant", "content": content}]));
    assert_eq!(
        (&*shown, reply.stop, reply.usage),
        ("One moment é.", Stop::Calls, usage(125, 100, 20, 9))
    );
    assert_eq!(reply.calls[1], Part::call("b", "stock", r#"{"sku":"A7"}"#));
    assert_eq!(messages(&body(&content, "tool_use")), messages(&reply));
    assert_eq!(Usage::parse(CALLS.lines().last().unwrap()), reply.usage);
}

#[test]
fn bedrocks_own_tools_citations_and_encrypted_reasoning_are_kept() {
    let reply = stream(
        r#"{"messageStart":{"role":"assistant"}}
{"contentBlockDelta":{"contentBlockIndex":0,"delta":{"reasoningContent":{"redactedContent":"YQ=="}}}}
{"contentBlockDelta":{"contentBlockIndex":0,"delta":{"reasoningContent":{"redactedContent":"Yg=="}}}}
{"contentBlockStart":{"contentBlockIndex":1,"start":{"toolUse":{"toolUseId":"s","name":"run","type":"server_tool_use"}}}}
{"contentBlockStart":{"contentBlockIndex":2,"start":{"toolResult":{"toolUseId":"s","status":"success"}}}}
{"contentBlockDelta":{"contentBlockIndex":2,"delta":{"toolResult":[{"json":{"out":"4"}}]}}}
{"contentBlockDelta":{"contentBlockIndex":3,"delta":{"citation":{"title":"Stock"}}}}
{"contentBlockDelta":{"contentBlockIndex":3,"delta":{"text":"Four."}}}
{"messageStop":{"stopReason":"end_turn"}}
{"metadata":{"usage":{"inputTokens":900,"outputTokens":9}}}"#,
    );
    let reply = reply.0.unwrap();
    let content = json!([
        {"reasoningContent": {"redactedContent": "YWI="}},
        {"toolUse": {"toolUseId": "s", "name": "run", "type": "server_tool_use", "input": {}}},
        {"toolResult": {"toolUseId": "s", "status": "success", "content": [{"json": {"out": "4"}}]}},
        {"citationsContent": {"content": [{"text": "Four."}], "citations": [{"title": "Stock"}]}},
    ]);
    assert_eq!(messages(&reply)[0]["content"], content);
    assert_eq!((reply.stop, reply.usage.unwrap().summed), (Stop::End, true));
}

#[test]
fn an_early_stop_keeps_only_what_was_finished() {
    let cut = CALLS.replace(r#"\"A7\"}"#, "");
    assert!(matches!(stream(&cut).0, Err(ReplyError::Unreadable { .. })));
    let reply = stream(&cut.replace("tool_use", "max_tokens")).0.unwrap();
    assert_eq!((reply.stop, reply.calls), (Stop::Length, vec![Part::call("a", "now", "{}")]));

    let thought = json!({"reasoningContent": {"reasoningText": {"text": "hm"}}});
    let content =
        json!([thought, {"text": "\n"}, {"toolUse": {"toolUseId": "a", "name": "f", "input": {}}}]);
    for (reason, stop) in [
        ("model_context_window_exceeded", Stop::Length),
        ("guardrail_intervened", Stop::Filtered),
        ("malformed_tool_use", Stop::Other),
    ] {
        let reply = body(&content, reason);
        assert_eq!((reply.stop, reply.messages.len()), (stop, 0));
    }
    let message = json!({"role": "assistant", "content": content});
    let assembled = Reply::from_messages(Format::Converse, [message]).unwrap();
    assert_eq!(messages(&assembled), messages(&body(&content, "tool_use")));
    assert_eq!(assembled.at_length_limit().messages, [""; 0]);
}

#[test]
fn a_stream_that_is_short_or_damaged_gives_no_reply() {
    assert_eq!(crc32(b"123456789"), [0xCB, 0xF4, 0x39, 0x26]);
    for whole in [frames(CALLS), CALLS.into()] {
        for length in 0..whole.len() {
            assert_eq!(Reply::parse(Format::Converse, &whole[..length]), Err(ReplyError::CutOff));
        }
    }
    for at in 0..frames(CALLS).len() {
        let mut damaged = frames(CALLS);
        damaged[at] ^= 1;
        let error = Reply::parse(Format::Converse, damaged).unwrap_err().to_string();
        assert!(at < 12 || error.contains("damaged"), "{at}: {error}");
    }
    let twice = Reply::parse(Format::Converse, frames(CALLS).repeat(2));
    assert!(twice.unwrap_err().to_string().contains("second response"));
}

#[test]
fn errors_are_told_wherever_they_come() {
    let start = CALLS.lines().next().unwrap();
    let overflow = Err(ReplyError::Overflow(Overflow::new(None, None)));
    let said = "Input Tokens Exceeded: Number of input tokens exceeds maximum length.";
    let event = format!(r#"{{"validationException":{{"message":"{said}"}}}}"#);
    assert_eq!(stream(&event).0, overflow);
    assert_eq!(stream(&format!("{start}\n{event}")).0, overflow);
    for body in [
        r#"{"message":"Input is too long for requested model."}"#,
        r#"{"message":"too many total text bytes: 17000000 > 16000000"}"#,
        r#"{"Error":{"Code":"ValidationException","Message":"Input is too long."}}"#,
    ] {
        assert_eq!(read(Format::Converse, body).0, overflow);
        assert!(Overflow::parse(body).is_some());
    }

    let busy = Err(ReplyError::Provider { said: "Too many tokens".into() });
    assert_eq!(stream(r#"{"throttlingException":{"message":"Too many tokens"}}"#).0, busy);
    assert_eq!(read(Format::Converse, r#"{"message":"Too many tokens"}"#).0, busy);
    assert_eq!(read(Format::Converse, frame(":error-message", "Too many tokens", "")).0, busy);

    let other = read(Format::Chat, frames(CALLS)).0;
    assert!(matches!(other, Err(ReplyError::OtherFormat { found: Format::Converse, .. })));
    let invoked = read(Format::Anthropic, frame(":event-type", "chunk", "{}")).0;
    assert!(invoked.unwrap_err().to_string().contains("InvokeModel"));
}
