//! What a cut must respect for one server or another.

use history_agent::policy::{ClearToolResults, Digest, PinFirstUser, PinIf, Summarize};
use history_agent::{Options, Policy, core::Message};
use serde_json::{Value, json};

use crate::{compact, limit, sent};

fn said(role: &str, content: impl Into<Value>) -> Value {
    json!({"role": role, "content": content.into()})
}

fn talk(turns: usize) -> Vec<Value> {
    let turn = |n| [said("user", format!("Part {n}?")), said("assistant", "pump ".repeat(300))];
    (0..turns).flat_map(turn).chain([said("user", "Now.")]).collect()
}

fn roles(body: &Value) -> String {
    body["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["role"].as_str().unwrap()[..1])
        .collect()
}

#[tokio::test]
async fn roles_alternate_around_a_summary_and_a_pin() {
    let policy = || Policy::standard().with(PinFirstUser).with_reducer(Summarize::new(Digest));
    let body = |model| json!({"model": model, "messages": talk(8)});
    let strict = compact(limit(500).with_policy(policy()), &body("devstral-small-2512")).await;
    assert_eq!(roles(&sent(&strict)), "uauau");
    assert!(strict.report().tokens <= 500);
    assert_eq!(
        roles(&sent(&compact(limit(400).with_policy(policy()), &body("local")).await)),
        "uuu"
    );

    let options = json!({"server": "gemma", "max": 400, "pin": ["first-user"]});
    let compactor = serde_json::from_value::<Options>(options).unwrap().compactor().unwrap();
    assert_eq!(roles(&sent(&compact(compactor, &body("local")).await)), "uau");
}

#[tokio::test]
async fn bridges_between_many_pins_are_reported() {
    let policy =
        Policy::standard().with(PinIf::new("asks", |it: &Message| it.json.contains("Part")));
    let body = json!({"model": "gemma-3-27b-it", "messages": talk(40)});
    let compacted = compact(limit(600).with_policy(policy), &body).await;
    let tokens: u64 = compacted.messages().iter().map(|it| it.tokens).sum();
    assert!(tokens > 600 && compacted.report().tokens >= tokens);
    assert_eq!(compacted.report().over_by, compacted.report().tokens - 600);
}

#[tokio::test]
async fn a_setting_outlasts_its_neighbours_even_in_a_long_file() {
    let removal = said("system", json!([{"type": "tool_removal", "tool": {"name": "build"}}]));
    let update = json!({"type": "configuration_update", "tools": {"remove": [{"name": "build"}]}});
    for (model, key, setting) in
        [("claude-opus-5", "messages", removal), ("gpt-5", "input", update)]
    {
        for turns in [2, 600] {
            let mut messages = talk(turns);
            messages.insert(turns + 1, setting.clone());
            let compacted = compact(limit(200), &json!({"model": model, key: messages})).await;
            assert!(sent(&compacted)[key].as_array().unwrap().contains(&setting));
            let tokens: u64 = compacted.messages().iter().map(|it| it.tokens).sum();
            assert!(tokens <= 200 && compacted.report().over_by == 0);
            assert!(key == "input" || roles(&sent(&compacted)) == "usau");
        }
    }
}

#[tokio::test]
async fn what_precedes_anthropics_compaction_costs_nothing_unless_that_failed() {
    let body = |content: Value| {
        let reply = said("assistant", json!([{"type": "compaction", "content": content}]));
        json!([said("user", "pump ".repeat(5_000)), reply, said("user", "Now.")])
    };
    let compacted = compact(limit(100), &body("A list.".into())).await;
    assert_eq!((sent(&compacted), compacted.report().over_by), (body("A list.".into()), 0));
    assert_eq!(compact(limit(100), &body(Value::Null)).await.messages().len(), 1);
}

fn parallel(count: usize) -> Value {
    let call = |n| json!({"type": "tool_use", "id": format!("p{n}"), "name": "read", "input": {}});
    let result = |n| json!({"type": "tool_result", "tool_use_id": format!("p{n}"), "content": "pump ".repeat(400)});
    let (calls, results) =
        (Value::from_iter((0..count).map(call)), Value::from_iter((0..count).map(result)));
    json!([said("user", "Go."), said("assistant", calls), said("user", results)])
}

#[tokio::test]
async fn a_prompt_that_cannot_fit_is_no_larger_than_one_that_can() {
    let over = compact(limit(1_000), &parallel(30)).await;
    assert!(over.report().over_by > 0);
    let just = compact(limit(over.report().tokens), &parallel(30)).await;
    let less = compact(limit(over.report().tokens - 1), &parallel(30)).await;
    assert_eq!((just.report().over_by, less.report().over_by), (0, 1));
}

#[tokio::test]
async fn a_marker_stays_true_when_its_result_is_cut_again() {
    let mut body = parallel(1);
    for max in [500, 300, 290, 150] {
        body = sent(&compact(limit(max), &body).await);
        let text = body[2]["content"][0]["content"].as_str().unwrap();
        let [head, marker, tail] = Vec::from_iter(text.split('\n'))[..] else {
            unreachable!("{text}")
        };
        let cut: usize = marker.split(' ').nth(1).unwrap().parse().unwrap();
        assert_eq!(head.len() + cut + tail.len(), 2_000);
    }
}

#[tokio::test]
async fn of_many_results_in_a_message_only_as_many_are_cleared_as_the_target_needs() {
    let mut body = parallel(20);
    body.as_array_mut().unwrap().extend([said("assistant", "Read."), said("user", "Now.")]);
    let policy = || Policy::standard().with_reducer(ClearToolResults::new());
    let whole = compact(limit(1 << 20), &body).await.report().tokens;
    // Each result is a little over 600 tokens.
    let compacted = compact(limit(whole - 2_700).with_policy(policy()), &body).await;
    assert_eq!(compacted.to_json().matches("[cleared: ").count(), 5);
}

#[tokio::test]
async fn a_gemini_result_that_has_only_a_name_is_spared_like_any_other() {
    let step = |name: &str| {
        let response = json!({"name": name, "response": {"output": "pump ".repeat(300)}});
        let call = json!({"role": "model", "parts": [{"functionCall": {"id": "a", "name": name}}]});
        [call, json!({"role": "user", "parts": [{"functionResponse": response}]})]
    };
    let text = |role| [json!({"role": role, "parts": [{"text": "So."}]})];
    let body = json!(
        [&text("user")[..], &step("plan"), &step("read"), &text("model"), &text("user")].concat()
    );
    let clear = ClearToolResults::new().keep_newest(0).except("plan");
    let sent =
        sent(&compact(limit(500).with_policy(Policy::standard().with_reducer(clear)), &body).await);
    assert_eq!(sent[2], body[2]);
    assert!(sent[4].to_string().contains("[cleared: h5, the result of read"));
}

#[tokio::test]
async fn geminis_call_does_not_follow_a_pinned_greeting_alone() {
    let content = |role, part| json!({"role": role, "parts": [part]});
    let contents = [
        content("model", json!({"text": "Welcome."})),
        content("user", json!({"text": "pump ".repeat(400)})),
        content("model", json!({"functionCall": {"name": "look", "args": {}}})),
        content("user", json!({"functionResponse": {"name": "look", "response": {}}})),
        content("user", json!({"text": "Now."})),
    ];
    let greeting = PinIf::new("greets", |it: &Message| it.json.contains("Welcome"));
    let compactor = limit(200).with_policy(Policy::standard().with(greeting));
    let sent = sent(&compact(compactor, &json!({"contents": contents})).await);
    let roles = Vec::from_iter(sent["contents"].as_array().unwrap().iter().map(|it| &it["role"]));
    assert_eq!(roles, ["model", "user", "model", "user", "user"]);
}
