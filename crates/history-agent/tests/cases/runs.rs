//! Long runs of an agent, and the prompts that `auto` makes of them.

use history_agent::Options;
use serde_json::json;

use super::*;

pub const TASK: &str = "Clean up the billing module.";

pub fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

pub fn reply(text: &str) -> Value {
    json!({"role": "assistant", "content": text})
}

pub fn step(name: &str, arguments: Value, result: &str) -> Vec<Value> {
    let function = json!({"name": name, "arguments": arguments.to_string()});
    let call = json!({"id": "c", "type": "function", "function": function});
    let result = json!({"role": "tool", "tool_call_id": "c", "content": result});
    vec![json!({"role": "assistant", "tool_calls": [call]}), result]
}

/// `count` words that differ with `seed` and mean nothing.
pub fn words(seed: usize, count: usize) -> Vec<&'static str> {
    let all = ["rate", "sum", "item", "due", "net", "fee", "row", "day", "cost", "paid", "tax"];
    let states = std::iter::successors(Some(seed as u64), |state| {
        Some(state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1))
    });
    states.skip(2).take(count).map(|state| all[(state >> 33) as usize % all.len()]).collect()
}

pub fn code(seed: usize, lines: usize) -> String {
    let line = |it: &[&str]| format!("    {} = {}({}, {})\n", it[0], it[1], it[2], it[3]);
    words(seed, lines * 4).chunks(4).map(line).collect()
}

pub fn read(at: usize) -> Vec<Value> {
    step("read", json!({"path": format!("src/file_{at}.py")}), &code(at, 50))
}

/// More than a prompt holds.
pub fn much_work() -> Vec<Value> {
    (0..80).flat_map(read).collect()
}

pub fn observed(at: usize, lines: usize) -> [Value; 2] {
    [
        reply(&format!("```sh\ncat file_{at}.py\n```")),
        user(&format!("Exit: 0\n{}", code(at, lines))),
    ]
}

/// The prompt for the task and `messages`, under `auto` at 20,000 tokens and any other `options`.
pub async fn prompt_with(options: Value, messages: Vec<Value>) -> Compacted {
    let mut all = json!({"auto": true, "max": 20_000, "stable": true});
    all.as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
    let compactor = serde_json::from_value::<Options>(all).unwrap().compactor().unwrap();
    let mut messages = [vec![user(TASK)], messages].concat();
    for (at, message) in messages.iter_mut().enumerate() {
        message
            .pointer_mut("/tool_calls/0/id")
            .into_iter()
            .for_each(|id| *id = format!("c{}", at + 1).into());
        message.get_mut("tool_call_id").into_iter().for_each(|id| *id = format!("c{at}").into());
    }
    let compactor = compactor.with_counter(|text: &str| text.len().div_ceil(4) as u64);
    let prompt = compact(compactor, &json!({"model": "gpt-5", "messages": messages})).await;
    assert!(prompt.report().fits() && prompt.report().repairs.is_empty());
    prompt
}

pub async fn text_with(options: Value, messages: Vec<Value>) -> String {
    let sent = sent(&prompt_with(options, messages).await);
    let texts = sent["messages"].as_array().unwrap().iter().filter_map(|it| it["content"].as_str());
    Vec::from_iter(texts).join("\n")
}

pub async fn text(messages: Vec<Value>) -> String {
    text_with(json!({}), messages).await
}

/// The prompt's text once `messages` have left it.
pub async fn much_later(messages: Vec<Value>) -> String {
    let text = text([messages, much_work()].concat()).await;
    assert!(text.contains("<earlier_messages>"));
    text
}

#[track_caller]
pub fn assert_has(text: &str, pieces: &[&str]) {
    for piece in pieces {
        assert!(text.contains(piece), "no {piece:?} in:\n{text}");
    }
}
