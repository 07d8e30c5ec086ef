//! Anthropic's Messages.

use history_core::Part;
use history_format::{Format, Reply, Stop};
use serde_json::json;

use super::{events, messages, read, reply_in, stream, usage};

fn edited(name: &str, old: &str, new: &str) -> Reply {
    let (format, body) = stream(name);
    assert!(body.contains(old));
    read(format, body.replace(old, new)).0.unwrap()
}

#[test]
fn thinking_text_and_calls_keep_their_signature_and_spelling() {
    let (reply, shown) = reply_in("anthropic-calls");
    let content = [
        r#"{"type":"thinking","thinking":"Look it up.","signature":"c2ln"}"#,
        r#"{"type":"text","text":"Café \ud83d\ude00"}"#,
        r#"{"type":"tool_use","id":"t1","name":"stock","input":{"z": 12345678901234567890123, "a": 1.50}}"#,
        r#"{"type":"tool_use","id":"t2","name":"now","input":{}}"#,
    ];
    let message = format!(r#"{{"role":"assistant","content":[{}]}}"#, content.join(","));
    assert_eq!(reply.messages, [message]);
    let stock = Part::call("t1", "stock", r#"{"z":12345678901234567890123,"a":1.50}"#);
    assert_eq!(reply.calls, [stock, Part::call("t2", "now", "{}")]);
    assert_eq!(
        (reply.stop, reply.usage, &*shown),
        (Stop::Calls, usage(100, 60, 30, 20), "Café 😀")
    );
}

#[test]
fn unknown_blocks_and_deltas_survive_and_unknown_events_are_skipped() {
    let body = events(
        r#"{"type":"message_start","message":{"content":[]}}
        {"type":"news"}
        {"type":"content_block_start","index":0,"content_block":{"type":"song","key":"C","words":""}}
        {"type":"content_block_delta","index":0,"delta":{"type":"song_delta","words":"La "}}
        {"type":"content_block_delta","index":0,"delta":{"type":"song_delta","words":"la"}}
        {"type":"content_block_start","index":1,"content_block":{"type":"text","text":""}}
        {"type":"message_stop"}"#,
    );
    let content = &messages(&read(Format::Anthropic, body).0.unwrap())[0]["content"];
    assert_eq!(content, &json!([{"type": "song", "key": "C", "words": "La la"}]));
}

#[test]
fn with_server_tools_the_usage_is_the_prompts_own() {
    let (reply, _) = reply_in("anthropic-search");
    assert_eq!((reply.stop, reply.usage), (Stop::End, usage(100, 0, 0, 20)));
    let content = &messages(&reply)[0]["content"];
    assert_eq!(content[0]["input"], json!({"query": "A7"}));
    let cited = |at: usize| &content[2]["citations"][at]["cited_text"];
    assert_eq!([cited(0), cited(1)], ["one", "two"]);
}

#[test]
fn a_whole_body_says_that_its_usage_is_a_sum_unless_it_lists_its_turns() {
    let content = &messages(&reply_in("anthropic-search").0)[0]["content"];
    let mut body =
        json!({"content": content, "usage": {"input_tokens": 9000, "output_tokens": 20}});
    let read = |body: String| Reply::parse(Format::Anthropic, body).unwrap().usage;
    assert_eq!(read(body.to_string()), usage(9000, 0, 0, 20).map(|it| it.with_summed(true)));
    body["usage"]["iterations"] = json!([{"type": "message", "input_tokens": 100}, {"type": "message", "input_tokens": 8900}]);
    assert_eq!(read(body.to_string()), usage(100, 0, 0, 20));
}

#[test]
fn a_gateways_zeros_do_not_erase_the_prompts_size() {
    let zeros = r#"{"input_tokens":0,"cache_read_input_tokens":0,"output_tokens":20}"#;
    let reply = edited("anthropic-calls", r#"{"output_tokens":20}"#, zeros);
    assert_eq!(reply.usage, usage(100, 60, 30, 20));
}

#[test]
fn a_compaction_keeps_its_encrypted_content() {
    let (reply, shown) = reply_in("anthropic-compaction");
    let compaction =
        json!({"type": "compaction", "content": "So far", "encrypted_content": "ZW5j"});
    assert_eq!((&messages(&reply)[0]["content"][0], &*shown), (&compaction, "Twelve."));
    assert!(reply.usage.unwrap().summed);
}

#[test]
fn a_fallback_drops_the_first_models_thinking_and_calls() {
    let (reply, shown) = reply_in("anthropic-fallback");
    assert_eq!(
        messages(&reply)[0]["content"],
        json!([{"type": "text", "text": "Twel"},
            {"type": "fallback", "from": {"model": "a"}, "to": {"model": "b"}},
            {"type": "text", "text": "ve."}])
    );
    assert_eq!((reply.stop, &*shown), (Stop::End, "Twelve."));
}

#[test]
fn stopping_early_takes_out_only_the_broken_call() {
    for (reason, stop) in [
        ("max_tokens", Stop::Length),
        ("model_context_window_exceeded", Stop::Length),
        ("refusal", Stop::Filtered),
        ("server_timeout", Stop::Other),
    ] {
        let reply = edited("anthropic-length", "max_tokens", reason);
        assert_eq!(messages(&reply)[0]["content"].as_array().unwrap().len(), 1);
        assert_eq!(reply.calls, [Part::call("t1", "stock", r#"{"sku":"A7"}"#)]);
        assert_eq!((reply.stop, reply.stop_reason.as_deref()), (stop, Some(reason)));
    }
}

#[test]
fn a_call_that_was_stopped_before_its_input_is_not_offered() {
    assert_eq!(edited("anthropic-length", r#"{\"sku\":\"B""#, "\"").calls.len(), 1);
}

#[test]
fn a_broken_call_in_a_finished_reply_is_an_error() {
    let (format, body) = stream("anthropic-length");
    let error = read(format, body.replace("max_tokens", "tool_use")).0.unwrap_err().to_string();
    assert!(error.contains(r#"the input of the call "t2" is broken"#), "{error}");
}

#[test]
fn a_whole_body_at_the_limit_loses_its_last_call_and_the_thinking_that_led_to_it() {
    let body = json!({"stop_reason": "max_tokens", "content": [
        {"type": "thinking", "thinking": "Look.", "signature": "c2ln"},
        {"type": "tool_use", "id": "t1", "name": "stock", "input": {}}]});
    let reply = Reply::parse(Format::Anthropic, body.to_string()).unwrap();
    assert_eq!((reply.stop, reply.messages, reply.calls), (Stop::Length, vec![], vec![]));
}

#[test]
fn a_paused_reply_keeps_the_providers_open_call() {
    let content = json!([{"type": "server_tool_use", "id": "s1", "name": "search", "input": {}}]);
    let body = json!({"stop_reason": "pause_turn", "content": content});
    let reply = Reply::parse(Format::Anthropic, body.to_string()).unwrap();
    assert_eq!(messages(&reply)[0]["content"], content);
    assert_eq!((reply.stop, reply.calls), (Stop::Paused, vec![]));
}
