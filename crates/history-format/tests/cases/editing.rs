//! Edits change only what they touch.

use history_core::{Edit, Editor};
use history_format::Format;

use crate::codec;

fn edited(format: Format, json: &str, edit: &Edit) -> Option<String> {
    let codec = codec(format, "");
    codec.apply(&codec.decode(json).unwrap(), edit).map(|message| message.json)
}

fn replace(index: usize) -> Edit {
    Edit::ReplaceResult { index, text: "gone".into() }
}

#[test]
fn a_result_is_replaced_in_place() {
    for (format, json, index) in [
        (Format::Chat, r#"{ "content" : @, "n":1.0,"role":"tool"}"#, 0),
        (Format::Responses, r#"{"type":"function_call_output","output": @,"call_id":"a"}"#, 0),
        (
            Format::Anthropic,
            r#"{"role":"user","content":[{"type":"tool_result","content":"\u0041"}, {"type":"tool_result","content":@}]}"#,
            1,
        ),
        (
            Format::Gemini,
            r#"{"parts":[{"functionResponse":{"response":{"result": @},"name":"f"}}]}"#,
            0,
        ),
    ] {
        let old = json.replace('@', "\"old\"");
        assert_eq!(edited(format, &old, &replace(index)), Some(json.replace('@', "\"gone\"")));
        assert_eq!(edited(format, &old, &replace(2)), Some(old));
    }
    let screenshot = r#"{"type":"computer_call_output","call_id":"a","output":{}}"#;
    assert_eq!(edited(Format::Responses, screenshot, &replace(0)).unwrap(), screenshot);
}

#[test]
fn an_error_result_is_not_left_empty() {
    let json =
        r#"{"role":"user","content":[{"type":"tool_result","is_error":true,"content":"No."}]}"#;
    let blank = Edit::ReplaceResult { index: 0, text: " ".into() };
    assert_eq!(edited(Format::Anthropic, json, &blank).unwrap(), json);
}

#[test]
fn a_given_count_shrinks_in_proportion() {
    // We count 8 of framing and 4 words before, and 8 and 1 after: 101 × 9 ÷ 12, rounded up.
    let json = r#"{"role":"tool","tokens":"101","content":"a b c d"}"#;
    let expected = r#"{"role":"tool","tokens":76,"content":"gone"}"#;
    assert_eq!(edited(Format::Chat, json, &replace(0)).unwrap(), expected);
}

#[test]
fn reasoning_is_removed_unless_the_provider_needs_it() {
    let remove = |format, json| edited(format, json, &Edit::RemoveReasoning);
    let thinking = r#"{"role":"assistant","content":[{"type":"thinking","signature":"s"}]}"#;
    assert_eq!(remove(Format::Anthropic, thinking), None);
    let both = r#"{"role":"assistant","content":[{"type":"redacted_thinking"},{"type":"text","text": "a"}]}"#;
    let text = r#"{"role":"assistant","content":[{"type":"text","text": "a"}]}"#;
    assert_eq!(remove(Format::Anthropic, both).unwrap(), text);
    let chat = r#"{"reasoning_content":"hm", "role":"assistant","content":"a"}"#;
    assert_eq!(remove(Format::Chat, chat).unwrap(), r#"{"role":"assistant","content":"a"}"#);
    let signed = r#"{"role":"model","parts":[{"text":"","thought":true,"thoughtSignature":"s"}]}"#;
    assert_eq!(remove(Format::Gemini, signed).unwrap(), signed);
    let item = r#"{"type":"reasoning","id":"rs_1","summary":[]}"#;
    assert_eq!(remove(Format::Responses, item).unwrap(), item);
}

#[test]
fn own_fields_are_stripped_and_the_providers_ids_stay() {
    let strip = |format, json| {
        let codec = codec(format, "");
        codec.strip_own_fields(&codec.decode(json).unwrap())
    };
    let json = r#"{"id":"msg_1","role":"user","tokens":1,"content":"a","metadata":{}}"#;
    assert_eq!(strip(Format::Chat, json), r#"{"role":"user","content":"a"}"#);
    assert_eq!(strip(Format::Responses, json), r#"{"id":"msg_1","role":"user","content":"a"}"#);
    assert_eq!(strip(Format::Responses, r#"{"role":"user","id":"m1"}"#), r#"{"role":"user"}"#);
}

#[test]
fn a_new_message_reads_back_as_it_was_made() {
    for format in Format::ALL {
        let codec = codec(*format, "");
        let message = codec.user_message("a \"b\"\n");
        assert_eq!(codec.decode(&message.json), Ok(message));
    }
}

#[test]
fn only_the_models_message_loses_its_reasoning() {
    let codec = codec(Format::Gemini, "");
    let thinks = |role| {
        let json = format!(r#"{{"role":"{role}","parts":[{{"text":"hm","thought":true}}]}}"#);
        codec.apply(&codec.decode(&json).unwrap(), &Edit::RemoveReasoning).is_some()
    };
    assert_eq!(["model", "user"].map(thinks), [false, true]);
}

#[test]
fn blank_text_does_not_outlast_the_thinking_before_it() {
    let codec = codec(Format::Anthropic, "");
    let blocks = r#"[{"type":"thinking","signature":"c2ln"},{"type":"text","text":"\n"}]"#;
    let message = codec.decode(&format!(r#"{{"role":"assistant","content":{blocks}}}"#)).unwrap();
    assert_eq!(codec.apply(&message, &Edit::RemoveReasoning), None);
}

#[test]
fn a_redacted_reference_is_still_a_reference() {
    for json in [r#"{"id":"fc_1"}"#, r#"{"type":"item_reference","id":"fc_1"}"#] {
        assert_eq!(Format::Responses.redact(json).unwrap(), json);
    }
}

#[test]
fn an_unknown_item_is_redacted_once_and_for_all() {
    let json = r#"{"type":"note","role":"user","content":[{"type":"input_text","text":"@"}]}"#;
    let redacted = Format::Responses.redact(json).unwrap();
    assert_eq!(redacted, json.replace('@', "[redacted]"));
    assert_eq!(Format::Responses.redact(&redacted).unwrap(), redacted);
}

#[test]
fn the_arguments_of_several_calls_are_replaced_together_as_they_are_one_by_one() {
    let codec = codec(Format::Anthropic, "");
    let call = |id| format!(r#"{{"type":"tool_use","id":"{id}","name":"f","input":{{"a": 1}}}}"#);
    let json =
        format!(r#"{{"role":"assistant","content":[{}]}}"#, ["a", "b", "c"].map(call).join(","));
    let message = codec.decode(&json).unwrap();
    let edits = [(2, "{}"), (1, "no object"), (0, r#"{"b":2}"#)]
        .map(|(index, arguments)| Edit::ReplaceArguments { index, arguments: arguments.into() });

    let together = codec.apply_all(&message, &edits[0], &edits[1..]).unwrap();
    let expected = json.replacen(r#"{"a": 1}"#, r#"{"b":2}"#, 1).replace(r#"{"a": 1}}]"#, "{}}]");
    assert_eq!(together.json, expected);
    assert_eq!(Some(together), edits.iter().try_fold(message, |it, edit| codec.apply(&it, edit)));
}
