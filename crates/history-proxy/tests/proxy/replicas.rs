//! Several proxies that share a store.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use history_proxy::Proxy;
use history_proxy::agent::store::{PostgresStore, SqliteStore, Store};
use serde_json::{Value, json};

use crate::common::*;
use crate::summaries::{summarizing, until_compacted};

/// It never says the same twice.
async fn model() -> Provider {
    let count = AtomicUsize::new(0);
    Provider::new(move |_| reply(&format!("PROSE {}.", count.fetch_add(1, Relaxed)), Value::Null))
        .await
}

async fn share_summaries<S: Store + 'static>(open: impl AsyncFn() -> S) {
    let (provider, model) = (Provider::willing().await, model().await);
    let replica =
        async || Running::new(summarizing(&model).with_store(open().await), &provider.url).await;
    let replicas = [replica().await, replica().await];
    let (mut last, mut compactions) = (String::new(), 0);
    for turns in 1..45 {
        let replica = &replicas[turns % 2];
        let has_compacted = replica.ask(&talk("tides", turns)).await.starts_with("compacted");
        replica.proxy.flush().await;
        let prompt = provider.last().text().to_owned();
        assert!(has_compacted || prompt.starts_with(&last), "turn {turns} broke the cache");
        assert_eq!(prompt.contains("PROSE"), has_compacted || compactions > 0);
        assert!(!has_compacted || prompt.len() < last.len() - 500, "turn {turns} made no room");
        last = prompt[..prompt.rfind(']').unwrap()].into();
        compactions += usize::from(has_compacted);
    }
    assert!((3..12).contains(&compactions), "{compactions}");

    let before = provider.last().body;
    let restarted = replica().await;
    restarted.ask(&talk("tides", 44)).await;
    assert_eq!(provider.last().body, before);
    restarted.ask_as("another key", &talk("tides", 44)).await;
    assert!(!provider.last().text().contains("PROSE"));
    assert_eq!(replicas[0].warnings(), [""; 0]);
}

#[tokio::test]
async fn replicas_share_summaries_through_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    share_summaries(async || SqliteStore::open(folder.path().join("proxy.db")).await.unwrap())
        .await;
}

#[tokio::test]
#[ignore = "needs a server; run `cargo xtask interop postgres`"]
async fn replicas_share_summaries_through_postgres() {
    let url = std::env::var("HISTORY_POSTGRES").unwrap();
    share_summaries(async || PostgresStore::connect(&url).await.unwrap()).await;
}

#[tokio::test]
async fn replicas_share_usage() {
    let folder = tempfile::tempdir().unwrap();
    let provider =
        Provider::new(|seen| reply("Noted.", json!({"prompt_tokens": seen.tokens() * 2}))).await;
    let replica = async || {
        let store = SqliteStore::open(folder.path().join("proxy.db")).await.unwrap();
        Running::new(Proxy::new(auto(3000)).with_store(store), &provider.url).await
    };
    let first = replica().await;
    first.ask(&talk("tides", 10)).await;
    first.proxy.flush().await;
    assert!(replica().await.ask(&talk("tides", 11)).await.starts_with("compacted"));
    assert!(
        Running::at(3000, &provider).await.ask(&talk("tides", 11)).await.starts_with("unchanged")
    );
}

#[tokio::test]
async fn a_checkpoint_that_cannot_be_read_fails_no_request() {
    let (folder, provider) = (tempfile::tempdir().unwrap(), Provider::willing().await);
    let store = SqliteStore::open(folder.path().join("proxy.db")).await.unwrap();
    let replica = async || {
        Running::new(Proxy::new(auto(3000)).with_store(store.clone()), &provider.url).await
    };
    let first = replica().await;
    let due = until_compacted(&first, 1).await;
    first.proxy.flush().await;
    let before = provider.last().body;

    let name = store.list("", 1).await.unwrap().remove(0).name;
    store.save(&name, &store.state(&name).await.unwrap().unwrap(), "{").await.unwrap();
    let second = replica().await;
    second.ask(&talk("tides", due)).await;
    assert_eq!((provider.last().body, second.warnings().len()), (before, 1));
}

/// The fixture holds the name and the record that the first release of the proxy stored.
#[tokio::test]
async fn a_record_of_version_1_is_found_and_used() {
    use history_proxy::agent::store::{Batch, Entry, MemoryStore};

    let (name, record) =
        include_str!("../fixtures/record-v1.txt").trim_end().split_once('\n').unwrap();
    let (store, provider) = (MemoryStore::new(), Provider::willing().await);
    store.append(name, Batch::new([Entry::new("{}")])).await.unwrap();
    store.save(name, &store.state(name).await.unwrap().unwrap(), record).await.unwrap();
    let proxy = Running::new(Proxy::new(auto(3000)).with_store(store), &provider.url).await;
    proxy.ask(&talk("tides", 16)).await;
    assert!(provider.last().text().contains("PROSE 0."));
}
