//! An agent loop in the shell: `context`, `reply`, and taking messages back.

use serde_json::{Value, json};

use crate::common::{Folder, SAMPLE};

const USER: &str = r#"{"role":"user","content":"Refund A7."}"#;

fn stream(arguments: &str, finish_reason: &str) -> String {
    let function = json!({"name": "refund", "arguments": arguments});
    let call = json!({"index": 0, "id": "r1", "type": "function", "function": function});
    let delta = json!({"role": "assistant", "content": "On it.", "tool_calls": [call]});
    let event = json!({"choices": [{"delta": delta, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": 500, "completion_tokens": 7}});
    format!("data: {event}\n\ndata: [DONE]\n\n")
}

fn refusal(folder: &Folder, args: &str, input: &str) -> Value {
    folder.pipe(args, input).fails(1, &["error: "]);
    let ran = folder.pipe(&format!("{args} --json"), input);
    assert_eq!(ran.status, 1);
    ran.out.parse().unwrap()
}

#[test]
fn a_streamed_reply_is_stored_with_its_usage_and_its_calls_are_awaited() {
    let folder = Folder::new();
    folder.pipe("add a.db", USER);
    folder.run("context a.db");
    let body = stream(r#"{"order":"A7"}"#, "tool_calls");
    let ran = folder.pipe("reply a.db --after h1", &body);
    let calls = json!([{"id": "r1", "name": "refund", "arguments": r#"{"order":"A7"}"#}]);
    let replied = ran.json();
    assert_eq!(
        [&replied["ids"], &replied["stop"], &replied["calls"]],
        [&json!(["h2"]), &json!("calls"), &calls]
    );
    assert_eq!((&replied["usage"]["output_tokens"], &*ran.err), (&json!(7), "stored 1 message\n"));
    assert_eq!(folder.pipe("reply a.db --after h1", body.replace('\n', "\r\n")).json(), replied);

    let awaited = refusal(&folder, "context a.db", "");
    assert_eq!((&awaited["error"], &awaited["calls"]), (&json!("awaiting_results"), &calls));
    folder.pipe("add a.db", r#"{"role":"tool","tool_call_id":"r1","content":"Done."}"#);
    folder.run("context a.db --report r.json");
    assert!(folder.read("r.json").parse::<Value>().unwrap()["tokens"].as_u64().unwrap() > 500);
}

#[test]
fn an_outdated_reply_is_refused_with_or_without_after() {
    let stop = r#"{"role":"user","content":"Stop, do not refund."}"#;
    for meanwhile in [
        &["add a.db"][..],
        &["redact a.db h1"],
        &["undo a.db --before h1", "add a.db"],
        &["add a.db", "redact a.db h2"],
    ] {
        let (folder, body) = (Folder::new(), stream("{}", "tool_calls"));
        folder.pipe("add a.db", USER);
        folder.run("context a.db");
        meanwhile.iter().for_each(|command| assert_eq!(folder.pipe(command, stop).status, 0));
        let before = folder.run("list a.db").out;
        for command in ["reply a.db", "reply a.db --after h1"] {
            assert_eq!(refusal(&folder, command, &body)["error"], "outdated", "{meanwhile:?}");
        }
        assert_eq!(folder.run("list a.db").out, before);

        folder.run("context a.db");
        let replied = folder.pipe("reply a.db", &body).json();
        assert_eq!(folder.pipe("reply a.db", &body).json(), replied, "a repeat stores nothing");
        assert_eq!(refusal(&folder, "reply a.db", &stream("{ }", "stop"))["error"], "outdated");
    }
}

#[test]
fn a_reply_may_follow_the_message_that_took_an_undone_ones_place() {
    let (folder, body) = (Folder::new(), stream("{}", "tool_calls"));
    let with_id = |id: &str, text: &str| json!({"id": id, "role": "user", "content": text});
    folder.pipe("add a.db", with_id("q", "Refund A8."));
    folder.run("context a.db");
    folder.run("undo a.db --before q");
    folder.pipe("add a.db", with_id("q", "Refund A9."));
    assert_eq!(refusal(&folder, "reply a.db --after q", &body)["error"], "outdated");

    folder.run("undo a.db --before q");
    folder.pipe("add a.db", with_id("r", "Refund A7."));
    assert_eq!(refusal(&folder, "reply a.db", &body)["error"], "outdated");
    assert_eq!(folder.pipe("reply a.db --after r", &body).json()["text"], "On it.");
}

#[test]
fn a_reply_to_a_deleted_conversation_stays_out_of_a_new_one_of_that_name() {
    let (folder, body) = (Folder::new(), stream("{}", "tool_calls"));
    folder.pipe("add a.db", USER);
    folder.run("context a.db");
    folder.run("delete a.db --conversation default");
    folder.pipe("add a.db", r#"{"role":"user","content":"A new topic."}"#);
    folder.pipe("reply a.db", &body).fails(1, &["ask for the context again", "--after"]);
    assert_eq!(folder.run("list a.db").out, "default\t1\n");

    folder.run("context a.db");
    assert_eq!(folder.pipe("reply a.db", &body).json()["ids"], json!(["h2"]));
}

#[test]
fn after_tells_apart_the_replies_to_two_contexts() {
    let (folder, body) = (Folder::new(), stream("{}", "tool_calls"));
    for _ in 0..2 {
        folder.pipe("add a.db", USER);
        folder.run("context a.db");
    }
    assert_eq!(refusal(&folder, "reply a.db --after h1", &body)["error"], "outdated");
    assert_eq!(folder.pipe("reply a.db --after h2", &body).json()["ids"], json!(["h3"]));
}

#[test]
fn only_context_converts_for_another_providers_model() {
    let folder = Folder::new().with("claude.json", r#"{"model":"claude-opus-4-8"}"#);
    folder.pipe("add a.db", SAMPLE);
    assert!(folder.run("context a.db --request claude.json").out.contains("tool_use"));
    assert!(
        folder.run("context a.db --request claude.json --format chat").out.contains("tool_calls")
    );
    for command in ["compact a.db", "compact sample.json"] {
        let command = format!("{command} --request claude.json");
        folder.run(&command).fails(1, &["takes the anthropic format", "--format chat"]);
        assert_eq!(folder.run(&format!("{command} --format chat")).status, 0);
    }
}

#[test]
fn what_is_no_whole_reply_stores_nothing() {
    let (folder, body) = (Folder::new(), stream("{}", "tool_calls"));
    folder.pipe("add a.db", USER);
    assert_eq!(refusal(&folder, "reply a.db", &body[..60])["error"], "cut_off");
    assert_eq!(refusal(&folder, "reply a.db", r#"{"error":"Slow down"}"#)["said"], "Slow down");
    assert_eq!(folder.run("list a.db").out, "default\t1\n");

    folder.run("context a.db");
    let ran = folder.pipe("reply a.db", stream(r#"{"ord"#, "length"));
    assert_eq!((&ran.json()["stop"], &ran.json()["calls"]), (&json!("length"), &json!([])));
    assert_eq!(folder.run("context a.db").json()[1]["content"], "On it.");
}

#[test]
fn a_reply_to_a_message_that_was_undone_is_outdated() {
    let (folder, body) = (Folder::new(), stream("{}", "tool_calls"));
    folder.pipe("add a.db", USER);
    folder.pipe("reply a.db --after h2", &body).fails(1, &["no message \"h2\""]);
    folder.run("undo a.db --before h1");
    let outdated = |last: Value| {
        let refusal = refusal(&folder, "reply a.db --after h1", &body);
        assert_eq!((&refusal["error"], &refusal["last"]), (&json!("outdated"), &last));
    };
    outdated(json!(null));
    folder.pipe("add a.db", r#"{"role":"user","content":"Do not refund A7."}"#);
    outdated(json!("h2"));
    assert_eq!(folder.pipe("reply a.db --after h2", &body).json()["ids"], json!(["h3"]));
}

#[test]
fn a_stream_that_breaks_off_within_a_character_is_cut_off() {
    let (folder, body) = (Folder::new(), stream(r#"{"to":"café"}"#, "tool_calls"));
    folder.pipe("add a.db", USER);
    std::fs::write(folder.path("cut"), &body.as_bytes()[..=body.find('é').unwrap()]).unwrap();
    let cut = std::fs::File::open(folder.path("cut")).unwrap();
    let ran = folder.command("reply a.db --json").stdin(cut).output().unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&ran.stdout).unwrap()["error"], "cut_off");
}

#[test]
fn a_failing_stream_gives_its_own_error_before_the_format_is_settled() {
    let folder = Folder::new();
    folder.pipe("add a.db", USER);
    for first in [r#"{"type":"message_start"}"#, r#"{"type":"response.created"}"#] {
        let start = format!("data: {first}\n\n");
        assert_eq!(refusal(&folder, "reply a.db", &start)["error"], "cut_off");
        let busy = start + "data: {\"error\":{\"message\":\"Busy\"}}\n\n";
        assert_eq!(refusal(&folder, "reply a.db", &busy)["said"], "Busy");
    }
    let refused = folder.pipe("reply a.db --format anthropic", stream("{}", "stop"));
    refused.fails(1, &["in the chat format, not the anthropic"]);
}

#[test]
fn an_overflow_makes_the_next_context_shorter() {
    let folder = Folder::new();
    folder.pipe("add a.db", SAMPLE);
    let length = || folder.run("context a.db").json().as_array().unwrap().len();
    let (before, error) = (length(), r#"{"error":{"code":"context_length_exceeded"}}"#);
    assert_eq!(refusal(&folder, "reply a.db", error)["error"], "overflow");
    assert!(length() < before);
}

#[test]
fn a_compaction_on_demand_stays() {
    let folder = Folder::new();
    folder.pipe("add a.db", SAMPLE);
    let context =
        |more| folder.run(&format!("context a.db --target 1k --summarize digest {more}")).out;
    let (before, compacted) = (context(""), context("--compact"));
    assert!(compacted.len() < before.len() / 2 && compacted.contains("<earlier_messages>"));
    assert_eq!(context(""), compacted);
}

#[test]
fn after_redact_or_delete_the_text_is_in_none_of_the_files() {
    for command in ["redact a.db h1", "delete a.db --conversation default"] {
        let folder = Folder::new();
        let is_there = || {
            let files = folder.names().into_iter().map(|name| std::fs::read(folder.path(&name)));
            files
                .flatten()
                .any(|bytes| bytes.windows(6).any(|it| it.eq_ignore_ascii_case(b"QX7741")))
        };
        folder.pipe("add a.db", r#"{"role":"user","content":"My locker code is QX7741."}"#);
        folder.pipe("add a.db", SAMPLE);
        let prompt = folder.run("context a.db --max 3k --target 2k --summarize digest --compact");
        assert!(prompt.out.contains("QX7741") && is_there());
        assert_eq!((folder.run(command).status, is_there()), (0, false), "{command}");
    }
}
