//! A store whose tables have version 2. The fixture is never made again: later builds must read it.

use std::{fs, path::Path};

use history_agent::{
    Compactor, Conversation, Owner, Recall, store::Listing, store::SqliteStore, time,
};

use crate::common::*;
use crate::embedders::{FACT, Fault, Topics};

const SAID: [(&str, &str); 2] = [
    ("We are moving to Harbour Road.", "2026-02-10T21:30:00.25-05:00"),
    ("Отправьте по новому адресу.", "2026-02-12T08:00:00+03:00"),
];

async fn open_file(path: &Path) -> Conversation {
    let store = SqliteStore::open(path).await.unwrap();
    Conversation::open(store, "c1", Compactor::auto()).await.unwrap()
}

async fn open_embedded(path: &Path, embedder: &Topics) -> Conversation {
    let store = SqliteStore::open(path).await.unwrap();
    Conversation::open(store, "embedded", embedder.compactor()).await.unwrap()
}

#[tokio::test]
async fn its_times_and_stems_still_hold() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    fs::write(&path, include_bytes!("../fixtures/tables-v2.db")).unwrap();
    let chat = open_file(&path).await;
    for (word, (text, written)) in ["moved", "адрес"].into_iter().zip(SAID) {
        let found = chat.search(word, 1).await.unwrap().remove(0);
        assert_eq!((&*found.text, found.time.map(time::format).as_deref()), (text, Some(written)));
    }
    let answer = Recall::new(&chat).run(r#"{"query":"2026-02-10"}"#).await.unwrap();
    assert!(answer.ends_with(SAID[0].0), "{answer}");
}

#[tokio::test]
async fn its_vectors_need_not_be_made_again() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    fs::write(&path, include_bytes!("../fixtures/tables-v2.db")).unwrap();
    let embedder = Topics::new(Fault::None);
    let chat = open_embedded(&path, &embedder).await;
    assert_eq!(chat.search("dog", 1).await.unwrap()[0].text, FACT);
    assert_eq!(embedder.take_calls(), [["dog"]]);
}

#[tokio::test]
async fn its_owner_labels_and_forks_still_hold() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    fs::write(&path, include_bytes!("../fixtures/tables-v2.db")).unwrap();
    let ann = Owner::new(SqliteStore::open(&path).await.unwrap(), "ann").unwrap();
    let listed = ann.list(&Listing::first(9)).await.unwrap();
    let [fork, root] = &listed[..] else { unreachable!("{listed:?}") };
    assert_eq!((fork.forked_from.as_deref(), fork.forked_at), (Some("owned"), 1));
    assert_eq!((root.title.as_deref(), root.metadata.as_deref()), (Some("Colours"), Some("[1]")));

    let chat = ann.open("owned", Compactor::auto()).await.unwrap();
    assert_eq!(chat.versions().await.unwrap()[0].conversations, ["owned", "regenerated"]);
    assert_eq!(chat.get("h2").await.unwrap().unwrap().metadata.as_deref(), Some("[2]"));
}

#[tokio::test]
#[ignore = "no check: it shows how the fixture was made, and writes its like to target/tmp"]
async fn make_the_fixture() {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tables-v2.db");
    let _ = fs::remove_file(&path);
    let chat = open_file(&path).await;
    for (text, written) in SAID {
        chat.push_with_time(user(text), time::parse(written).unwrap()).await.unwrap();
    }
    let embedded = open_embedded(&path, &Topics::new(Fault::None)).await;
    embedded.push_all([user(FACT), assistant("Noted.")], None).await.unwrap();
    embedded.embed_missing().await.unwrap();

    let ann = Owner::new(chat.store().clone(), "ann").unwrap();
    let owned = ann.open("owned", Compactor::auto()).await.unwrap();
    owned.push_all([user("Name a colour."), assistant("Red.")], None).await.unwrap();
    owned.set_title(Some("Colours")).await.unwrap();
    owned.set_metadata(Some("[1]")).await.unwrap();
    owned.set_message_metadata("h2", Some("[2]")).await.unwrap();
    owned.fork("regenerated", Some("h2")).await.unwrap().push(assistant("Blue.")).await.unwrap();
}
