//! What the digest writes. Read a changed snapshot as the model would before accepting it.
#![allow(clippy::unwrap_used)]

mod common;

use common::{Bytes, block_on, call_part, counted, result, say, step};
use history_core::{Budget, Message, Part, Role};
use history_policy::{Digest, Policy, Summarize, View};
use serde_json::{Value, json};

/// The view once all of `history` has left, with `question` as the latest request.
fn summarized(history: &[Message], question: &str, allowance: u64) -> View<Message> {
    let mut view = View::from_iter(history.iter().cloned());
    view.extend([Message::new(Role::Other, 1 << 20), say(Role::User, question)]);
    let policy = Policy::standard().with_reducer(Summarize::new(Digest).with_allowance(allowance));
    let budget = Budget::new(1 << 19, 1 << 19).unwrap();
    block_on(policy.compact(&mut view, &Bytes, budget)).unwrap();
    view
}

/// The summary at each allowance, which shows what wins a place first.
fn notes(history: &[Message], question: &str, allowances: &[u64]) -> String {
    let at = |tokens: &u64| {
        let view = summarized(history, question, *tokens);
        format!("In {tokens} tokens:\n{}\n\n", view.summary().unwrap())
    };
    allowances.iter().map(at).collect()
}

fn sample() -> Vec<Message> {
    let sample: Value = serde_json::from_str(include_str!("../../../docs/sample.json")).unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let call = |call: &Value| {
        let function = &call["function"];
        call_part(&text(&call["id"]), &text(&function["name"]), &text(&function["arguments"]))
    };
    let message = |it: &Value| match (&*text(&it["role"]), it["tool_calls"].as_array()) {
        (_, Some(calls)) => counted(Role::Assistant, calls.iter().map(call).collect()),
        ("tool", _) => result(&text(&it["tool_call_id"]), &text(&it["content"])),
        ("user", _) => say(Role::User, &text(&it["content"])),
        _ => say(Role::Assistant, &text(&it["content"])),
    };
    sample["messages"].as_array().unwrap()[1..].iter().map(message).collect()
}

fn coding() -> Vec<Message> {
    let run =
        |command: &str, output: &str| step("run", &json!({"command": command}).to_string(), output);
    let listing: String = (0..30).map(|n| format!("/repo/tests/test_case_{n}.py\n")).collect();
    let source = "def parse_date(text):\n    # Days come first.\n    day, month, year = text.split('/')\n    return date(int(year), int(month), int(day))\n\ndef is_weekend(when):\n    return when.weekday() > 4\n";
    let edit = json!({"path": "/repo/src/dates.py", "old": source, "new": source.replace("split('/')", "strip().split('/')")});
    let task = "Dates with a trailing space fail to import. It began with release 2.4.1.\n\nTo see it:\n1. Save a row that ends in a space.\n2. Run the importer on it, with or without --strict.\n\nPlease fix it, and leave the public functions as they are. Add a test too, beside the others.";
    [
        vec![say(Role::User, task), say(Role::Assistant, "I will look round first. **Then** I will run the tests.\n- Start at /repo.")],
        run("find /repo/tests", &listing).into(),
        run("cat /repo/src/dates.py", source).into(),
        run("pytest -q", &format!("{}\nValueError: invalid literal for int()\nFAILED tests/test_case_7.py::test_spaces\n1 failed, 29 passed in 0.42s", "collecting some items\n".repeat(9))).into(),
        step("edit", &edit.to_string(), "Edited.").into(),
        vec![say(Role::User, "Go on, and use branch fix/trailing-space-2291.")],
        run("git status", "").into(),
        run("git status", "").into(),
    ]
    .concat()
}

#[test]
fn a_shop() {
    let question = "Add ten rear lights with the brake sensor, and some valves.";
    insta::assert_snapshot!(notes(&sample(), question, &[60, 250, 450, 700, 1_000]));
}

#[test]
fn a_coding_task() {
    insta::assert_snapshot!(notes(&coding(), "Continue.", &[50, 90, 130, 180, 260, 900, 7_000]));
}

#[test]
fn results_of_every_shape() {
    let shapes = [
        json!({"ask": "A-1001", "box": {"height": 12.5, "width": 30.5}, "none": null, "blank": ""}),
        json!({"owner": {"id": 7, "mail": "a@example.com"}, "tags": ["T-0001", "T-0002, old"]}),
        json!({"cards": {"card_1111": {"left": 20.5}, "card_2222": {"id": "card_2222"}}}),
        json!({"Blue Kettle": "8800123", "Red Kettle": "8800124"}),
        json!([{"title": "Draft", "ref": "a"}, {"title": "Final", "ref": "b"}, {"ref": "c"}]),
        json!(["F-10001", "F-10002"]),
        json!([["R-10001"], ["R-10002"]]),
        json!({"body": json!({"ticket": "K-90210"}).to_string()}),
        json!({"log": "started\nwrote /var/out.csv", "error": "quota", "street": "9 Mill Lane"}),
        json!({"a": {"b": {"c": {"d": {"e": {"f": {"g": {"h": {"i": "D-50505"}}}}}}}}}),
        json!(41.75),
    ];
    let call = |(n, shape): (usize, &Value)| {
        let [call, result] = step(&format!("tool_{n}"), r#"{"ask":"A-1001"}"#, &shape.to_string());
        [call, result.with_id(format!("m{n}"))]
    };
    let mut history = Vec::from_iter(shapes.iter().enumerate().flat_map(call));
    history.extend(step("shell", "ls -l\n/srv/www", "total 0"));
    history.extend(step("nested", r#"{"rows":[{"n":1},2],"flag":true}"#, ""));
    history.extend([
        result("unknown", "Left at gate G-4410."),
        say(Role::Tool, "Parcel P-73001 arrived."),
        say(Role::System, "The limit is now 250.00."),
        say(Role::Other, "Room 10443 is free."),
        counted(Role::User, vec![Part::Media]),
        say(Role::User, "注文はB-77001です。明日届きますか。"),
    ]);
    insta::assert_snapshot!(notes(&history, "Well?", &[2_000]));
}

#[test]
fn a_summary_that_is_fed_back() {
    let history = [sample(), coding()].concat();
    let first = summarized(&history, "Well?", 900);
    let fed_back = [say(Role::User, first.summary().unwrap())];
    // It is quoted as the user's, and that only once however often it comes back.
    let second = summarized(&fed_back, "Well?", 2_000);
    let again = [say(Role::User, second.summary().unwrap())];
    let third = summarized(&again, "Well?", 2_000);
    assert_eq!(third.summary().unwrap().matches("User sent this").count(), 1);
    assert!(!third.summary().unwrap().contains("\n    - Called"));
    assert!(first.summary().unwrap().lines().all(|line| second.summary().unwrap().contains(line)));
    insta::assert_snapshot!(notes(&fed_back, "Well?", &[500]));
}
