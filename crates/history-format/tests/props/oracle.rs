//! The providers' rules on calls and results, written naively and apart from the crate's own.

use history_core::Message;
use history_format::Format;
use serde_json::Value;

/// Panics if the provider would refuse the pairing. Calls at the very end may be unanswered.
pub fn assert_paired(format: Format, messages: &[Message]) {
    let (mut open, mut seen): (Vec<Value>, Vec<Value>) = (Vec::new(), Vec::new());
    let (mut is_answering, mut has_user) = (false, false);
    for (at, message) in messages.iter().enumerate() {
        let message: Value = serde_json::from_str(&message.json).unwrap();
        let is_model = matches!(message["role"].as_str(), Some("assistant" | "model"));
        if is_model && format != Format::Responses && (is_answering || format == Format::Chat) {
            assert!(open.is_empty(), "a reply at {at} while {open:?} are open");
        }
        if !is_model {
            seen.clear();
        }
        is_answering = !is_model;
        for (call, result) in blocks(format, &message) {
            if !call.is_null() {
                assert!(format != Format::Anthropic || !seen.contains(&call), "{call} is reused");
                assert!(format != Format::Gemini || has_user, "the history opens with a call");
                seen.push(call.clone());
                open.push(call);
            } else if !result.is_null() {
                open.remove(open.iter().position(|call| *call == result).expect("an orphan"));
            } else if !is_model && !matches!(format, Format::Responses | Format::Gemini) {
                assert!(open.is_empty(), "text at {at} while {open:?} are open");
            }
        }
        has_user |= !is_model;
        let must_be_answered = match format {
            Format::Gemini => !is_model && at + 1 < messages.len(),
            Format::Responses => at + 1 == messages.len() && message["role"] == "user",
            _ => false,
        };
        assert!(!must_be_answered || open.is_empty(), "{open:?} are open after {at}");
    }
}

/// For each block, the call that it makes and the call that it answers.
fn blocks(format: Format, message: &Value) -> Vec<(Value, Value)> {
    let each = |key: &str| message[key].as_array().cloned().unwrap_or_default().into_iter();
    let only = |is: bool, id: &Value| if is { id.clone() } else { Value::Null };
    match format {
        Format::Chat => each("tool_calls")
            .map(|call| (call["id"].clone(), Value::Null))
            .chain([(Value::Null, message["tool_call_id"].clone())])
            .collect(),
        Format::Responses => {
            let is_output = message["type"] == "function_call_output";
            vec![(only(!is_output, &message["call_id"]), only(is_output, &message["call_id"]))]
        }
        Format::Anthropic => each("content")
            .map(|it| {
                let call = only(it["type"] == "tool_use", &it["id"]);
                (call, only(it["type"] == "tool_result", &it["tool_use_id"]))
            })
            .collect(),
        Format::Gemini => each("parts")
            .map(|it| (it["functionCall"]["name"].clone(), it["functionResponse"]["name"].clone()))
            .collect(),
        _ => Vec::new(),
    }
}
