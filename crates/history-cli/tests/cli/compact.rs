//! The options of `compact`, and the commands that only look.

use axum::http::HeaderMap;
use axum::{Json, Router, routing::post};
use serde_json::{Value, json};

use crate::common::{Folder, Ran, SAMPLE};
use crate::{ids, plain, serve};

fn kept(args: &str, history: &Value) -> String {
    ids(&Folder::new().pipe(&format!("compact {args}"), history).json())
}

#[test]
fn two_thresholds_or_one() {
    let history = plain(&[4_000, 6_000, 5_000, 3_000, 4_000]);
    assert_eq!(kept("--pin none --pairs none", &history), "m3 m4");
    assert_eq!(kept("--pin none --pairs none --max 20_000", &history), "m1 m2 m3 m4");
    assert_eq!(kept("--max 22k", &history), "m0 m1 m2 m3 m4");
    assert_eq!(kept("--max 22k --reserve 1", &history), "m1 m2 m3 m4");
    assert_eq!(kept("", &json!([])), "");
}

#[test]
fn pins_pairs_and_the_start() {
    let history = plain(&[10; 8]);
    let cases = [
        ("--max 30", "m5 m6 m7"),
        ("--max 30 --pin first-user", "m0 m6 m7"),
        ("--max 30 --pin id:m3", "m3 m6 m7"),
        ("--max 10 --pin none", "m7"),
        ("--max 30 --pairs turns", "m6 m7"),
        ("--max 30 --start-on-user", "m6 m7"),
        ("--max 30 --format anthropic", "m6 m7"),
        ("--max 30 --format anthropic --no-start-on-user", "m5 m6 m7"),
    ];
    for (args, expected) in cases {
        assert_eq!(kept(args, &history), expected, "{args}");
    }
    assert!(Folder::new().pipe("compact --pin id:zz", &history).err.contains("pinned id zz"));
}

#[test]
fn over_max_is_written_with_status_3_or_refused() {
    let (folder, history) = (Folder::new(), plain(&[500]));
    let ran = folder.pipe("compact --max 100", &history);
    assert_eq!((ran.status, ran.out.trim()), (3, &*history.to_string()));
    assert!(ran.err.contains("400 over"), "{}", ran.err);
    folder.pipe("compact --max 100 --oversize error", &history).fails(1, &["500", "100"]);
}

#[test]
fn wrong_usage_is_status_2() {
    let mistakes = [
        ("compact sample.json --max 10 --target 20", "target"),
        ("compact sample.json --max 0", "0"),
        ("compact sample.json --max lots", "20k"),
        ("compact sample.json --max 10 --reserve 10", "--reserve"),
        ("compact sample.json --pin first-user,none", "first"),
        ("compact sample.json --summarize model", "--summary-url"),
        ("compact sample.json --summarize model --summary-url localhost", "http"),
        ("compact sample.json --keep-tools a", "--keep-tools needs --clear-tool-results"),
        ("compact sample.json --summary-prompt missing", "--summary-prompt needs --summary-url"),
        ("compact sample.json --api cursor", "HTTP"),
        ("compact sample.json --conversation c1", "databases"),
        ("fetch", "SOURCE"),
    ];
    mistakes.into_iter().for_each(|(args, word)| Folder::new().run(args).fails(2, &[word]));
}

#[test]
fn what_fits_comes_back_byte_for_byte() {
    let folder = Folder::new();
    assert_eq!(folder.run("compact sample.json").out, SAMPLE);
    let lines = "{\"z\":1.50, \"role\":\"user\",\"content\":\"caf\\u00e9\"}\n{\"role\":\"assistant\",\"content\":\"\"}\n";
    assert_eq!(folder.pipe("compact -", lines).out, lines);
}

#[test]
fn a_request_takes_the_messages_and_its_tools_count() {
    let folder = Folder::new();
    let history = json!([{"role": "user", "content": "Hello."}]);
    let body = folder.pipe("compact --request sample.json", &history).json();
    let expected = json!([SAMPLE.parse::<serde_json::Value>().unwrap()["messages"][0], history[0]]);
    assert_eq!((&body["messages"], &body["model"]), (&expected, &json!("gpt-4.1")));
    assert_eq!(folder.pipe("compact --request sample.json --max 100", &history).status, 3);
}

#[test]
fn clearing_spares_what_it_is_told_to() {
    let args =
        "compact sample.json --max 3k --target 2500 --clear-tool-results --keep-tools get_account";
    let out = Folder::new().run(args).out;
    assert!(out.contains(", the result of get_order(") && !out.contains("result of get_account"));
    assert_eq!(out.lines().count(), SAMPLE.lines().count());
}

#[test]
fn cache_markers_are_placed_for_anthropic() {
    let said = json!({"role": "user", "content": "Some words. ".repeat(2_000)});
    let body = json!({"model": "claude-sonnet-4-5", "messages": [said]});
    let marked = Folder::new().pipe("compact --cache-markers", body).json();
    assert_eq!(marked["messages"][0]["content"][0]["cache_control"]["type"], "ephemeral");
}

#[test]
fn a_model_summarizes_with_the_key_which_is_never_shown() {
    let reply = |headers: HeaderMap, Json(body): Json<Value>| async move {
        Json(match (headers["authorization"].to_str().unwrap(), body["model"].as_str()) {
            ("Bearer hush-hush", Some("small")) => {
                json!({"choices": [{"message": {"content": "Five rotors go back."}}]})
            }
            (key, _) => json!({"error": {"message": format!("no such model for {key}")}}),
        })
    };
    let url = serve(Router::new().route("/v1/chat/completions", post(reply)));
    let summarize = |model: &str| {
        let args = format!(
            "compact sample.json --max 2k --target 1k --summarize model --summary-url {url}/v1 --summary-model {model}"
        );
        let folder = Folder::new();
        Ran::of(folder.command(&args).env("HISTORY_SUMMARY_KEY", "hush-hush"), "")
    };
    let ran = summarize("small");
    assert!(ran.out.contains("Five rotors go back.") && ran.out.contains("PO-78540"), "{ran:?}");

    let ran = summarize("other");
    assert!(ran.status == 0 && ran.out.contains("PO-78540") && ran.err.contains("no such model"));
    assert!(!format!("{ran:?}").contains("hush-hush"));
}

#[test]
fn the_digest_stands_in_for_a_model_that_does_not_answer() {
    let url = serve(Router::new().fallback(std::future::pending::<()>));
    let model = format!("--summarize model --summary-url {url}/v1 --summary-timeout 0.05");
    let ran = Folder::new().run(&format!("compact sample.json --max 2k --target 1k {model}"));
    assert!(ran.status == 0 && ran.out.contains("PO-78540") && ran.err.contains("50ms"), "{ran:?}");
}

#[test]
fn check_lists_faults_and_compact_repairs_them() {
    let folder = Folder::new();
    let orphan = json!({"role": "tool", "tool_call_id": "c", "content": "4"});
    let history = json!([{"role": "user", "content": "Go."}, orphan]);
    let ran = folder.pipe("check", &history);
    assert!(
        ran.status == 1 && ran.out.contains("message 2") && ran.out.contains("result-without-call")
    );

    let repaired = folder.pipe("compact", &history);
    assert!(repaired.err.contains("repaired"));
    assert_eq!(folder.pipe("check --json", repaired.out).json(), json!([]));
}

#[test]
fn count_and_compact_agree() {
    let folder = Folder::new();
    let total = folder.run("count sample.json --json").json()["total"].as_u64().unwrap();
    assert_eq!(folder.run(&format!("compact sample.json --max {total}")).out, SAMPLE);
    assert_ne!(folder.run(&format!("compact sample.json --max {}", total - 1)).out, SAMPLE);
}

#[test]
fn text_cannot_steer_the_terminal() {
    let folder = Folder::new();
    let ran = folder.pipe("count", json!([{"role": "user", "content": "\u{1b}[2Jgone\u{202e}"}]));
    assert!(ran.out.contains("gone") && !ran.out.contains(['\u{1b}', '\u{202e}']));
    let ran = folder.pipe("check --format chat", json!([{"role": "\u{1b}[2J", "content": ""}]));
    assert!(ran.status == 1 && !(ran.out + &ran.err).contains('\u{1b}'));
}

#[test]
fn shells_get_completions() {
    for shell in ["bash", "zsh", "fish", "powershell"] {
        assert!(Folder::new().run(&format!("completions {shell}")).out.contains("summary-tokens"));
    }
}

#[test]
fn formats_that_conflict_are_refused_or_if_named_warned_of() {
    let folder = Folder::new().with("body.json", json!({"system": "Be brief."}));
    folder.run("compact sample.json --request body.json").fails(1, &["anthropic", "chat"]);
    folder.run("check sample.json --format anthropic").fails(1, &["message 3", "chat"]);
    let ran = folder.run("compact sample.json --format anthropic");
    assert!(ran.status == 0 && ran.err.contains("warning") && ran.err.contains("chat format"));
    let wrapped = json!({"history": plain(&[1])});
    folder.pipe("compact", wrapped).fails(1, &[r#""messages", "input" or "contents""#]);
}

#[test]
fn a_past_turn_that_was_too_large_fails_only_a_replay() {
    let folder = Folder::new().with("a.json", plain(&[500, 10, 10, 10, 10]));
    let options = "a.json --max 100 --target 50 --oversize error";
    assert_eq!(ids(&folder.run(&format!("compact --stable {options}")).json()), "m1 m2 m3 m4");
    folder.run(&format!("replay {options}")).fails(1, &["turn 1", "500"]);
}

#[test]
fn settings_that_lose_much_are_warned_of() {
    let folder = Folder::new();
    let says = |ran: Ran, words| assert!(ran.status == 0 && ran.err.contains(words), "{ran:?}");
    says(folder.run("compact sample.json --max 3k --target 1k --reserve 900"), "leaves nothing");
    let summarized = folder.run("compact sample.json --max 2k --summarize digest").out;
    says(folder.pipe("compact --max 500", summarized), "an earlier summary left");
    says(folder.pipe("check --format chat", plain(&[1, 1])), "counts out of 2 messages");
}
