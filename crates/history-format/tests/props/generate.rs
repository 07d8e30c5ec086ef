//! Histories of every shape, sound or broken, written in each format.

use history_format::Format;
use proptest::prelude::*;
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub enum Piece {
    Text(String),
    Thinking,
    Call(u8),
    Result(u8, String),
    ServerCall(u8),
    ServerResult(u8),
}

#[derive(Clone, Debug)]
pub struct Turn(pub &'static str, pub Vec<Piece>);

pub fn format() -> impl Strategy<Value = Format> {
    prop::sample::select(Format::ALL)
}

pub fn text() -> impl Strategy<Value = String> + Clone {
    let words = ["stock", " ", "\"", "\\", "\n", "é", "😀", "{", "]", "12", "a b c d e f"];
    prop::collection::vec(prop::sample::select(words.to_vec()), 0..5).prop_map(|all| all.concat())
}

/// Mostly whole exchanges, with stray messages among them. Ids are few, so they are reused.
pub fn turns() -> impl Strategy<Value = Vec<Turn>> {
    let id = || 0..4_u8;
    let piece = prop_oneof![
        3 => text().prop_map(Piece::Text),
        1 => Just(Piece::Thinking),
        3 => id().prop_map(Piece::Call),
        3 => (id(), text()).prop_map(|(id, text)| Piece::Result(id, text)),
        1 => id().prop_map(Piece::ServerCall),
        1 => id().prop_map(Piece::ServerResult),
    ];
    let role =
        prop::sample::select(vec!["user", "user", "assistant", "assistant", "system", "Human"]);
    let stray =
        (role, prop::collection::vec(piece, 0..4)).prop_map(|(role, it)| vec![Turn(role, it)]);
    let said = |role| text().prop_map(move |it| vec![Turn(role, vec![Piece::Text(it + ".")])]);
    let step = (prop::collection::vec(id(), 1..4), text()).prop_map(|(ids, text)| {
        let calls = [Piece::Thinking].into_iter().chain(ids.iter().copied().map(Piece::Call));
        let results = ids.iter().map(|id| Piece::Result(*id, text.clone()));
        vec![Turn("assistant", calls.collect()), Turn("user", results.collect())]
    });
    let any = prop_oneof![3 => stray, 2 => said("user"), 1 => said("assistant"), 3 => step];
    prop::collection::vec(any, 0..10).prop_map(|all| all.concat())
}

pub fn write(format: Format, turns: &[Turn]) -> Vec<String> {
    let write = |Turn(role, pieces): &Turn| match format {
        Format::Anthropic => {
            vec![json!({"role": role, "content": Vec::from_iter(pieces.iter().map(anthropic))})]
        }
        Format::Gemini => {
            let parts = Vec::from_iter(pieces.iter().map(gemini));
            vec![json!({"role": role.replace("assistant", "model"), "parts": parts})]
        }
        Format::Converse => {
            vec![json!({"role": role, "content": Vec::from_iter(pieces.iter().flat_map(converse))})]
        }
        Format::Responses => pieces.iter().map(|piece| responses(role, piece)).collect(),
        Format::Chat => chat(role, pieces),
        _ => vec![json!({"role": role, "text": format!("{pieces:?}"), "tokens": pieces.len()})],
    };
    turns.iter().flat_map(write).map(|message| message.to_string()).collect()
}

fn chat(role: &str, pieces: &[Piece]) -> Vec<Value> {
    let (mut message, mut calls, mut results) = (json!({"role": role}), Vec::new(), Vec::new());
    for piece in pieces {
        match piece {
            Piece::Text(text) => message["content"] = json!(text),
            Piece::Call(id) if role == "assistant" => calls
                .push(json!({"id": format!("c{id}"), "function": {"name": "f", "arguments": "{"}})),
            Piece::Result(id, text) => results
                .push(json!({"role": "tool", "tool_call_id": format!("c{id}"), "content": text})),
            _ => {}
        }
    }
    if role == "assistant" {
        message["tool_calls"] = json!(calls);
    }
    if results.len() < pieces.len() {
        results.insert(0, message);
    }
    results
}

fn responses(role: &str, piece: &Piece) -> Value {
    match piece {
        Piece::Text(text) => json!({"role": role, "content": text}),
        Piece::Thinking => json!({"type": "reasoning", "id": "rs_1", "summary": []}),
        Piece::Call(id) => {
            let kind = if *id == 3 { "computer_call" } else { "function_call" };
            json!({"type": kind, "call_id": format!("c{id}"), "name": "f", "arguments": "{}"})
        }
        Piece::Result(id, text) => {
            json!({"type": "function_call_output", "call_id": format!("c{id}"), "output": text})
        }
        Piece::ServerCall(id) => json!({"type": "mcp_approval_request", "id": format!("s{id}")}),
        Piece::ServerResult(id) => {
            json!({"type": "mcp_approval_response", "approval_request_id": format!("s{id}")})
        }
    }
}

fn anthropic(piece: &Piece) -> Value {
    match piece {
        Piece::Text(text) => json!({"type": "text", "text": text}),
        Piece::Thinking => json!({"type": "thinking", "thinking": "", "signature": "c2ln"}),
        Piece::Call(id) => {
            json!({"type": "tool_use", "id": format!("c.{id}"), "name": "f", "input": {}})
        }
        Piece::Result(id, text) => {
            json!({"type": "tool_result", "tool_use_id": format!("c.{id}"), "content": text})
        }
        Piece::ServerCall(id) => json!({"type": "server_tool_use", "id": format!("s{id}")}),
        Piece::ServerResult(id) => {
            json!({"type": "web_search_tool_result", "tool_use_id": format!("s{id}")})
        }
    }
}

/// Some pieces are followed by a cache point, so that these lie in all places and may be too many.
fn converse(piece: &Piece) -> Vec<Value> {
    let block = match piece {
        Piece::Text(text) => json!({"text": text}),
        Piece::Thinking => {
            json!({"reasoningContent": {"reasoningText": {"text": "hm", "signature": "c2ln"}}})
        }
        Piece::Call(id) => {
            json!({"toolUse": {"toolUseId": format!("c.{id}"), "name": "f", "input": {}}})
        }
        Piece::Result(id, text) => {
            json!({"toolResult": {"toolUseId": format!("c.{id}"), "content": [{"text": text}]}})
        }
        Piece::ServerCall(3) => {
            json!({"document": {"name": "d", "format": "txt", "source": {"bytes": "aGk="}}})
        }
        Piece::ServerCall(id) => {
            json!({"toolUse": {"toolUseId": format!("s{id}"), "name": "g", "type": "server_tool_use"}})
        }
        Piece::ServerResult(id) => {
            json!({"toolResult": {"toolUseId": format!("s{id}"), "content": []}})
        }
    };
    let point = json!({"cachePoint": {"type": "default"}});
    match piece {
        Piece::ServerResult(3) => vec![point],
        Piece::Result(2, _) => vec![block, point],
        _ => vec![block],
    }
}

fn gemini(piece: &Piece) -> Value {
    let id = |id: &u8| (*id < 2).then(|| format!("c{id}"));
    match piece {
        Piece::Text(text) => json!({"text": text}),
        Piece::Thinking => json!({"text": "hm", "thought": true}),
        Piece::Call(n) => json!({"functionCall": {"id": id(n), "name": format!("f{n}")}}),
        Piece::Result(n, text) => {
            let response = if *n == 0 { json!(text) } else { json!({"output": text}) };
            json!({"functionResponse": {"id": id(n), "name": format!("f{n}"), "response": response}})
        }
        Piece::ServerCall(_) | Piece::ServerResult(_) => json!({"executableCode": {"code": "1"}}),
    }
}
