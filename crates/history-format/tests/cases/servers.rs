//! Requests that one server refuses and another takes, and valid ones with newer features.

use history_core::Message;
use history_format::{Codec, Document, Flaw, Format, Server, check, place_cache_markers, repair};
use serde_json::{Value, json};

use crate::codec;

fn said(role: &str, content: impl Into<Value>) -> Value {
    json!({"role": role, "content": content.into()})
}

fn go() -> Value {
    said("user", "Go.")
}

fn step(id: &str, name: &str, arguments: &str) -> [Value; 2] {
    let call = json!({"id": id, "function": {"name": name, "arguments": arguments}});
    [
        json!({"role": "assistant", "tool_calls": [call]}),
        json!({"role": "tool", "tool_call_id": id, "content": "ok"}),
    ]
}

fn call(id: &str) -> Value {
    json!({"type": "tool_use", "id": id, "name": "build", "input": {}})
}

fn result(id: &str, status: &str) -> Value {
    json!({"type": "tool_result", "tool_use_id": id, "content": "ok", "status": status})
}

fn body(model: &str, messages: impl Into<Value>) -> Value {
    json!({"model": model, "messages": messages.into()})
}

fn claude(messages: impl Into<Value>) -> Value {
    body("claude-opus-5-5", messages)
}

fn read(body: &impl ToString) -> (Codec, Document, Vec<Message>) {
    let document = Document::parse(body.to_string()).unwrap();
    let codec = codec(document.detect().unwrap(), document.request().model().unwrap_or_default());
    let codec = codec.with_deferred_tools(document.request());
    let messages = document.decode(&codec).unwrap();
    (codec, document, messages)
}

/// The messages once these `flaws` are repaired, which `check` must have found and must then miss.
#[track_caller]
fn repaired(body: &impl ToString, flaws: &[Flaw]) -> Value {
    let (codec, document, messages) = read(body);
    let has_faults = |all: &[Message]| {
        check(&codec, document.request(), all).iter().any(|it| it.kind.is_fault())
    };
    assert_eq!(has_faults(&messages), !flaws.is_empty());
    let repaired = repair(&codec, document.request(), messages.clone());
    assert_eq!(Vec::from_iter(repaired.repairs.iter().map(|it| it.kind)), flaws);
    assert!(!has_faults(&repaired.messages));
    assert!(
        !flaws.is_empty() || repaired.messages.iter().map(|it| &it.json).eq(document.messages())
    );
    repaired.messages.iter().map(|it| it.json.parse::<Value>().unwrap()).collect()
}

fn roles(messages: &Value) -> String {
    messages.as_array().unwrap().iter().map(|it| &it["role"].as_str().unwrap()[..1]).collect()
}

#[test]
fn the_model_answers_before_the_user_speaks_again_where_the_template_demands_it() {
    let interrupted = [go(), step("a1b2c3d4e", "run", "{}")[0].clone(), said("user", "Stop.")];
    for model in ["mistral-large-latest", "devstral-small-2512", "gemma-3-27b-it", "gemma3:4b"] {
        let sent = repaired(
            &body(model, interrupted.clone()),
            &[Flaw::CallWithoutResult, Flaw::OutOfTurn],
        );
        assert_eq!(roles(&sent), "uatau");
    }
    let twice = [said("assistant", "Hello."), go(), go()];
    assert_eq!(
        roles(&repaired(&body("gemma-2-9b", twice.clone()), &[Flaw::OutOfTurn; 2])),
        "uauau"
    );
    for model in ["gpt-5", "gemma-4-31b-it", "qwen3.5-27b", "local"] {
        repaired(&body(model, twice.clone()), &[]);
    }
    let (codec, document, messages) = read(&body("devstral", twice));
    assert_eq!(check(&codec.with_server(Server::Generic), document.request(), &messages), []);
}

#[test]
fn naming_a_models_own_server_changes_none_of_its_rules() {
    let history = [[go()].as_slice(), &step("call_1", "run", "{}")].concat();
    for (model, server) in [("mistral-nemo", Server::Mistral), ("gemini-2.5-flash", Server::Google)]
    {
        let (codec, document, messages) = read(&body(model, history.clone()));
        let flaws = |codec: &Codec| check(codec, document.request(), &messages);
        assert_eq!(flaws(&codec), flaws(&codec.with_server(server)), "{model}");
    }
}

#[test]
fn a_late_system_message_is_sent_as_the_users_to_qwen_alone() {
    let late = [
        said("system", "Be brief."),
        go(),
        said("assistant", "Done."),
        said("system", "Use French."),
        go(),
    ];
    assert_eq!(
        roles(&repaired(&body("Qwen/Qwen3.5-27B", late.clone()), &[Flaw::MisplacedMessage])),
        "suauu"
    );
    repaired(&body("qwen3-32b", late.clone()), &[]);
    repaired(&body("gpt-5", late), &[]);
}

#[test]
fn cut_arguments_are_wrapped_for_servers_that_parse_them() {
    let cut = [&[go()][..], &step("c", "save", r#"{"body": "first li"#)].concat();
    let sent = repaired(&body("qwen3-coder", cut.clone()), &[Flaw::BadArguments]);
    let arguments: Value =
        sent[1]["tool_calls"][0]["function"]["arguments"].as_str().unwrap().parse().unwrap();
    assert_eq!(arguments, json!({"invalid_arguments": r#"{"body": "first li"#}));
    repaired(&body("gpt-5", cut), &[]);
}

#[test]
fn only_half_a_surrogate_pair_is_replaced() {
    let text = r#"[{"role":"user","content":"\ud83d \ud83d\ude00 \\ud83d \uDE00\ud83d"}]"#;
    assert_eq!(
        repaired(&text, &[Flaw::BrokenCharacter])[0]["content"],
        "\u{fffd} 😀 \\ud83d \u{fffd}\u{fffd}"
    );
}

#[test]
fn an_error_result_needs_content() {
    for (is_error, flaws) in [(true, &[Flaw::EmptyContent][..]), (false, &[])] {
        let empty =
            json!({"type": "tool_result", "tool_use_id": "a", "content": "", "is_error": is_error});
        let sent =
            repaired(&claude([go(), said("assistant", [call("a")]), said("user", [empty])]), flaws);
        assert_eq!(sent[2]["content"][0]["content"] != "", is_error);
    }
}

#[test]
fn names_and_ids_are_fitted_to_the_providers_patterns() {
    let odd = |id: &str, name| [&[go()][..], &step(id, name, "{}")].concat();
    let sent = repaired(&body("gpt-5", odd("c", "shop.run all")), &[Flaw::BadToolName]);
    assert_eq!(sent[1]["tool_calls"][0]["function"]["name"], "shop_run_all");
    let mut offered = body("gpt-5", odd("c", "shop.run"));
    offered["tools"] = json!([{"function": {"name": "shop.run"}}]);
    repaired(&offered, &[]);

    let long = "x".repeat(43);
    for (model, length) in [("gpt-4o", 40), ("open-mistral-nemo", 9)] {
        let sent = repaired(&body(model, odd(&long, "run")), &[Flaw::BadCallId]);
        assert_eq!(sent[1]["tool_calls"][0]["id"], sent[2]["tool_call_id"]);
        assert_eq!(sent[2]["tool_call_id"].as_str().unwrap().len(), length);
    }
    repaired(&body("llama-3.3-70b", odd(&long, "shop.run all")), &[]);

    let id = "x".repeat(65);
    let input = json!([
        {"type": "function_call", "call_id": id, "name": "a b", "arguments": "{}"},
        {"type": "function_call_output", "call_id": id, "output": "ok"},
    ]);
    repaired(&json!({"model": "gpt-5", "input": input}), &[Flaw::BadToolName, Flaw::BadCallId]);
    let contents = json!([
        {"role": "user", "parts": [{"text": "Go."}]},
        {"role": "model", "parts": [{"functionCall": {"name": "a b"}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "a b", "response": {}}}]},
    ]);
    repaired(&contents, &[Flaw::BadToolName; 2]);
}

#[test]
fn an_items_id_is_sent_once() {
    let reply = json!({"type": "message", "role": "assistant", "id": "msg_1", "content": "Hi."});
    let search = json!({"type": "web_search_call", "id": "ws_1"});
    let input = json!([go(), search, reply, go(), search, reply]);
    let sent = repaired(&json!({"model": "gpt-5", "input": input}), &[Flaw::RepeatedItem; 2]);
    assert_eq!(sent[4], json!({"type": "message", "role": "assistant", "content": "Hi."}));
    repaired(&json!({"model": "deepseek-v4", "input": input}), &[]);
}

#[test]
fn the_newest_cache_markers_stay_as_far_as_the_request_leaves_room() {
    let marked = json!([{"type": "text", "text": "Go.", "cache_control": {"type": "ephemeral"}}]);
    let mut request = claude(vec![said("user", marked.clone()); 6]);
    let is_marked =
        |sent: Value| Vec::from_iter((0..6).map(|at| u8::from(sent[at]["content"] == marked)));
    assert_eq!(is_marked(repaired(&request, &[Flaw::BadCacheMarker; 2])), [0, 0, 1, 1, 1, 1]);
    request["system"] = marked.clone();
    assert_eq!(is_marked(repaired(&request, &[Flaw::BadCacheMarker; 3])), [0, 0, 0, 1, 1, 1]);
}

#[test]
fn a_marker_goes_before_a_system_message_that_is_cleared() {
    let brief = json!({"role": "system", "content": "Be brief.", "clear_at": "next_user_message"});
    let (codec, document, messages) = read(&claude([said("user", "word ".repeat(1500)), brief]));
    let (_, marked) = place_cache_markers(&codec, document.request(), &messages);
    assert_eq!(
        Vec::from_iter(marked.iter().map(|it| it.json.contains("cache_control"))),
        [true, false]
    );
}

#[test]
fn a_whole_response_becomes_its_message() {
    let response = json!({"id": "msg_1", "type": "message", "role": "assistant", "content": "Done.",
        "model": "claude-opus-5-5", "stop_reason": "end_turn", "stop_sequence": null, "usage": {}});
    assert_eq!(
        repaired(&json!([go(), response, go()]), &[Flaw::ResponseFields])[1],
        said("assistant", "Done.")
    );
}

#[test]
fn a_stub_names_its_calls_toolset() {
    let mut screenshot = call("a");
    screenshot["toolset_name"] = "computer".into();
    let sent = repaired(
        &claude([go(), said("assistant", [screenshot]), go()]),
        &[Flaw::CallWithoutResult],
    );
    assert_eq!(sent[2]["content"][0]["toolset_name"], "computer");
}

#[test]
fn gemini_3_needs_signatures_over_chat_and_under_its_aliases() {
    let mut messages = [&[go()][..], &step("c", "run", "{}")].concat();
    repaired(&body("gemini-2.5-pro", messages.clone()), &[]);
    for model in ["gemini-3-pro-preview", "gemini-flash-latest"] {
        let sent = repaired(&body(model, messages.clone()), &[Flaw::MissingSignature]);
        let google = &sent[1]["tool_calls"][0]["extra_content"]["google"];
        assert_eq!(google["thought_signature"], "skip_thought_signature_validator");
    }
    messages[1]["reasoning_details"] = json!([{"format": "google-gemini-v1", "data": "c2ln"}]);
    repaired(&body("google/gemini-3-pro-preview", messages), &[]);
}

#[test]
fn thinking_and_calls_before_a_fallback_go() {
    let thinking = json!({"type": "thinking", "thinking": "", "signature": "c2ln"});
    let kept =
        [json!({"type": "text", "text": "So"}), json!({"type": "fallback"}), thinking.clone()];
    let reply = said("assistant", [&[thinking, call("a")][..], &kept].concat());
    assert_eq!(
        repaired(&claude([go(), reply, go()]), &[Flaw::BeforeFallback])[1]["content"],
        json!(kept)
    );
}

#[test]
fn documents_are_the_users_and_citations_the_models() {
    let document = json!({"type": "document", "source": {"type": "text", "data": "A list."}});
    let cited = json!({"type": "text", "text": "So.", "citations": [{"cited_text": "A list."}]});
    let request = claude([
        said("user", [cited.clone()]),
        said("assistant", [document.clone(), cited.clone()]),
    ]);
    let sent = repaired(&request, &[Flaw::WrongSender; 2]);
    assert_eq!(sent[0]["content"], json!([{"type": "text", "text": "So."}]));
    assert_eq!((&sent[1]["content"][1], &sent[2]["content"]), (&document, &json!([cited])));
}

#[test]
fn a_running_tool_may_answer_again_until_it_ends() {
    let late = |status| {
        let results = [result("a", "completed"), result("w", "completed")];
        claude([
            go(),
            said("assistant", [call("a")]),
            said("user", [result("a", status)]),
            said("assistant", [call("w")]),
            said("user", results),
        ])
    };
    repaired(&late("running"), &[]);
    repaired(&late("completed"), &[Flaw::ResultWithoutCall, Flaw::MisplacedResult]);
    let (codec, document, messages) = read(&late("running"));
    assert!(
        repair(&codec, document.request(), messages).messages[2..].iter().all(|it| it.mid_call)
    );
}

#[test]
fn settings_threads_and_references_are_valid() {
    let effort = json!({"role": "system", "content": [], "output_config": {"effort": "high"}});
    repaired(&claude([go(), said("assistant", "Done."), effort, go()]), &[]);

    let mut thread = claude([said("user", [result("a", "completed")])]);
    thread["thread"] = json!({"type": "continue", "previous_message_id": "msg_1"});
    repaired(&thread, &[]);
    thread["thread"] = json!({"type": "create"});
    repaired(&thread, &[Flaw::ResultWithoutCall]);

    let output = json!({"type": "function_call_output", "call_id": "c", "output": "ok"});
    let after = |reference: Value| json!({"model": "gpt-5", "input": [go(), reference, output]});
    repaired(&after(json!({"id": "fc_1"})), &[]);
    repaired(&after(json!({"type": "item_reference", "id": "fc_1"})), &[]);
    repaired(&after(json!({"id": "msg_1"})), &[Flaw::ResultWithoutCall]);
}

#[test]
fn a_deferred_tool_counts_only_where_it_is_loaded() {
    let about = "word ".repeat(150);
    let tool = |schema: &str| json!({"name": "crm", "description": about, schema: {}, "defer_loading": true});
    for (key, tool) in [
        ("messages", tool("input_schema")),
        ("messages", json!({"function": tool("parameters")})),
        ("input", tool("parameters")),
        ("input", json!({"type": "namespace", "name": "sales", "tools": [tool("parameters")]})),
    ] {
        let tools = |json: String| {
            let (codec, document, _) = read(&json);
            codec.overhead(document.request()).tools
        };
        let request = json!({key: [go()], "tools": [tool]}).to_string();
        let (deferred, loaded) = (tools(request.clone()), tools(request.replace("true", "false")));
        assert!((150..200).contains(&(loaded - deferred)), "{deferred} {loaded} {request}");
    }
    let found = |name: &str| {
        let content = json!([{"type": "tool_reference", "tool_name": name}]);
        let mut request =
            claude([said("user", json!([{"type": "tool_result", "content": content}]))]);
        request["tools"] = json!([tool("input_schema")]);
        read(&request).2[0].tokens
    };
    assert!((150..200).contains(&(found("crm") - found("other"))));
}

#[test]
fn a_field_that_only_chat_has_outweighs_a_claude_models_name() {
    let format = |key: &str, value: Value, message: Value| {
        let mut request = claude([go(), message]);
        request[key] = value;
        read(&request).0.format()
    };
    assert_eq!(format("max_tokens", 9.into(), go()), Format::Anthropic);
    assert_eq!(format("stream_options", json!({}), go()), Format::Chat);
    assert_eq!(format("tool_choice", "auto".into(), go()), Format::Chat);
    assert_eq!(format("max_tokens", 9.into(), said("developer", "Be brief.")), Format::Chat);
}
