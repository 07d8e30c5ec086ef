//! Histories in Anthropic's format, with what a harness adds to them.

use history_agent::Compactor;
use serde_json::{Value, json};

pub fn block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

pub fn user(blocks: &[&str]) -> Value {
    json!({"role": "user", "content": Vec::from_iter(blocks.iter().map(|it| block(it)))})
}

pub fn said(role: &str, text: &str) -> Value {
    json!({"role": role, "content": text})
}

pub fn reminder(text: &str) -> String {
    format!("<system-reminder>\n{text}\n</system-reminder>")
}

/// A call, and its result with any texts `beside` it.
pub fn step(tool: &str, input: Value, result: impl Into<Value>, beside: &[&str]) -> Vec<Value> {
    let call = json!({"type": "tool_use", "id": "t", "name": tool, "input": input});
    let result = json!({"type": "tool_result", "tool_use_id": "t", "content": result.into()});
    let content = Vec::from_iter([result].into_iter().chain(beside.iter().map(|it| block(it))));
    vec![
        json!({"role": "assistant", "content": [call]}),
        json!({"role": "user", "content": content}),
    ]
}

/// Source code of about 8 tokens a line, which differs with `seed`.
pub fn source(seed: usize, lines: usize) -> String {
    (0..lines).map(|line| format!("    total_{seed} += price(item_{line})\n")).collect()
}

/// Steps of about 400 tokens each.
pub fn reads(numbers: std::ops::Range<usize>) -> Vec<Value> {
    let read =
        |at| step("Read", json!({"file_path": format!("src/part_{at}.py")}), source(at, 50), &[]);
    numbers.flat_map(read).collect()
}

pub fn request(model: &str, messages: &[Value]) -> Value {
    json!({"model": model, "max_tokens": 1024, "system": "You write code.", "messages": messages})
}

pub fn auto(max: u64) -> Compactor {
    Compactor::auto().with_max(max).with_counter(|text: &str| text.len().div_ceil(4) as u64)
}

/// Every string in `value`, one a line.
pub fn strings(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(strings).collect(),
        Value::Object(fields) => fields.values().map(strings).collect(),
        _ => String::new(),
    }
}

/// The text of a prompt outside the record of earlier messages, and that of the record.
pub fn around_record(prompt: &Value) -> (String, String) {
    let text = strings(prompt);
    let Some((before, rest)) = text.split_once("<earlier_messages>") else {
        return (text, String::new());
    };
    let (record, after) = rest.split_once("</earlier_messages>").unwrap();
    (format!("{before}{after}"), record.into())
}
