//! What a caller who chooses nothing must not lose or leak.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::task::{Context, Waker};

use history_agent::Policy;
use history_agent::core::Message;
use history_agent::policy::{CapResults, Digest, PinIf, RecallPassages, Summarize};
use serde_json::json;

use super::runs::{reply, user, words};
use super::*;

fn talk(turns: usize) -> Vec<Value> {
    let turn = |at| [user(&words(at, 60).join(" ")), reply(&words(at + 500, 120).join(" "))];
    (0..turns).flat_map(turn).collect()
}

#[tokio::test]
async fn a_rule_that_is_added_to_auto_leaves_its_summary() {
    let pin = || PinIf::new("approval", |message: &Message| message.json.contains("APPROVED"));
    let start = vec![user("Never touch invoice INV-40417."), reply("APPROVED.")];
    let history = json!([start, talk(30)].concat());
    let auto = || Compactor::auto().with_max(2_000);
    for compactor in [auto().with_rule(pin()), auto().with_policy(Policy::standard().with(pin()))] {
        let compacted = compact(compactor, &history).await;
        assert!(compacted.report().summary.as_ref().unwrap().contains("INV-40417"));
        assert!(sent(&compacted).as_array().unwrap().contains(&reply("APPROVED.")));
    }
}

#[test]
fn a_policy_leaves_the_rules_of_auto_and_those_that_were_added() {
    let pin = || PinIf::new("approval", |_: &Message| false);
    let parts = |compactor: Compactor| format!("{compactor:?}");
    let expected = parts(Compactor::auto().with_rule(pin()));
    assert_eq!(parts(Compactor::auto().with_policy(Policy::new().with(pin()))), expected);
    assert_eq!(parts(Compactor::auto().with_rule(pin()).with_policy(Policy::new())), expected);
    assert_eq!(
        parts(limit(9).with_rule(pin()).with_policy(Policy::new())),
        parts(limit(9).with_policy(Policy::new().with(pin())))
    );
}

#[test]
fn a_policy_replaces_only_those_reducers_of_auto_that_it_has_too() {
    let (cap, summary) = (CapResults::new().with_tokens(77), Summarize::new(Digest));
    let own = Policy::standard().with_reducer(summary).with_reducer(cap);
    let expected = format!("{:?}", Compactor::auto())
        .replace("cap-results", "cap-results:77")
        .replace("working-set", "summarize");
    assert_eq!(format!("{:?}", Compactor::auto().with_policy(own.clone())), expected);
    assert!(format!("{:?}", limit(9).with_policy(own.clone())).contains(&own.name()));
}

#[tokio::test]
async fn no_recalled_passage_has_a_line_of_a_private_key() {
    let lines = ["Qx", "Rz", "Sw"].map(|it| format!("bWFkZXVw{it}+/").repeat(5));
    let key =
        format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----", lines.join("\n"));
    let recall = RecallPassages::new().with_tokens(900);
    let recalling = Compactor::new(Budget::new(3_000, 1_000).unwrap())
        .with_policy(Policy::standard().with_recall(recall));
    for lead in (0..64).step_by(8) {
        let said = format!("{}\n{key}\nThe bastion listens on 2222.", words(900, lead).join(" "));
        let start = vec![user("Hello."), reply("Hello."), user(&said), reply("OK.")];
        let history = [start, talk(30), vec![user("The bastion listens where?")]].concat();
        let prompt = compact(recalling.clone(), &json!(history)).await;
        let prompt = prompt.to_json();
        assert!(!lines.iter().any(|line| prompt.contains(line)), "{prompt}");
        assert!(prompt.contains("The bastion listens on 2222."), "{prompt}");
    }
}

#[test]
fn the_work_on_a_long_history_can_be_dropped_between_its_turns() {
    let summaries = Arc::new(AtomicUsize::new(0));
    let counted = Arc::clone(&summaries);
    let compactor = Compactor::auto().with_max(1_000).with_counter(move |text: &str| {
        counted.fetch_add(usize::from(text.contains("earlier_messages")), Relaxed);
        text.len() as u64 / 4
    });
    let mut session = compactor.session();
    let mut turn = Box::pin(session.advance(json!(talk(30)).to_string()));
    let mut poll = || turn.as_mut().poll(&mut Context::from_waker(Waker::noop()));

    assert!(poll().is_pending());
    assert_eq!(summaries.load(Relaxed), 0);
    while poll().is_pending() {}
    assert!(summaries.load(Relaxed) > 0);
}
