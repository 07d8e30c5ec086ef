//! The stores.
#![allow(clippy::unwrap_used)]

use history_source::Loader;
use history_source::sqlite::{SqliteOptions, SqliteSource};
use history_source::store::{Batch, Entry, SqliteStore, Store};

#[tokio::test]
async fn a_stores_file_is_recognized_as_a_source() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    let store = SqliteStore::open(&path).await.unwrap();
    let entries = [Entry::new("{}").searchable("order #W123-45"), Entry::new("{ }").id("b")];
    store.append("c", Batch::new(entries)).await.unwrap();
    assert_eq!(store.search("c", "where is w123-45?", 5).await.unwrap()[0].id, "h1");

    let source = SqliteSource::open(&path, SqliteOptions::new()).await.unwrap();
    let records = Loader::new(source).load().await.unwrap().records;
    let read = Vec::from_iter(records.iter().map(|it| (it.id.as_deref().unwrap(), &*it.json)));
    assert_eq!(read, [("h1", "{}"), ("b", "{ }")]);
}
