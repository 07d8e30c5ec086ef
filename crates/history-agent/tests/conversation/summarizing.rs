//! The rolling summary, over many calls.

use std::time::Duration;

use history_agent::core::{Fate, Role};
use history_agent::policy::{Digest, Summarize, is_summary};
use history_agent::{Context, Policy};

use crate::common::*;

#[tokio::test]
async fn the_digest_stands_in_for_a_model_that_fails_or_stalls() {
    let stalled = Summarize::new(Scribe::held(Ok("Late."))).with_timeout(Duration::from_millis(1));
    let failed = Summarize::new(Scribe::new(Err("the server is on fire")));
    for (summarize, why) in [(failed, "on fire"), (stalled, "timed out")] {
        let policy = Policy::standard().with_reducer(summarize);
        let (chat, store) = start(compactor(600, 400).with_policy(policy), rounds(0..9)).await;
        let context = context(&chat).await;
        assert!(context.report().warnings[0].contains(why));
        assert!(context.to_json().contains("A1Z") && !context.to_json().contains(why));
        assert_eq!(store.now().await.messages, 36);
    }
}

#[tokio::test]
async fn a_summary_many_times_its_allowance_is_cut_and_brings_no_second_compaction() {
    let scribe = Scribe::new(Ok(&"Much happened. ".repeat(400)));
    let (chat, _) = start(summarizing(scribe.clone()), rounds(0..20)).await;
    assert!(context(&chat).await.report().tokens <= 300);
    chat.push(user("More?")).await.unwrap();
    assert_eq!((context(&chat).await.report().compactions, scribe.calls()), (0, 1));
}

#[tokio::test]
async fn over_many_compactions_there_is_one_summary_and_each_message_reaches_it_once() {
    let scribe = Scribe::new(Ok("Orders were tracked."));
    let (store, mut reported) = (Watched::default(), Vec::new());
    for n in 0..60 {
        let chat = open(&store, summarizing(scribe.clone())).await;
        chat.push_all(rounds([n]), None).await.unwrap();
        let context = context(&chat).await;
        let summaries = Vec::from_iter(context.messages().iter().filter(|it| is_summary(*it)));
        assert_eq!(summaries.len(), scribe.calls().min(1));
        assert!(summaries.iter().all(|summary| summary.role == Role::User));

        let outcomes = &context.report().messages;
        let left = outcomes.iter().filter(|it| it.fate == Fate::Summarized);
        reported.extend(left.map(|it| it.id.clone().unwrap()));
        let kept =
            outcomes.iter().filter(|it| it.fate == Fate::Kept).map(|it| it.id.clone().unwrap());
        let all = Vec::from_iter((1..=4 * (n + 1)).map(|position| format!("h{position}")));
        assert_eq!(Vec::from_iter(reported.iter().cloned().chain(kept)), all);
    }
    assert!(scribe.calls() >= 10);
    assert_eq!(scribe.given.lock().unwrap().concat(), reported);
}

#[tokio::test]
async fn all_since_the_last_checkpoint_reaches_the_summarizer_however_much_it_is() {
    let scribe = Scribe::new(Ok("Orders were tracked."));
    let (chat, _) = start(summarizing(scribe.clone()), rounds(0..10)).await;
    context(&chat).await;
    chat.push_all(rounds(10..600), None).await.unwrap();
    let shown = context(&chat).await.messages().len() - 1;
    let expected = Vec::from_iter((1..=2400 - shown).map(|position| format!("h{position}")));
    let mut given = scribe.given.lock().unwrap().concat();
    given.sort_by_key(|id| id[1..].parse::<u64>().unwrap());
    assert_eq!(given, expected);
}

#[tokio::test]
async fn a_summary_that_had_no_room_is_shown_when_the_budget_grows() {
    let within = |max, target| {
        compactor(max, target).with_policy(Policy::standard().with_reducer(Summarize::new(Digest)))
    };
    let (chat, store) = start(within(30, 20), [rounds(0..20), vec![user("Hi")]].concat()).await;
    assert_eq!(context(&chat).await.report().summary, None);
    let chat = open(&store, within(20_000, 10_000)).await;
    let wide = context(&chat).await;
    assert!(wide.report().summary.as_ref().unwrap().contains("A19Z"));
    let (state, again) = (store.now().await, context(&chat).await);
    assert_eq!((again.to_json(), store.now().await), (wide.to_json(), state));
}

#[tokio::test]
async fn messages_that_leave_without_the_summarizer_are_warned_of() {
    let warns = |context: Context| context.report().warnings.concat().contains("a reset");
    let (with, without) = (summarizing(Scribe::new(Ok("Orders."))), compactor(600, 300));
    for [first, second] in [[&with, &without], [&without, &with]] {
        let (chat, store) = start(first.clone(), rounds(0..20)).await;
        assert!(!warns(context(&chat).await));
        chat.push_all(rounds(20..40), None).await.unwrap();
        assert!(warns(context(&open(&store, second.clone()).await).await));
        chat.reset().await.unwrap();
        assert!(!warns(context(&chat).await));
    }
}

#[cfg(feature = "model")]
#[tokio::test]
async fn what_passes_the_summarizers_own_context_is_folded_in_pieces() {
    use std::sync::{Arc, Mutex};

    use serde_json::json;

    let asked = Arc::new(Mutex::new(Vec::new()));
    let noted = asked.clone();
    let url = serve(move |body| match body.len() > 4_000 {
        true => (400, json!({"error": {"code": "context_length_exceeded"}})),
        false => {
            noted.lock().unwrap().push(body);
            (200, json!({"choices": [{"message": assistant("Orders were tracked.")}]}))
        }
    });
    let model = history_agent::policy::Model::new(&url.await, "small").unwrap();
    let (chat, _) = start(summarizing(model), rounds(0..40)).await;
    let context = context(&chat).await;
    assert_eq!(context.report().warnings, [""; 0]);
    assert!(context.report().summary.as_ref().unwrap().contains("Orders were tracked."));
    let asked = asked.lock().unwrap();
    assert!(asked.len() > 2 && (0..36).all(|n| asked.concat().contains(&format!("A{n}Z"))));
}
