//! `history-cli convert`

use serde_json::{Value, json};

use crate::common::Folder;

#[test]
fn it_writes_a_request_that_passes_check_and_reports_the_losses() {
    let folder = Folder::new();
    for format in ["responses", "anthropic", "gemini", "converse"] {
        let converted = folder.run(&format!("convert sample.json --to {format}"));
        let checked = folder.pipe("check", converted.json());
        assert!(checked.status == 0 && checked.err.contains(format), "{checked:?}");
    }
    let source = json!({"seed": 7, "messages": [{"role": "user", "content": "Hi"}]});
    let ran = folder.pipe("convert --to anthropic --model claude-opus-5 --report r.json", &source);
    let body =
        json!({"model": "claude-opus-5", "max_tokens": 4096, "messages": source["messages"]});
    assert_eq!(ran.json(), body);
    assert!(ran.err.contains(r#"request: dropped the setting "seed""#), "{}", ran.err);
    assert_eq!(folder.read("r.json").parse::<Value>().unwrap()["losses"][0]["kind"], "setting");
}

#[test]
fn bad_input_and_wrong_usage_are_told_apart() {
    let folder = Folder::new();
    folder.pipe("convert --to chat", r#"{"content":"Who?"}"#).fails(1, &["line 1", "role"]);
    folder.run("convert sample.json --to plain").fails(2, &["--to takes"]);
    folder.run("convert sample.json --to chat -o sample.json").fails(2, &["already an input"]);
}
