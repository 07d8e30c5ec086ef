//! Following sources.

use history_agent::source::{Fault, Loader, MemorySource, Record, Retry};
use history_agent::store::{Batch, Entry, MemoryStore, Store, StoreSource};
use history_agent::{Conversation, Error, Format};
use serde_json::{Value, json};

use crate::common::*;

/// Their ids are 1, 2, 3…
fn numbered(messages: &[Value]) -> Loader {
    let record = |(n, it): (u64, &Value)| Record::new(Some(n.to_string()), it.to_string());
    Loader::new(MemorySource::new((1..).zip(messages).map(record)))
}

#[tokio::test]
async fn it_starts_from_a_source_and_catches_up_after_a_restart() {
    for has_ids in [true, false] {
        // Every message says the same, so only an id or a place tells them apart.
        let record = |n: u64| Record::new(has_ids.then(|| format!("m{n}")), user("Hi").to_string());
        let source = MemorySource::new((1..=25).map(record)).with_page_size(10);
        let (chat, store) = start(compactor(600, 300), Vec::new()).await;
        assert_eq!(chat.catch_up("old", &Loader::new(source.clone())).await.unwrap().added, 25);
        context(&chat).await;

        (26..=28).for_each(|n| source.push(record(n)));
        let (chat, requests) = (open(&store, compactor(600, 300)).await, source.requests());
        assert_eq!(chat.catch_up("old", &Loader::new(source.clone())).await.unwrap().added, 3);
        assert_eq!(source.requests() - requests, 1);
        assert_eq!(chat.catch_up("old", &Loader::new(source.clone())).await.unwrap().added, 0);
        let newest = store.read("c1", 28..=99).await.unwrap();
        assert_eq!(
            Vec::from_iter(newest.iter().map(|it| &it.id)),
            [if has_ids { "old:m28" } else { "old-28" }]
        );
    }
}

#[tokio::test]
async fn a_source_that_fails_half_way_is_caught_up_with_later() {
    let records = (0..1500).map(|_| Record::new(None, user("Hi").to_string()));
    let source = MemorySource::new(records).with_page_size(100).with_fault(13, Fault::Permanent);
    let loader = Loader::new(source).with_retry(Retry::default().with_attempts(1));
    let (chat, store) = start(compactor(600, 300), Vec::new()).await;
    assert!(matches!(chat.catch_up("old", &loader).await, Err(Error::Load(_))));
    assert_eq!(chat.catch_up("old", &loader).await.unwrap().added, 1500 - 1024);
    assert_eq!(store.now().await.messages, 1500);
}

#[tokio::test]
async fn the_ids_of_a_source_meet_neither_ours_nor_another_sources() {
    let (chat, store) = start(compactor(600, 300), vec![user("Mine.")]).await;
    let old = Conversation::open(store.clone(), "old", compactor(600, 300)).await.unwrap();
    old.push(user("Old.")).await.unwrap();
    chat.catch_up("old", &Loader::new(StoreSource::new(store, "old"))).await.unwrap();
    chat.catch_up("a", &numbered(&[user("A.")])).await.unwrap();
    chat.catch_up("b", &numbered(&[user("B.")])).await.unwrap();
    let ids = Vec::from_iter(context(&chat).await.messages().iter().flat_map(|it| it.id.clone()));
    assert_eq!(ids, ["h1", "old:h1", "a:1", "b:1"]);
    assert!(chat.catch_up("a:b", &numbered(&[])).await.is_err());
}

#[tokio::test]
async fn records_that_are_refused_are_skipped_and_named() {
    let (chat, _) = start(compactor(600, 300), rounds([0])).await;
    let [gemini, ..] = round(Format::Gemini, 0);
    let loader = numbered(&[user("One."), json!({"event": "joined"}), gemini, user("Two.")]);
    let caught_up = chat.catch_up("a", &loader).await.unwrap();
    assert_eq!(Vec::from_iter(caught_up.skipped.iter().map(|it| &it.id)), ["a:2"]);
    assert!(!caught_up.skipped[0].error.to_string().contains("message 1"));
    assert!(sent(&context(&chat).await).ends_with(&[
        user("One."),
        user("Where is order A0Z?"),
        user("Two.")
    ]));
    assert!(chat.catch_up("a", &loader).await.unwrap().skipped.is_empty());
}

#[tokio::test]
async fn a_bookmark_that_cannot_be_read_only_has_its_source_start_over() {
    let (chat, store) = start(compactor(600, 300), Vec::new()).await;
    chat.catch_up("a", &numbered(&[user("One."), user("Two.")])).await.unwrap();
    let state = store.now().await;
    let mut checkpoint: Value = state.checkpoint.as_ref().unwrap().parse().unwrap();
    checkpoint["sources"]["a"]["bookmark"] = json!(["of another release"]);
    store.save("c1", &state, &checkpoint.to_string()).await.unwrap();
    context(&chat).await;

    let caught_up = chat
        .catch_up("a", &numbered(&[user("One."), user("Edited."), user("Three.")]))
        .await
        .unwrap();
    assert_eq!((caught_up.added, &*caught_up.skipped[0].id), (1, "a:2"));
    assert!(!store.now().await.checkpoint.unwrap().contains("another release"));
}

#[tokio::test]
async fn a_fork_keeps_its_keys_and_does_not_get_back_what_it_left_out() {
    let (chat, _) = start(compactor(600, 300), Vec::new()).await;
    let messages = [user("One."), user("Two."), user("Three.")];
    chat.push_all([user("Mine.")], Some("k")).await.unwrap();
    chat.catch_up("a", &numbered(&messages[..2])).await.unwrap();

    let fork = chat.fork("edited", Some("a:2")).await.unwrap();
    fork.push_all([user("Mine.")], Some("k")).await.unwrap();
    fork.catch_up("a", &numbered(&messages)).await.unwrap();
    assert_eq!(sent(&context(&fork).await), ["Mine.", "One.", "Three."].map(user));
}

#[tokio::test]
async fn a_source_that_refuses_its_old_cursor_can_be_read_from_its_start() {
    let (chat, _) = start(compactor(600, 300), Vec::new()).await;
    // A store's cursors hold only in that store.
    let source = async |messages: usize| {
        let store = MemoryStore::new();
        let entries = (0..messages).map(|n| Entry::new(user(&format!("No. {n}")).to_string()));
        store.append("c", Batch::new(entries)).await.unwrap();
        Loader::new(StoreSource::new(store, "c").with_page_size(2))
    };
    assert!(!chat.rewind_source("a").await.unwrap());
    chat.catch_up("a", &source(7).await).await.unwrap();

    let moved = source(9).await;
    assert!(chat.catch_up("a", &moved).await.is_err());
    assert!(chat.rewind_source("a").await.unwrap());
    assert_eq!(chat.catch_up("a", &moved).await.unwrap().added, 2);
}
