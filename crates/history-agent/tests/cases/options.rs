//! Options as another program would give them: as JSON, with no command line to check them.

use history_agent::policy::{Fold, Summarizer, SummarizerError, async_trait};
use history_agent::{Options, OptionsError, Origin};
use serde_json::{Value, json};

use crate::compact;

const URL: &str = "http://127.0.0.1:8080/v1";

fn options(json: Value) -> Options {
    serde_json::from_value(json).unwrap()
}

#[test]
fn every_option_comes_back_as_it_was_written() {
    let all = json!({
        "format": "anthropic", "model": "m", "server": "qwen", "max": 9, "room": 10, "target": 8, "reserve": 7,
        "pin": ["none", "system", "latest-user", "first-user", "id:x", "tool:t"],
        "auto": true, "max_bytes": 4, "tool_output": ["Out:"], "max_result": 3, "keep_secrets": true,
        "pairs": "turns", "oversize": "error", "start_on_user": false,
        "clear_tool_results": true, "keep_results": 2, "keep_tools": ["a"],
        "thinking": "strip", "cache_markers": true,
        "summarize": "model", "summary_tokens": 6, "summary_url": URL, "summary_model": "s",
        "summary_prompt": "Be brief.", "summary_context": 5, "summary_timeout": 0.5,
        "embedding_url": URL, "embedding_model": "e", "embedding_timeout": 1.5,
        "recall_tokens": 2, "no_auto": true, "stable": true, "whole": true,
    });
    assert_eq!(json!(options(all.clone())), all);
    assert_eq!(options(json!({})), Options::default());
    assert_eq!(options(json!(Options::default())), Options::default());
}

#[test]
fn auto_that_is_written_as_false_turns_it_off_where_it_is_the_default() {
    assert_eq!(options(json!({"auto": false})), options(json!({"no_auto": true})));
    assert!(options(json!({"auto": false})).no_auto);
    assert!(!options(json!({"auto": true})).no_auto);
}

#[test]
fn what_is_misspelled_is_refused_with_the_right_spellings() {
    for (json, words) in [
        (json!({"keep-results": 1}), "keep_results"),
        (json!({"pairs": "tool"}), "tools, turns, none"),
        (json!({"format": "openai"}), "plain, chat"),
        (json!({"pin": ["id:"]}), "id:ID"),
        (json!({"max": -1}), "max: invalid value: integer `-1`"),
        (json!({"pin": ["first"]}), "pin[0]: the pins are"),
    ] {
        let error = serde_json::from_value::<Options>(json).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn options_that_do_not_go_together_are_refused() {
    let model =
        |seconds| json!({"summarize": "model", "summary_url": URL, "summary_timeout": seconds});
    for (json, message) in [
        (json!({"max": 10, "target": 20}), "a budget needs 0 < target <= max"),
        (json!({"max": 10, "reserve": 10}), "reserve 10 leaves nothing of max 10"),
        (json!({"pin": ["none", "none"]}), "in pin, none must come first"),
        (json!({"keep_results": 0}), "keep_results needs clear_tool_results"),
        (json!({"keep_tools": ["a"]}), "keep_tools needs clear_tool_results"),
        (json!({"summary_tokens": 1}), "summary_tokens needs summarize"),
        (json!({"summary_url": URL}), "summary_url needs summarize"),
        (json!({"summary_model": "m"}), "summary_model needs summary_url"),
        (json!({"summary_prompt": "p"}), "summary_prompt needs summary_url"),
        (json!({"summary_context": 1}), "summary_context needs summary_url"),
        (json!({"summary_timeout": 1}), "summary_timeout needs summary_url"),
        (json!({"summarize": "model"}), "summarize model needs summary_url"),
        (json!({"summarize": "digest", "summary_url": URL}), "summary_url is for summarize model"),
        (json!({"embedding_url": URL}), "embedding_url needs auto"),
        (json!({"embedding_model": "m"}), "embedding_model needs embedding_url"),
        (json!({"embedding_timeout": 1}), "embedding_timeout needs embedding_url"),
        (
            json!({"auto": true, "embedding_url": URL, "embedding_timeout": -1}),
            "embedding_timeout must be from",
        ),
        (model(-1.0), "summary_timeout must be from 0.001 to 10000000 seconds"),
        (model(1e300), "summary_timeout must be from"),
    ] {
        let error = options(json).compactor().unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
}

#[test]
fn values_that_json_cannot_hold_are_refused_too() {
    let mut model = options(json!({"summarize": "model", "summary_url": URL}));
    model.summary_timeout = Some(f64::NAN);
    assert!(matches!(model.compactor(), Err(OptionsError::Timeout { .. })));
    let mut pinned = Options::default();
    pinned.pin.push(history_agent::options::Pin::Id(String::new()));
    assert!(matches!(pinned.compactor(), Err(OptionsError::UnknownPin)));
}

#[test]
fn a_model_summarizes_only_with_its_feature() {
    let made = options(json!({"summarize": "model", "summary_url": URL})).compactor();
    match cfg!(feature = "model") {
        true => assert!(format!("{made:?}").contains("summarize:model:default"), "{made:?}"),
        false => assert!(matches!(made, Err(OptionsError::NoModelFeature)), "{made:?}"),
    }
}

#[test]
fn secrets_are_taken_but_not_shown() {
    let url = "http://me:hunter2@127.0.0.1/v1";
    let given = options(json!({
        "summarize": "model", "summary_url": url, "summary_key": "hush",
        "auto": true, "embedding_url": url, "embedding_key": "hush",
    }));
    assert_eq!(given.summary_key.as_deref(), Some("hush"));
    assert!(!json!(given).to_string().contains("hush"));
    let shown = format!("{given:?} {given:#?} {:?}", given.compactor());
    assert!(shown.contains("summarize") && !shown.contains("hush") && !shown.contains("hunter2"));
}

#[tokio::test]
async fn auto_cuts_nothing_for_a_model_whose_limit_is_not_known_or_supplied() {
    let message = |n: usize| {
        let role = ["user", "assistant"][n % 2];
        json!({"role": role, "content": "Hi.", "tokens": 10_000})
    };
    let history = Value::from_iter((0..31).map(message));
    for (json, compacts, warns) in [
        (json!({"auto": true}), false, true),
        (json!({"auto": true, "model": "house"}), false, true),
        (json!({"auto": true, "model": "claude-opus-9"}), false, false),
        (
            json!({"auto": true, "model": "house", "models": {"house": {"input_limit": 99_000}}}),
            true,
            false,
        ),
    ] {
        let compacted = compact(options(json.clone()).compactor().unwrap(), &history).await;
        let report = compacted.report();
        let is_warned = report.warnings.iter().any(|it| it.contains("limit is not known"));
        assert_eq!((report.compactions > 0, is_warned), (compacts, warns), "{json}");
    }
}

#[tokio::test]
async fn a_session_with_no_known_limit_keeps_to_the_one_that_a_refusal_names() {
    let message = |n: usize| {
        let role = ["user", "assistant"][n % 2];
        json!({"role": role, "content": "Tell me more of it, please. ".repeat(100)})
    };
    let request = json!({"model": "house", "messages": Vec::from_iter((0..41).map(message))});
    let mut session = options(json!({"auto": true, "target": 4000})).compactor().unwrap().session();
    let whole = session.advance(request.to_string()).await.unwrap();
    assert!(whole.is_unchanged());
    let overflow = history_agent::format::Overflow::new(None, Some(8000));
    session.record_overflow(&whole, overflow).unwrap();
    let shorter = session.advance(request.to_string()).await.unwrap();
    let report = shorter.report();
    assert!(report.tokens <= 8000 && report.summary.is_some());
    assert_eq!((report.max, report.target), (7200, 4000));
}

#[tokio::test]
async fn the_options_decide_what_stays() {
    let message = |n: usize| {
        let role = ["user", "assistant"][n % 2];
        json!({"id": n.to_string(), "role": role, "content": "Hi.", "tokens": 10})
    };
    let history = Value::from_iter((0..8).map(message));
    for (json, expected) in [
        (json!({}), "01234567"),
        (json!({"max": 30}), "567"),
        (json!({"max": 50, "target": 20}), "67"),
        (json!({"max": 50, "target": 20, "stable": true}), "567"),
        (json!({"max": 40, "reserve": 10}), "567"),
        (json!({"max": 40, "pin": ["first-user", "id:3", "id:3"]}), "0367"),
        (json!({"max": 10, "pin": ["none"]}), "7"),
        (json!({"max": 30, "pairs": "turns"}), "67"),
        (json!({"max": 30, "format": "anthropic"}), "67"),
        (json!({"max": 30, "format": "anthropic", "start_on_user": false}), "567"),
    ] {
        let compacted = compact(options(json.clone()).compactor().unwrap(), &history).await;
        let ids = compacted.messages().iter().filter_map(|message| message.id.as_deref());
        assert_eq!(String::from_iter(ids), expected, "{json}");
    }
}

struct Fixed;

#[async_trait]
impl Summarizer for Fixed {
    fn name(&self) -> String {
        "fixed".into()
    }

    async fn summarize(&self, _: &Fold<'_>) -> Result<Option<String>, SummarizerError> {
        Ok(Some("They said hello.".into()))
    }
}

#[tokio::test]
async fn a_summarizer_of_ones_own_takes_the_summarys_options_and_new_messages_have_no_origin() {
    let message = |n: usize| {
        let role = ["user", "assistant"][n % 2];
        json!({"role": role, "content": "Hi.", "tokens": 100})
    };
    let given = options(json!({"max": 500, "summary_tokens": 200}));
    let history = Value::from_iter((0..9).map(message));
    let compacted = compact(given.compactor_with(Fixed).unwrap(), &history).await;
    assert!(compacted.report().summary.as_ref().unwrap().contains("They said hello."));
    assert_eq!(
        compacted.origins(),
        [Origin::New, Origin::Unchanged(6), Origin::Unchanged(7), Origin::Unchanged(8)]
    );

    let both = options(json!({"summary_url": URL})).compactor_with(Fixed);
    assert!(matches!(both, Err(OptionsError::UrlWithoutModel)));
}
