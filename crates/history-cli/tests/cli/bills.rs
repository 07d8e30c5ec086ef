//! The bill of `replay` in dollars, and its comparison of budgets.

use serde_json::{Value, json};

use crate::common::Folder;
use crate::plain;

const GUIDE: &str = include_str!("../../../../docs/guides/budget.md");
const SAMPLE_LOG: &str = include_str!("../../../../docs/sample-log.jsonl");

/// The whole history's bill, in tokens at Claude Sonnet 4.5's $3 a million.
fn cost(input: impl ToString, args: &str) -> f64 {
    let figures = Folder::new().pipe(&format!("replay - --json {args}"), input).json();
    (figures["strategies"]["whole_history"]["dollars"].as_f64().unwrap() / 3e-6).round()
}

/// A Claude Code transcript with a request and a reply at each of these minutes.
fn transcript(minutes: &[u32], usage: &Value) -> String {
    let line = |n: usize| {
        let (kind, content) =
            [("user", "word ".repeat(2000)), ("assistant", "Yes.".into())][n % 2].clone();
        let message = json!({"content": content, "model": "claude-sonnet-4-5", "usage": usage});
        let line = json!({
            "type": kind, "uuid": n, "parentUuid": n.checked_sub(1), "sessionId": "s",
            "timestamp": format!("2026-03-02T09:{:02}:00Z", minutes[n / 2]), "message": message,
        });
        format!("{line}\n")
    };
    (0..2 * minutes.len()).map(line).collect()
}

#[test]
fn the_cache_has_the_models_prices_and_minimum() {
    // The prompts have 600, 1,800 and 3,000 tokens, and the first is too short to be cached.
    let expected = 600.0 + 1800.0 * 1.25 + (1800.0 * 0.1 + 1200.0 * 1.25);
    assert_eq!(cost(plain(&[600; 6]), "--model claude-sonnet-4-5"), expected);
    assert_eq!(cost(plain(&[600; 6]), "--model claude-sonnet-4-5 --reserve 900"), expected);

    let figures = Folder::new().pipe("replay - --json", plain(&[600; 6])).json();
    assert_eq!(figures["strategies"]["whole_history"]["dollars"], Value::Null);
    assert_eq!(figures["conversations_unpriced"], 1);
}

#[test]
fn a_pause_empties_the_cache_but_leaves_the_released_fields_alone() {
    let whole = |minutes| {
        let ran = Folder::new().pipe("replay - --json", transcript(minutes, &Value::Null));
        ran.json()["strategies"]["whole_history"].take()
    };
    let (quick, slow) = (whole(&[0, 5]), whole(&[0, 6]));
    assert_eq!((&quick["bill"], &quick["tokens_cached"]), (&slow["bill"], &slow["tokens_cached"]));
    assert_eq!(
        (&quick["tokens_cached_but_missed"], &slow["tokens_cached_but_missed"]),
        (&json!(0), &slow["tokens_cached"])
    );
    let sent = slow["tokens_sent"].as_f64().unwrap();
    assert_eq!(cost(transcript(&[0, 6], &Value::Null), ""), (sent * 1.25).round());
}

#[test]
fn what_the_log_omits_of_the_request_is_paid_for() {
    let log = transcript(&[0], &json!({"input_tokens": 2000, "cache_read_input_tokens": 18_000}));
    assert_eq!(cost(&log, ""), 20_000.0 * 1.25);
    let recorded = Folder::new().pipe("replay - --json", &log).json()["recorded_dollars"].take();
    assert_eq!((recorded.as_f64().unwrap() / 3e-6).round(), 2000.0 + 1800.0);
}

#[test]
fn a_budget_gives_what_the_same_max_would() {
    let run = |args: &str| {
        Folder::new().pipe(&format!("replay - --auto --json {args}"), SAMPLE_LOG).json()
    };
    let mut expected = run("--max 4k")["strategies"]["this_policy"].take();
    expected["max"] = 4000.into();
    assert_eq!(run("--budgets 4k,4000")["budgets"], json!([expected]));
    Folder::new().run("replay sample.json --budgets 4k").fails(2, &["--auto"]);
}

#[test]
fn the_guides_example_prints_what_the_guide_shows() {
    let block = |kind: &str| GUIDE.split(kind).nth(1).unwrap().split("```").next().unwrap();
    let folder = Folder::new();
    std::fs::create_dir(folder.path("docs")).unwrap();
    let folder = folder.with("docs/sample-log.jsonl", SAMPLE_LOG);
    let ran = folder.run(block("```sh\n").strip_prefix("history-cli ").unwrap());
    assert_eq!((ran.status, &*ran.out), (0, block("```text\n")));
    let points = folder.read("replay.html").matches("<title>--max ").count();
    assert_eq!(points, ran.out.lines().filter(|line| line.starts_with("--max ")).count());
}

#[test]
fn a_chat_with_no_calls_is_plotted_by_what_is_left_out() {
    let folder = Folder::new().with("a.json", plain(&[600; 12]));
    folder.run("replay a.json --auto --budgets 2k,4k --html page.html --json").json();
    assert_eq!(folder.read("page.html").matches("% history left out</title>").count(), 2);
}

#[test]
fn the_verdict_recommends_only_a_budget_that_fits_and_saves() {
    let notes =
        |list| Folder::new().pipe(&format!("replay - --auto --budgets {list}"), SAMPLE_LOG).out;
    assert!(notes("9k").contains("No budget that fits saves anything"));
    assert!(notes("10").contains("No budget fits"));
    assert!(notes("64k,128k").contains("never had to compact"));
    assert!(!notes("4k,128k").contains("never had to compact"));
}

#[test]
fn a_budget_that_does_not_fit_is_a_hollow_point() {
    let folder = Folder::new();
    folder.pipe("replay - --auto --budgets 10,4k --html page.html --json", SAMPLE_LOG).json();
    let page = folder.read("page.html");
    assert_eq!(page.matches(r#"<circle class="over""#).count(), 1);
    assert!(page.contains(">10 (over max)<") && page.contains(">4k<"));
}

#[test]
fn a_budget_must_leave_room_beside_the_reserve() {
    let ran = Folder::new().run("replay sample.json --auto --budgets 2k,8k --reserve 3k");
    ran.fails(2, &["--reserve 3000 leaves nothing of --max 2000"]);
}

#[test]
fn a_model_with_no_price_is_named() {
    let ran = Folder::new().pipe("replay - --model my-own", plain(&[600; 6]));
    assert!(ran.out.contains("No price is known for my-own."), "{ran:?}");
}
