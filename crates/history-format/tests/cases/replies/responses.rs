//! OpenAI's Responses.

use history_core::Part;
use history_format::{Format, Reply, Stop};
use serde_json::json;

use super::{events, messages, read, reply_in, stream, usage};

#[test]
fn the_last_event_gives_the_items_and_the_deltas_give_the_text() {
    let (reply, shown) = reply_in("responses-calls");
    assert_eq!(reply.messages.len(), 3);
    assert_eq!(messages(&reply)[1]["encrypted_content"], "ZW5j");
    assert_eq!(reply.calls, [Part::call("c1", "stock", r#"{"sku":"A7"}"#)]);
    assert_eq!((reply.stop, reply.usage, &*shown), (Stop::Calls, usage(100, 60, 0, 20), "Café 😀"));

    let with_done = stream("responses-calls").1 + "data: [DONE]\n\n";
    assert_eq!(read(Format::Responses, with_done).0.unwrap(), reply);
}

#[test]
fn items_that_the_last_event_lacks_are_taken_in_order_with_their_unknown_fields() {
    let body = events(
        r#"{"type":"response.output_item.done","output_index":1,"item":{"role":"assistant","content":"B","new":1}}
        {"type":"response.output_item.done","output_index":0,"item":{"role":"assistant","content":"A"}}
        {"type":"response.completed","response":{"status":"completed","output":[]}}"#,
    );
    assert_eq!(
        messages(&read(Format::Responses, body).0.unwrap()),
        json!([{"role": "assistant", "content": "A"},
            {"role": "assistant", "content": "B", "new": 1}])
    );
}

#[test]
fn the_length_limit_takes_out_the_broken_call_and_its_reasoning() {
    let (reply, _) = reply_in("responses-length");
    let items = messages(&reply);
    assert_eq!(
        Vec::from_iter(items.as_array().unwrap().iter().map(|it| &it["id"])),
        ["rs_1", "fc_1"]
    );
    assert_eq!((reply.stop, reply.calls.len()), (Stop::Length, 1));
    assert_eq!(reply.stop_reason.as_deref(), Some("max_output_tokens"));
}

#[test]
fn calls_that_the_provider_runs_are_not_offered_and_make_the_usage_a_sum() {
    let body = json!({"status": "completed", "usage": {"input_tokens": 900}, "output": [
        {"type": "web_search_call", "id": "ws_1", "status": "completed"},
        {"type": "tool_search_call", "call_id": "c1", "execution": "server", "arguments": {}}]});
    let reply = Reply::parse(Format::Responses, body.to_string()).unwrap();
    assert_eq!((reply.stop, reply.messages.len(), reply.calls), (Stop::End, 2, vec![]));
    assert!(reply.usage.unwrap().summed);
}
