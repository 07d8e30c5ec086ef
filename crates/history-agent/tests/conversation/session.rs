//! `Session`, for a client that sends its whole history each time.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use history_agent::format::{Overflow, Reply, Usage};
use history_agent::policy::Oversize;
use history_agent::{Compacted, Compactor, Document, Error, Format, Policy, Session};
use serde_json::{Value, json};

use crate::common::*;

/// The first `count` rounds, and a new question.
fn request(count: usize) -> Value {
    json!({"model": "gpt-5", "messages": ([rounds(0..count), vec![round(Format::Chat, count)[0].clone()]].concat())})
}

async fn advance(session: &mut Session, request: &Value) -> Compacted {
    session.advance(request.to_string()).await.unwrap()
}

async fn stable(compactor: &Compactor, request: &Value) -> String {
    let document = Document::parse(request.to_string()).unwrap();
    compactor.clone().stable().compact(document).await.unwrap().to_json()
}

#[tokio::test]
async fn only_new_messages_are_counted() {
    let counted = Arc::new(AtomicUsize::new(0));
    let bytes = counted.clone();
    let counter = move |text: &str| {
        bytes.fetch_add(text.len(), Relaxed);
        quarter(text)
    };
    let mut session = compactor(90_000, 40_000).with_counter(counter).session();
    advance(&mut session, &request(200)).await;
    let all = counted.swap(0, Relaxed);
    advance(&mut session, &request(201)).await;
    assert!((1..all / 50).contains(&counted.load(Relaxed)), "{counted:?} of {all}");
}

#[tokio::test]
async fn reported_usage_corrects_the_count_and_survives_a_restart() {
    let compactor = compactor(600, 300);
    let mut session = compactor.session();
    let prompt = advance(&mut session, &request(3)).await;
    let reply = Reply::from_messages(Format::Chat, [assistant("Soon.")]).unwrap();
    session.record(&prompt, Ok(reply.with_usage(Usage::new(590, 0)))).unwrap();

    let mut session = compactor.resume(&session.checkpoint()).unwrap();
    assert_eq!(advance(&mut session, &request(3)).await.report().tokens, 590);
    assert_eq!(advance(&mut session, &request(4)).await.report().compactions, 1);
    assert_eq!(advance(&mut compactor.session(), &request(4)).await.report().compactions, 0);
}

#[tokio::test]
async fn usage_of_an_earlier_prompt_or_summed_over_turns_is_ignored() {
    let mut session = compactor(600, 300).session();
    let earlier = advance(&mut session, &request(1)).await;
    let latest = advance(&mut session, &request(2)).await;
    session.record_usage(&earlier, Usage::new(590, 0));
    session.record_usage(&latest, Usage::new(590, 0).with_summed(true));
    assert_eq!(advance(&mut session, &request(2)).await.report().tokens, latest.report().tokens);
}

#[tokio::test]
async fn each_overflow_gives_a_shorter_prompt_until_nothing_can_leave() {
    let (mut session, body) = (compactor(2_000, 1_000).session(), request(12).to_string());
    let overflow = || Reply::parse(Format::Chat, r#"{"error":{"code":"context_length_exceeded"}}"#);
    let mut sizes = Vec::new();
    let end = loop {
        let prompt = match session.advance(&*body).await {
            Ok(prompt) => prompt,
            Err(error) => break error,
        };
        sizes.push(prompt.messages().len());
        assert!(matches!(session.record(&prompt, overflow()), Err(Error::Overflow { .. })));
        assert!(sizes.len() < 30);
    };
    assert!(matches!(end, Error::Irreducible { .. }), "{end}");
    assert!(sizes.len() > 3 && sizes.is_sorted_by(|a, b| a > b), "{sizes:?}");
    advance(&mut session, &request(13)).await;
}

#[tokio::test]
async fn the_size_of_a_context_that_overflowed_holds_for_later_turns() {
    let mut session = compactor(9_000, 4_000).session();
    let prompt = advance(&mut session, &request(12)).await;
    session.record_overflow(&prompt, Overflow::new(None, Some(800))).unwrap();
    for count in 12..30 {
        assert!(advance(&mut session, &request(count)).await.report().tokens <= 720);
    }
}

#[tokio::test]
async fn a_session_goes_on_after_any_error() {
    let compactor =
        compactor(600, 300).with_policy(Policy::standard().with_oversize(Oversize::Error));
    let mut session = compactor.session();
    advance(&mut session, &request(12)).await;
    let huge = json!([rounds(0..12), vec![user(&"Long. ".repeat(900))]].concat());
    assert!(matches!(session.advance(huge.to_string()).await, Err(Error::Oversize(_))));
    assert!(matches!(session.advance(r#"[{"role":"#).await, Err(Error::Format(_))));
    assert_eq!(
        advance(&mut session, &request(13)).await.to_json(),
        stable(&compactor, &request(13)).await
    );
}

#[tokio::test]
async fn a_dropped_future_keeps_the_summaries_that_were_complete() {
    let whole = Scribe::new(Ok("Notes."));
    let expected = stable(&summarizing(whole.clone()), &request(40)).await;

    let scribe = Scribe::new(Ok("Notes."));
    let mut session = summarizing(scribe.clone()).session();
    tokio::select! {
        biased;
        _ = scribe.entered.acquire_many(3) => {}
        _ = session.advance(request(40).to_string()) => unreachable!(),
    }
    let task = tokio::spawn(async move { advance(&mut session, &request(40)).await.to_json() });
    assert_eq!((task.await.unwrap(), scribe.calls()), (expected, whole.calls() + 1));
}

#[tokio::test]
async fn a_cache_marker_that_moves_is_no_edit() {
    let marked = |count: usize| {
        let mut messages = Vec::from_iter((0..count).flat_map(|n| round(Format::Anthropic, n)));
        let text = round(Format::Anthropic, count)[0]["content"].take();
        // Clients turn the text into a block only for as long as it has the marker.
        let block = json!({"type": "text", "text": text, "cache_control": {"type": "ephemeral"}});
        messages.push(json!({"role": "user", "content": [block]}));
        json!({"system": "Be brief.", "messages": messages})
    };
    let scribe = Scribe::new(Ok("Notes."));
    let compactor = summarizing(scribe.clone());
    let (mut session, mut compactions) = (compactor.session(), 0);
    for count in 0..20 {
        let prompt = advance(&mut session, &marked(count)).await;
        compactions += prompt.report().compactions;
        // The second is the record's.
        let markers = 1 + usize::from(compactions > 0);
        assert_eq!(prompt.to_json().matches("cache_control").count(), markers);
    }
    let replayed = advance(&mut compactor.session(), &marked(19)).await;
    assert_eq!(compactions, replayed.report().compactions);
}

#[tokio::test]
async fn a_checkpoint_stays_small_and_an_edit_at_any_depth_is_followed() {
    let compactor = compactor(200, 150);
    let mut session = compactor.session();
    assert!(advance(&mut session, &request(100)).await.report().compactions > 50);
    let saved: Value = session.checkpoint().parse().unwrap();
    assert!(saved["points"].as_array().unwrap().len() <= 32);
    for at in [0, 120, 380] {
        let mut edited = request(100);
        edited["messages"][at] = user("Where is order B1Y instead?");
        let prompt = advance(&mut session.clone(), &edited).await;
        assert_eq!(prompt.to_json(), stable(&compactor, &edited).await);
    }
}

#[test]
fn a_checkpoint_that_is_damaged_or_newer_is_refused() {
    let resume = |json| Compactor::default().resume(json).unwrap_err();
    assert!(matches!(resume(r#"{"version":99}"#), Error::NewerCheckpoint { version: 99, .. }));
    for json in ["", "[]", r#"{"version":1}"#] {
        assert!(matches!(resume(json), Error::DamagedCheckpoint { .. }), "{json}");
    }
}

/// The fixture is never made again: later builds must read it, and hash a history alike.
#[tokio::test]
async fn version_1_goes_on_without_compacting_again() {
    let compactor = compactor(900, 600).with_policy(reducing());
    let mut session = compactor.resume(include_str!("../fixtures/session-v1.json")).unwrap();
    let prompt = advance(&mut session, &request(30)).await;
    assert_eq!(prompt.to_json(), include_str!("../fixtures/session-v1.prompt.json"));
    assert_eq!((prompt.report().compactions, prompt.report().tokens), (0, 850));

    let next = advance(&mut session, &request(45)).await;
    assert!(next.report().compactions > 0 && next.report().warnings.is_empty());
}

#[tokio::test]
#[ignore = "no check: it shows how the fixture was made, and writes its like to target/tmp"]
async fn make_the_fixture() {
    let mut session = compactor(900, 600).with_policy(reducing()).session();
    let prompt = advance(&mut session, &request(30)).await;
    session.record_usage(&prompt, Usage::new(850, 0));
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(folder.join("session-v1.json"), session.checkpoint() + "\n").unwrap();
    std::fs::write(folder.join("session-v1.prompt.json"), prompt.to_json()).unwrap();
}
