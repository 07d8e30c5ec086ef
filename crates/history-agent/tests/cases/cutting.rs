//! What the providers need of a cut, which the compactor adds to any policy.

use history_agent::core::Fate;
use history_agent::format::Flaw;
use history_agent::policy::{Digest, Oversize, Summarize};
use history_agent::{Budget, Compactor, Document, Error, Policy, Thinking};
use serde_json::{Value, json};

use crate::{compact, limit, sent};

/// `history` with ten tokens a message.
fn tens(mut history: Value) -> Value {
    for message in history.as_array_mut().unwrap() {
        message["tokens"] = 10.into();
    }
    history
}

/// The positions that stay of `history`.
async fn kept(compactor: Compactor, history: &Value) -> Vec<usize> {
    let compacted = compact(compactor, history).await;
    let kept = compacted.report().messages.iter().filter(|outcome| outcome.fate == Fate::Kept);
    kept.map(|outcome| outcome.position).collect()
}

#[tokio::test]
async fn gemini_starts_on_a_users_message() {
    let history = tens(json!([
        {"role": "user", "parts": [{"text": "Stock of A7?"}]},
        {"role": "model", "parts": [{"functionCall": {"name": "stock", "args": {}}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "stock", "response": {"n": 4}}}]},
        {"role": "model", "parts": [{"text": "Four."}]},
        {"role": "user", "parts": [{"text": "Thanks."}]},
    ]));
    assert_eq!(kept(limit(40), &history).await, [4]);
    let careless = limit(20).with_start_on_user(false).without_format_rules();
    assert_eq!(kept(careless, &history).await, [3, 4]);
}

#[tokio::test]
async fn reasoning_stays_with_its_item_whatever_the_policy() {
    let history = tens(json!([
        {"role": "user", "content": "Stock of A7?"},
        {"type": "reasoning", "id": "rs_1", "summary": []},
        {"type": "function_call", "call_id": "c", "name": "stock", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": "4"},
        {"type": "reasoning", "id": "rs_2", "summary": []},
        {"type": "message", "id": "msg_1", "role": "assistant", "content": "Four."},
        {"role": "user", "content": "Thanks."},
    ]));
    let bare = |tokens| limit(tokens).with_policy(Policy::new());
    assert_eq!(kept(bare(60), &history).await, [1, 2, 3, 4, 5, 6]);
    assert_eq!(kept(bare(50), &history).await, [4, 5, 6]);
    assert_eq!(kept(bare(20), &history).await, [6]);
    assert_eq!(kept(bare(20).without_format_rules(), &history).await, [5, 6]);
}

#[tokio::test]
async fn a_providers_compaction_item_stays() {
    let history = tens(json!([
        {"type": "compaction", "id": "cmp_1", "encrypted_content": "eA=="},
        {"role": "user", "content": "One."},
        {"role": "assistant", "content": "Two."},
        {"role": "user", "content": "Three."},
    ]));
    assert_eq!(kept(limit(20), &history).await, [0, 3]);
}

#[tokio::test]
async fn an_interrupted_call_gets_a_result_and_the_report_says_so() {
    let call = json!({"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}});
    let history = json!([
        {"role": "user", "content": "Go."},
        {"role": "assistant", "content": null, "tool_calls": [call]},
        {"role": "user", "content": "Stop."},
    ]);
    let compacted = compact(Compactor::default(), &history).await;
    assert_eq!(sent(&compacted)[2]["tool_call_id"], "c");
    assert_eq!(sent(&compacted)[3], history[2]);
    let [repair] = &compacted.report().repairs[..] else { unreachable!("one repair") };
    assert_eq!((repair.position, repair.kind), (1, Flaw::CallWithoutResult));
}

#[tokio::test]
async fn signed_thinking_is_untouched_or_removed_as_the_model_needs() {
    let thinking = r#"{ "type":"thinking", "thinking":"caf\u00e9", "signature":"c2ln" }"#;
    let history = format!(
        r#"[{{"role":"user","content":"Long ago.","tokens":900}},
            {{"role":"assistant","content":"Yes.","tokens":10}},
            {{"role":"user","content":"Now?","tokens":10}},
            {{"role":"assistant","content":[{thinking},{{"type":"text","text":"No."}}]}},
            {{"role":"user","content":"Why?","tokens":10}}]"#
    );
    let cases = [
        (limit(200).with_model("claude-sonnet-4-5"), true, 0),
        (limit(200).with_model("claude-opus-5-1"), false, 0),
        (limit(200).with_model("claude-opus-5-1").with_thinking(Thinking::Keep), true, 0),
        (limit(2_000).with_model("claude-opus-5-1"), true, 0),
        (limit(200).with_thinking(Thinking::Strip), false, 0),
        (limit(200), true, 1),
    ];
    for (n, (compactor, stays, warnings)) in cases.into_iter().enumerate() {
        let document = Document::parse(history.clone()).unwrap();
        let compacted = compactor.compact(document).await.unwrap();
        let json = compacted.to_json();
        assert_eq!((json.contains(thinking), json.contains("c2ln")), (stays, stays), "case {n}");
        assert!(json.contains(r#"{"type":"text","text":"No."}"#));
        assert_eq!(compacted.report().warnings.len(), warnings, "case {n}");
    }
}

#[tokio::test]
async fn tools_and_a_system_prompt_come_off_the_budget() {
    let tool = |n| json!({"name": format!("tool_{n}"), "description": "Finds a thing.", "input_schema": {"type": "object"}});
    let said = |n| json!({"role": if n % 2 == 0 { "user" } else { "assistant" }, "content": "Some words. ".repeat(20)});
    let bare = json!({"model": "claude-sonnet-4-5", "messages": Vec::from_iter((0..21).map(said))});
    let mut full = bare.clone();
    full["system"] = "Be brief. ".repeat(50).into();
    full["tools"] = (0..30).map(tool).collect();

    assert_eq!(sent(&compact(limit(3_000), &bare).await), bare);
    let compacted = compact(limit(3_000), &full).await;
    assert!(compacted.messages().len() < 21 && compacted.report().tokens <= 3_000);
    assert_eq!(sent(&compacted)["tools"], full["tools"]);
}

#[tokio::test]
async fn a_summary_marks_finished_tasks_as_past_and_the_current_one_stays() {
    let mut history = vec![json!({"role": "system", "content": "Be brief."})];
    for task in 1..=4 {
        history.push(json!({"role": "user", "content": format!("Please do task number {task}.")}));
        for _ in 0..6 {
            let call = json!({"id": "c", "function": {"name": "work", "arguments": "{}"}});
            history.push(json!({"role": "assistant", "tool_calls": [call]}));
            history
                .push(json!({"role": "tool", "tool_call_id": "c", "content": "ok ".repeat(100)}));
        }
    }
    let policy = Policy::standard().with_reducer(Summarize::new(Digest).with_allowance(100));
    let compacted = compact(limit(400).with_policy(policy), &json!(history)).await;

    let sent = sent(&compacted);
    let summary = sent[1]["content"].as_str().unwrap();
    assert!(summary.contains("past messages") && summary.contains("task number 1."), "{summary}");
    assert_eq!(sent[2]["content"], "Please do task number 4.");
    assert_eq!(sent.as_array().unwrap().last(), history.last());
}

#[tokio::test]
async fn what_cannot_fit_is_reported_or_refused() {
    let history = json!([{"role": "user", "content": "Hello.", "tokens": 70}]);
    let compactor = Compactor::new(Budget::new(100, 100).unwrap().reserve(40));
    assert_eq!(compact(compactor.clone(), &history).await.report().over_by, 10);

    let strict = compactor.with_policy(Policy::standard().with_oversize(Oversize::Error));
    let refused = strict.compact(Document::parse(history.to_string()).unwrap()).await;
    assert!(matches!(refused, Err(Error::Oversize(_))));
}
