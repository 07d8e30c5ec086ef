//! A store that the first release wrote. The fixture is never made again: later builds must read it.

use std::fs;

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
    // We counted 602, and the provider 700.
    assert!(context.report().compactions == 0 && context.report().tokens > 650);

    // Its index, batch keys and place in a source still hold.
    assert_eq!(chat.search("zürich", 1).await.unwrap()[0].id, "old-2");
    assert_eq!(chat.push_all([user("Thanks.")], Some("k1")).await.unwrap().added, 0);
    let old = [
        json!({"role": "system", "content": "Be brief."}),
        user("I live in Zürich."),
        user("New."),
    ];
    let source = MemorySource::new(old.map(|message| Record::new(None, message.to_string())));
    assert_eq!(chat.catch_up("old", &Loader::new(source)).await.unwrap(), 1);

    // The summarizer reads its old state, or it would warn.
    chat.push_all(rounds(50..62), None).await.unwrap();
    let next = chat.context(&request).await.unwrap();
    assert_eq!((next.report().compactions, &next.report().warnings[..]), (1, &[][..]));
    assert_eq!(next.messages().iter().filter(|message| is_summary(*message)).count(), 1);
}
