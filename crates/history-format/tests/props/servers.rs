//! Histories in the shapes that only some servers take or refuse, and those servers' rules, written
//! naively and apart from the crate's own.

use history_format::Format;
use proptest::prelude::*;
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct History {
    pub format: Format,
    pub model: &'static str,
    pub messages: Vec<String>,
}

const SERVERS: [(Format, &str); 8] = [
    (Format::Chat, "devstral-small-2512"),
    (Format::Chat, "mistral-nemo"),
    (Format::Chat, "gemma-3-27b-it"),
    (Format::Chat, "qwen3.5-27b"),
    (Format::Chat, "gpt-4o"),
    (Format::Chat, "gemini-flash-latest"),
    (Format::Responses, "gpt-5"),
    (Format::Anthropic, "claude-opus-5"),
];

/// Stands for half a surrogate pair, which a `Value` cannot hold.
const HALF: &str = "HALF";

pub fn history() -> impl Strategy<Value = History> {
    let shapes = prop::collection::vec((0..23_u8, 0..4_usize), 1..24);
    (prop::sample::select(&SERVERS[..]), shapes).prop_map(|((format, model), shapes)| {
        let write = |(at, (shape, variant))| match format {
            Format::Chat => chat(shape, variant),
            Format::Responses => responses(shape, variant, at),
            _ => anthropic(shape, variant, at),
        };
        let messages = shapes.into_iter().enumerate().flat_map(write);
        let messages = messages.map(|it| it.to_string().replace(HALF, r"\ud83d")).collect();
        History { format, model, messages }
    })
}

fn said(role: &str, variant: usize) -> Value {
    json!({"role": role, "content": (["Go.", "Tray HALF", "Fine 😀", &"word ".repeat(20)][variant])})
}

fn odd_id(variant: usize) -> String {
    ["a1b2c3d4e", "call.1", &"x".repeat(70), &"x".repeat(71)][variant].into()
}

fn chat(shape: u8, variant: usize) -> Vec<Value> {
    let (id, name) = (odd_id(variant), ["run", "shop.run all", "", "run"][variant]);
    let arguments =
        ["{}", r#"{"body": "first li"#, "[1]", "{}"][(variant + usize::from(shape)) % 4];
    let call =
        json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}});
    let calls = |count| json!({"role": "assistant", "tool_calls": vec![call.clone(); count]});
    let result =
        json!({"role": "tool", "tool_call_id": id, "name": name, "content": "ok ".repeat(30)});
    match shape {
        0..5 => vec![said("user", variant)],
        5..8 => vec![said("assistant", variant)],
        8..10 => vec![said("system", variant)],
        10 => vec![calls(1)],
        11 => vec![result],
        12 => vec![calls(2), result.clone(), result],
        _ => vec![calls(1), result],
    }
}

fn responses(shape: u8, variant: usize, at: usize) -> Vec<Value> {
    let (id, name) = (odd_id(variant), ["run", "shop.run all"][variant % 2]);
    let call = json!({"type": "function_call", "call_id": id, "name": name, "arguments": "{}"});
    let output = |id: &str| json!({"type": "function_call_output", "call_id": id, "output": "ok"});
    match shape {
        0..5 => vec![said("user", variant)],
        5..7 => vec![said("assistant", variant)],
        7 => vec![json!({"id": format!("msg_{variant}")})],
        8 => vec![json!({"type": "item_reference", "id": format!("fc_{at}")}), output("stored")],
        9 => vec![json!({"type": "configuration_update", "reasoning": {"effort": "high"}})],
        10 => vec![json!({"type": "additional_tools", "role": "developer", "tools": []})],
        11 => vec![json!({"role": "assistant", "id": format!("msg_{variant}"), "content": "Hi."})],
        12 => vec![json!({"type": "web_search_call", "id": format!("ws_{variant}")})],
        13 => vec![call],
        _ => vec![call, output(&id)],
    }
}

fn anthropic(shape: u8, variant: usize, at: usize) -> Vec<Value> {
    let message = |role, content: Value| json!({"role": role, "content": content});
    let call = |id: &str| json!({"type": "tool_use", "id": id, "name": "run", "input": {}});
    let result = |id: &str, status| json!({"type": "tool_result", "tool_use_id": id, "content": "ok", "status": status});
    let marked = json!([{"type": "text", "text": "Go.", "cache_control": {"type": "ephemeral"}}]);
    let (id, slow) = (odd_id(variant), format!("slow.{at}"));
    let step = |call: Value, result: Value| {
        vec![message("assistant", json!([call])), message("user", json!([result]))]
    };
    match shape {
        0..3 => vec![said("user", variant)],
        3..6 => vec![message("user", marked)],
        6 => vec![said("assistant", variant)],
        7 => vec![said("system", variant)],
        8 => vec![json!({"role": "system", "content": [], "output_config": {"effort": "high"}})],
        9 => vec![message("system", json!([{"type": "tool_removal", "tool": {"name": "run"}}]))],
        10 => vec![json!({"role": "system", "content": marked, "clear_at": "next_user_message"})],
        11 => vec![json!({"role": "assistant", "type": "message", "content": "Hi.", "usage": {}})],
        12 => step(call(&id), json!({"type": "tool_result", "tool_use_id": id, "is_error": true})),
        13 => {
            let mut results = [result(&slow, "completed"), result("wait", "completed")];
            results.rotate_left(variant % 2);
            let wait =
                [message("assistant", json!([call("wait")])), message("user", json!(results))];
            [step(call(&slow), result(&slow, "running")), wait.into()].concat()
        }
        14 => {
            let thinking = json!({"type": "thinking", "thinking": "", "signature": "c2ln"});
            let blocks =
                json!([thinking, call(&id), {"type": "fallback"}, {"type": "text", "text": "Hi."}]);
            vec![message("assistant", blocks)]
        }
        15 => vec![message(
            "assistant",
            json!([{"type": "document", "source": {"type": "text", "data": "Hi."}}]),
        )],
        16 => {
            let mut screenshot = call("shot");
            screenshot["toolset_name"] = "computer".into();
            vec![message("assistant", json!([screenshot])), said("user", variant)]
        }
        17 => {
            let cited =
                json!({"type": "text", "text": "So.", "citations": [{"cited_text": "Hi."}]});
            vec![message(["user", "assistant"][variant % 2], json!([cited]))]
        }
        18 => {
            let content = [json!("A list."), Value::Null][variant % 2].clone();
            vec![message("assistant", json!([{"type": "compaction", "content": content}]))]
        }
        19 => {
            let mut found = result(&id, "completed");
            found["content"] = json!([{"type": "tool_reference", "tool_name": "run"}]);
            step(call(&id), found)
        }
        20 => {
            let ids = || (0..3 + variant).map(|number| format!("p{number}"));
            let long = |id: String| json!({"type": "tool_result", "tool_use_id": id, "content": "ok ".repeat(30)});
            let calls = message("assistant", ids().map(|id| call(&id)).collect());
            vec![calls, message("user", ids().map(long).collect())]
        }
        _ => step(call(&id), result(&id, "completed")),
    }
}

/// Panics if the server of `model` would refuse `messages` by a rule of its own.
pub fn assert_accepted(model: &str, messages: &[String]) {
    let parse = |json: &String| serde_json::from_str(json).expect("half a surrogate pair");
    let all: Vec<Value> = messages.iter().map(parse).collect();
    let is = |starts: &[&str]| starts.iter().any(|start| model.starts_with(start));
    let calls = Vec::from_iter(all.iter().flat_map(|it| it["tool_calls"].as_array()).flatten());
    let text = |value: &Value| value.as_str().unwrap().to_owned();

    if is(&["devstral", "mistral", "gemma"]) {
        let turns = all.iter().filter(|it| {
            it["role"] == "user" || it["role"] == "assistant" && it["tool_calls"].is_null()
        });
        assert!(
            turns.enumerate().all(|(at, it)| (it["role"] == "user") == (at % 2 == 0)),
            "{messages:#?}"
        );
        assert!(all.windows(2).all(|it| it[0]["role"] != "tool" || it[1]["role"] != "user"));
    }
    if is(&["devstral", "mistral", "gemma", "qwen"]) {
        assert!(all.iter().skip(1).all(|it| it["role"] != "system"));
        let arguments =
            |call: &Value| text(&call["function"]["arguments"]).parse::<Value>().unwrap();
        assert!(calls.iter().all(|call| arguments(call).is_object()));
    }
    assert!(!is(&["mistral-nemo"]) || calls.iter().all(|call| text(&call["id"]).len() == 9));
    if is(&["gpt"]) {
        assert!(calls.iter().all(|call| text(&call["id"]).len() <= 40));
        assert!(all.iter().filter_map(|it| it["call_id"].as_str()).all(|id| id.len() <= 64));
        assert!(!messages.concat().contains("\"shop.run all\""));
        let ids = Vec::from_iter(all.iter().filter_map(|it| it["id"].as_str()));
        assert!(ids.iter().enumerate().all(|(at, id)| !ids[..at].contains(id)));
    }
    if is(&["claude"]) {
        assert!(messages.concat().matches("cache_control").count() <= 4);
        let turns = Vec::from_iter(
            all.iter().filter(|it| it["content"] != json!([])).map(|it| text(&it["role"])),
        );
        assert_ne!(turns.first().map(String::as_str), Some("system"));
        for pair in turns.windows(2) {
            assert!(pair != ["assistant", "system"] && pair != ["system", "user"], "{messages:#?}");
        }
        assert!(all.iter().all(|it| it["usage"].is_null()));
        for message in &all {
            let is_users = message["role"] == "user";
            for block in message["content"].as_array().into_iter().flatten() {
                assert!(block["tool_use_id"] != "shot" || block["toolset_name"] == "computer");
                assert!(block["is_error"] != true || !block["content"].is_null());
                assert!(if is_users {
                    block["citations"].is_null()
                } else {
                    block["type"] != "document"
                });
            }
        }
    }
}
