//! A store that the first release wrote. The fixture is never made again: later builds must read it.

use std::{fs, path::Path};

use history_agent::format::{Overflow, Usage};
use history_agent::policy::is_summary;
use history_agent::source::{Loader, MemorySource, Record};
use history_agent::store::SqliteStore;
use history_agent::{Conversation, Request};
use serde_json::json;

use crate::common::*;

const REQUEST: &str = r#"{"model":"gpt-5","top_p":0.50}"#;

#[tokio::test]
async fn version_1_gives_its_recorded_prompt_and_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("v1.db");
    fs::write(&path, include_bytes!("../fixtures/v1.db")).unwrap();
    let store = SqliteStore::open_existing(&path).await.unwrap();
    let chat = Conversation::open(store, "c1", compactor(900, 600).with_policy(reducing()));
    let (chat, request) = (chat.await.unwrap(), Request::parse(REQUEST).unwrap());

    let context = chat.context(&request).await.unwrap();
    let prompt = context.to_json();
    assert_eq!(prompt, include_str!("../fixtures/v1.prompt.json").trim_end());
    for mark in ["<earlier_messages>", "[cleared: ", "the call was interrupted"] {
        assert!(prompt.contains(mark), "{mark}");
    }
    // The provider's count, not ours.
    assert_eq!((context.report().compactions, context.report().tokens), (0, 700));

    // Its index, batch keys and place in a source still hold.
    assert_eq!(chat.search("zürich", 1).await.unwrap()[0].id, "old-2");
    assert!(!chat.search("passing", 1).await.unwrap().is_empty());
    assert_eq!(chat.get("old-2").await.unwrap().unwrap().time, None);
    assert_eq!(chat.push_all([user("Thanks.")], Some("k1")).await.unwrap().added, 0);
    let old = [
        json!({"role": "system", "content": "Be brief."}),
        user("I live in Zürich."),
        user("New."),
    ];
    let source = MemorySource::new(old.map(|message| Record::new(None, message.to_string())));
    assert_eq!(chat.catch_up("old", &Loader::new(source)).await.unwrap().added, 1);

    // The summarizer reads its old state, or it would warn.
    chat.push_all(rounds(50..62), None).await.unwrap();
    let next = chat.context(&request).await.unwrap();
    assert_eq!((next.report().compactions, &next.report().warnings[..]), (1, &[][..]));
    assert_eq!(next.messages().iter().filter(|message| is_summary(*message)).count(), 1);
}

#[tokio::test]
#[ignore = "no check: it shows how the fixture was made, and writes its like to target/tmp/fixture"]
async fn make_the_fixture() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fixture");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    let store = SqliteStore::open(folder.join("v1.db")).await.unwrap();
    let chat =
        Conversation::open(store, "c1", compactor(900, 600).with_policy(reducing())).await.unwrap();
    let request = Request::parse(REQUEST).unwrap();
    let old = [json!({"role": "system", "content": "Be brief."}), user("I live in Zürich.")];
    let source = MemorySource::new(old.map(|message| Record::new(None, message.to_string())));
    chat.catch_up("old", &Loader::new(source)).await.unwrap();
    chat.push_all(rounds(0..12), None).await.unwrap();
    let early = chat.context(&request).await.unwrap();
    chat.record_overflow(&early, Overflow::new(Some(2_100), Some(2_000))).await.unwrap();
    chat.context(&request).await.unwrap();
    chat.push_all(rounds(12..21), None).await.unwrap();
    chat.push_all(
        [user("And A99Z?"), call("lost", "track", r#"{"order":"A99Z"}"#), user("Never mind.")],
        None,
    )
    .await
    .unwrap();
    chat.context(&request).await.unwrap();
    chat.push(r#"{"id":"mine", "role":"assistant", "content":"All right. 👍", "token_count":8, "x":1.50}"#).await.unwrap();
    chat.push_all([user("Thanks.")], Some("k1")).await.unwrap();
    let context = chat.context(&request).await.unwrap();
    chat.record_usage(&context, Usage::new(700, 0)).await.unwrap();
    fs::write(folder.join("v1.prompt.json"), context.to_json() + "\n").unwrap();
}
