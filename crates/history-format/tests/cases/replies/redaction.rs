//! What stays of a message that is redacted.

use history_format::Format::{self, Anthropic, Chat, Gemini, Plain, Responses};
use history_format::{Codec, Request, repair};

#[test]
fn only_roles_ids_and_tool_names_stay() {
    let cases: [(Format, &str, &str); 8] = [
        (
            Plain,
            r#"{"id":"m1","role":"user","text":"PIN","tokens":3}"#,
            r#"{"role":"user","text":"[redacted]","id":"m1"}"#,
        ),
        (
            Chat,
            r#"{"role":"user","name":"PIN","content":"PIN","id":{"note":"PIN"}}"#,
            r#"{"role":"user","content":"[redacted]","id":"[redacted]"}"#,
        ),
        (
            Chat,
            r#"{"role":"assistant","reasoning_content":"PIN","tool_calls":[{"id":"c1","function":{"name":"f","arguments":"PIN"}}]}"#,
            r#"{"role":"assistant","content":null,"reasoning_content":"[redacted]","tool_calls":[{"id":"c1","function":{"name":"f","arguments":"{}"}}]}"#,
        ),
        (
            Anthropic,
            r#"{"role":"assistant","content":[{"type":"thinking","thinking":"PIN","signature":"PIN"},{"type":"tool_use","id":"t1","name":"f","input":{"PIN":1}}]}"#,
            r#"{"role":"assistant","content":[{"type":"tool_use","id":"t1","name":"f","input":{}}]}"#,
        ),
        (
            Anthropic,
            r#"{"role":"user","content":[{"type":"tool_result","tool_use_id":"t1","is_error":true,"content":"PIN"},{"type":"image","source":{"type":"url","url":"PIN"}}]}"#,
            r#"{"role":"user","content":[{"type":"tool_result","tool_use_id":"t1","is_error":true,"content":"[redacted]"},{"type":"text","text":"[redacted]"}]}"#,
        ),
        (
            Responses,
            r#"{"type":"function_call_output","call_id":"c1","output":"PIN"}"#,
            r#"{"type":"function_call_output","call_id":"c1","output":"[redacted]"}"#,
        ),
        (
            Responses,
            r#"{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"PIN"}"#,
            r#"{"type":"reasoning","summary":[{"type":"summary_text","text":"[redacted]"}],"id":"rs_1"}"#,
        ),
        (
            Gemini,
            r#"{"role":"user","parts":[{"function_response":{"name":"f","response":{"a":"PIN"}}}]}"#,
            r#"{"role":"user","parts":[{"function_response":{"name":"f","response":{"output":"[redacted]"}}}]}"#,
        ),
    ];
    for (format, message, redacted) in cases {
        assert_eq!(format.redact(message).unwrap(), redacted);
    }
}

#[test]
fn repair_leaves_out_items_that_mean_nothing_without_their_encrypted_content() {
    let codec = Codec::without_vocabulary(Responses, None);
    let history = [
        r#"{"type":"compaction","encrypted_content":"PIN"}"#,
        r#"{"role":"user","content":"PIN"}"#,
        r#"{"type":"reasoning","id":"rs_1","summary":[],"encrypted_content":"PIN"}"#,
        r#"{"type":"message","id":"msg_1","role":"assistant","content":"PIN"}"#,
    ];
    let history = history.map(|json| codec.decode(&Responses.redact(json).unwrap()).unwrap());
    let kept =
        |request| repair(&codec, &Request::parse(request).unwrap(), history.to_vec()).origins;
    assert_eq!(kept("{}"), [Some(1), Some(2), Some(3)]);
    assert_eq!(kept(r#"{"store":false}"#), [Some(1), Some(3)]);
}
