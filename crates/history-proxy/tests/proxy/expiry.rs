//! The records in a store quote conversations, so they are deleted once they are old.

use std::time::{Duration, SystemTime};

use history_proxy::Proxy;
use history_proxy::agent::store::{Batch, Entry, SqliteStore, Store};
use serde_json::{Value, json};

use crate::common::*;

const DAY: u64 = 24 * 60 * 60;

async fn checkpoint(store: &SqliteStore, name: &str) -> Option<String> {
    store.state(name).await.unwrap()?.checkpoint
}

#[tokio::test]
async fn old_records_are_deleted_and_wiped_and_nothing_else_is() {
    let (folder, provider) = (tempfile::tempdir().unwrap(), Provider::willing().await);
    let store = SqliteStore::open(folder.path().join("proxy.db")).await.unwrap();
    let first = Running::new(Proxy::new(auto(2000)).with_store(store.clone()), &provider.url).await;
    first.ask(&talk("tides", 30)).await;
    first.proxy.flush().await;
    let fresh = store.list("", 9).await.unwrap().remove(0).name;
    let record = checkpoint(&store, &fresh).await.unwrap();

    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let dated = |saved_at: Value, topic: &str| {
        let mut record: Value = record.replace("tides", topic).parse().unwrap();
        record["saved_at"] = saved_at;
        record.to_string()
    };
    let [young, undated, damaged, old] =
        ["a", "b", "c", "d"].map(|it| format!("proxy-{}", it.repeat(64)));
    for (name, checkpoint) in [
        (&*young, dated(json!(now - DAY), "reefs")),
        (&undated, dated(json!(null), "reefs")),
        (&damaged, "{ walruses".into()),
        (&old, dated(json!(now - 3 * DAY), "walruses")),
        ("proxy-notes", dated(json!(0), "reefs")),
    ] {
        store.append(name, Batch::new([Entry::new("{}")])).await.unwrap();
        store.save(name, &store.state(name).await.unwrap().unwrap(), &checkpoint).await.unwrap();
    }

    let proxy = Proxy::new(auto(2000)).with_store(store.clone());
    let proxy = proxy.with_record_lifetime(Duration::from_secs(2 * DAY));
    let _idle = Running::new(proxy, &provider.url).await;
    while checkpoint(&store, &old).await.is_some() {}

    let left = Vec::from_iter(store.list("", 9).await.unwrap().into_iter().map(|it| it.name));
    let mut expected = [&fresh, &young, &undated, &damaged, "proxy-notes"];
    expected.sort_unstable();
    assert_eq!(left, expected);
    let undated: Value = checkpoint(&store, &undated).await.unwrap().parse().unwrap();
    assert!(undated["saved_at"].as_u64().unwrap() >= now);
    for file in std::fs::read_dir(folder.path()).unwrap() {
        let bytes = std::fs::read(file.unwrap().path()).unwrap();
        assert!(!bytes.windows(8).any(|it| it == b"walruses"));
    }
}
