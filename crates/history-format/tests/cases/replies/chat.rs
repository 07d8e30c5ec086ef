//! Chat, from OpenAI and the servers that follow it.

use history_core::Part;
use history_format::{Format, Reply, Stop};
use serde_json::{Value, json};

use super::{events, messages, read, reply_in, stream, usage};

/// The message that these deltas make, one a line, in a stream that gives no reason for stopping.
fn message(deltas: &str) -> Value {
    let chunk = |delta| format!(r#"{{"choices":[{{"index":0,"delta":{delta}}}]}}"#) + "\n";
    let chunks: String = deltas.trim().lines().map(chunk).collect();
    messages(&reply(&chunks))[0].take()
}

fn reply(chunks: &str) -> Reply {
    read(Format::Chat, events(chunks) + "data: [DONE]\n\n").0.unwrap()
}

fn call(id: &str, arguments: &str) -> Value {
    json!({"id": id, "type": "function", "function": {"name": "stock", "arguments": arguments}})
}

#[test]
fn interleaved_calls_of_the_first_choice_are_put_together() {
    let (reply, shown) = reply_in("chat-calls");
    let (a7, b2) = (r#"{"sku":"A7"}"#, r#"{"sku":"B2"}"#);
    let calls = [call("c1", a7), call("c2", b2)];
    assert_eq!(
        messages(&reply),
        json!([{"role": "assistant", "content": "Café 😀", "tool_calls": calls}])
    );
    assert_eq!(reply.calls, [Part::call("c1", "stock", a7), Part::call("c2", "stock", b2)]);
    assert_eq!((reply.stop, reply.stop_reason.as_deref()), (Stop::Calls, Some("tool_calls")));
    assert_eq!((reply.usage, &*shown), (usage(100, 60, 30, 20), "Café 😀"));
}

#[test]
fn plain_conversations_read_chat_streams() {
    let plain = Reply::parse(Format::Plain, stream("chat-calls").1).unwrap();
    assert_eq!((plain.format, plain.messages), (Format::Plain, reply_in("chat-calls").0.messages));
}

#[test]
fn reasoning_keeps_its_signature_and_is_not_shown() {
    let (reply, shown) = reply_in("chat-reasoning");
    let details = json!([{"type": "reasoning.text", "index": 0, "format": "v1",
        "text": "Count them.", "signature": "c2ln"}]);
    assert_eq!(
        messages(&reply),
        json!([{"role": "assistant", "content": "Twelve.", "reasoning": "Count them.",
            "reasoning_details": details}])
    );
    // The total shows that this server left the reasoning out of `completion_tokens`.
    assert_eq!((reply.usage, &*shown), (usage(10, 0, 0, 7), "Twelve."));
}

#[test]
fn reasoning_details_that_share_an_index_stay_apart() {
    let message = message(
        r#"{"reasoning_details":[{"type":"reasoning.summary","index":0,"summary":"Cou"}]}
        {"reasoning_details":[{"type":"reasoning.summary","index":0,"summary":"nt."}]}
        {"reasoning_details":[{"type":"reasoning.encrypted","index":0,"data":"b25l"}]}
        {"reasoning_details":[{"type":"reasoning.encrypted","index":0,"data":"dHdv"}]}"#,
    );
    assert_eq!(
        message["reasoning_details"],
        json!([{"type": "reasoning.summary", "index": 0, "summary": "Count."},
            {"type": "reasoning.encrypted", "index": 0, "data": "b25l"},
            {"type": "reasoning.encrypted", "index": 0, "data": "dHdv"}])
    );
}

#[test]
fn unknown_fields_survive_on_the_message_and_its_calls() {
    let message = message(
        r#"{"reasoning_content":"Cou","new":{"list":[1],"n":1}}
        {"reasoning_content":"nt.","new":{"list":[2],"n":2}}
        {"reasoning_content":null,"tool_calls":[{"index":0,"id":"c1","function":{"name":"stock","arguments":"{}"},"extra_content":{"google":{"thought_signature":"c2ln"}}}]}"#,
    );
    let mut call = call("c1", "{}");
    call["extra_content"] = json!({"google": {"thought_signature": "c2ln"}});
    assert_eq!(
        message,
        json!({"role": "assistant", "content": null, "reasoning_content": "Count.",
            "new": {"list": [1, 2], "n": 2}, "tool_calls": [call]})
    );
}

#[test]
fn calls_are_told_apart_by_id_where_the_index_does_not() {
    for index in ["", r#""index":0,"#] {
        let deltas = r#"{"tool_calls":[{@"id":"c1","function":{"name":"stock","arguments":"{"}}]}
            {"tool_calls":[{@"id":"c1","function":{"name":"stock","arguments":"}"}}]}
            {"tool_calls":[{@"id":"c2","function":{"name":"stock","arguments":"{"}}]}
            {"tool_calls":[{@"id":"","function":{"name":"","arguments":"}"}}]}"#;
        let calls = &message(&deltas.replace('@', index))["tool_calls"];
        assert_eq!(calls, &json!([call("c1", "{}"), call("c2", "{}")]));
    }
}

#[test]
fn content_that_mixes_parts_and_strings_becomes_a_list() {
    let message = message(
        r#"{"content":""}
        {"content":[{"type":"thinking","thinking":[{"type":"text","text":"Cou"}]}]}
        {"content":[{"type":"thinking","thinking":[{"type":"text","text":"nt."}]}]}
        {"content":"Twel"}
        {"content":"ve."}"#,
    );
    assert_eq!(
        message["content"],
        json!([{"type": "thinking", "thinking": [{"type": "text", "text": "Count."}]},
            {"type": "text", "text": "Twelve."}])
    );
}

#[test]
fn a_refusal_is_joined_and_shown() {
    let chunks = r#"{"choices":[{"delta":{"refusal":"I can"}}]}
        {"choices":[{"delta":{"refusal":"not."},"finish_reason":"stop"}]}
        [DONE]"#;
    let (reply, shown) = read(Format::Chat, events(chunks));
    assert_eq!(messages(&reply.unwrap())[0]["refusal"], "I cannot.");
    assert_eq!(shown, "I cannot.");
}

#[test]
fn usage_is_the_last_that_is_given_wherever_it_is() {
    let opening = r#"{"choices":[]}
        {"choices":[{"delta":{"content":"A"}}],"usage":{"prompt_tokens":9,"completion_tokens":1}}"#;
    let last = |chunk: &str| reply(&format!("{opening}\n{chunk}")).usage;
    assert_eq!(last(r#"{"choices":[],"usage":null}"#), usage(9, 0, 0, 1));
    let groq = r#"{"choices":[],"x_groq":{"usage":{"prompt_tokens":9,"completion_tokens":2}}}"#;
    assert_eq!(last(groq), usage(9, 0, 0, 2));
    let mistral = r#"{"usage":{"prompt_tokens":9,"completion_tokens":3,"num_cached_tokens":4}}"#;
    assert_eq!(last(mistral), usage(9, 4, 0, 3));
}

#[test]
fn the_length_limit_takes_out_only_the_broken_call() {
    let (reply, _) = reply_in("chat-length");
    assert_eq!(messages(&reply)[0]["tool_calls"], json!([call("c1", r#"{"sku":"A7"}"#)]));
    assert_eq!((reply.stop, reply.calls.len()), (Stop::Length, 1));

    for arguments in ["", "{\"sk"] {
        let delta = json!({"tool_calls": [call("c1", arguments)]});
        let chunk = json!({"choices": [{"delta": delta, "finish_reason": "length"}]});
        let reply = self::reply(&chunk.to_string());
        assert_eq!((reply.stop, reply.messages, reply.calls), (Stop::Length, vec![], vec![]));
    }
}

#[test]
fn each_reason_gives_its_stop() {
    for (reason, stop) in [
        (json!(null), Stop::End),
        (json!("stop"), Stop::End),
        (json!("length"), Stop::Length),
        (json!("content_filter"), Stop::Filtered),
        (json!("pause_turn"), Stop::Paused),
        (json!("tired"), Stop::Other),
    ] {
        let chunk = json!({"choices": [{"delta": {"content": "A"}, "finish_reason": reason}]});
        let reply = reply(&chunk.to_string());
        assert_eq!((reply.stop, reply.stop_reason.as_deref()), (stop, reason.as_str()));
        assert_eq!(messages(&reply), json!([{"role": "assistant", "content": "A"}]));
    }
}

#[test]
fn a_gateways_chunk_after_the_end_is_ignored() {
    let body = stream("chat-calls").1 + &events("{\"choices\":[],\"cost\":1}\n[DONE]");
    assert_eq!(read(Format::Chat, body).0.unwrap(), reply_in("chat-calls").0);
}

#[test]
fn a_whole_body_keeps_its_message_byte_for_byte() {
    let message = r#"{ "role":"assistant", "content":"Caf\u00e9 }", "new":1.50 }"#;
    let body = format!(r#"{{"choices":[{{"message":{message},"finish_reason":"stop"}}]}}"#);
    let (reply, shown) = read(Format::Chat, body);
    assert_eq!((reply.unwrap().messages, &*shown), (vec![message.into()], "Café }"));
}
