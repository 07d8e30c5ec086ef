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
        if format == Format::Converse {
            assert_converse(&message, at.checked_sub(1).map(|at| &*messages[at].json));
        }
        let is_whole_reply = matches!(format, Format::Chat | Format::Converse);
        if is_model && format != Format::Responses && (is_answering || is_whole_reply) {
            assert!(open.is_empty(), "a reply at {at} while {open:?} are open");
        }
        if !is_model {
            seen.clear();
        }
        is_answering = !is_model;
        for (call, result) in blocks(format, &message) {
            if !call.is_null() {
                let may_repeat = !matches!(format, Format::Anthropic | Format::Converse);
                assert!(may_repeat || !seen.contains(&call), "{call} is reused");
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
            Format::Gemini | Format::Converse => !is_model && at + 1 < messages.len(),
            Format::Responses => at + 1 == messages.len() && message["role"] == "user",
            _ => false,
        };
        assert!(!must_be_answered || open.is_empty(), "{open:?} are open after {at}");
    }
}

/// Bedrock also wants turns to alternate, no blank text, and no document without a text.
fn assert_converse(message: &Value, before: Option<&str>) {
    let before: Value = before.unwrap_or("null").parse().unwrap();
    let follows = match message["role"].as_str().unwrap() {
        "user" => before["role"].is_null() || before["role"] == "assistant",
        "assistant" => before["role"] != "assistant",
        _ => before["role"] == "user" || before["role"] == "system",
    };
    assert!(follows, "{message} follows {before}");
    let blocks = message["content"].as_array().unwrap();
    let has = |key| blocks.iter().any(|block| !block[key].is_null());
    assert!(blocks.iter().any(|block| block["cachePoint"].is_null()), "{message} is empty");
    assert!(!has("document") || has("text") && message["role"] == "user", "{message}");
    let texts = blocks.iter().flat_map(|it| [&it["text"], &it["toolResult"]["content"][0]["text"]]);
    assert!(texts.filter_map(Value::as_str).all(|text| !text.trim().is_empty()), "{message}");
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
        Format::Converse => each("content")
            .filter(|it| it["cachePoint"].is_null())
            .map(|it| {
                let call = only(it["toolUse"]["type"].is_null(), &it["toolUse"]["toolUseId"]);
                (call, only(message["role"] == "user", &it["toolResult"]["toolUseId"]))
            })
            .collect(),
        _ => Vec::new(),
    }
}
