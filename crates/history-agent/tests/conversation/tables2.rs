//! A store whose tables have version 2. The fixture is never made again: later builds must read it.

use std::{fs, path::Path};

use history_agent::{Compactor, Conversation, Recall, store::SqliteStore, time};

use crate::common::*;

const SAID: [(&str, &str); 2] = [
    ("We are moving to Harbour Road.", "2026-02-10T21:30:00.25-05:00"),
    ("Отправьте по новому адресу.", "2026-02-12T08:00:00+03:00"),
];

async fn open_file(path: &Path) -> Conversation {
    let store = SqliteStore::open(path).await.unwrap();
    Conversation::open(store, "c1", Compactor::auto()).await.unwrap()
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
#[ignore = "no check: it shows how the fixture was made, and writes its like to target/tmp"]
async fn make_the_fixture() {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("tables-v2.db");
    let _ = fs::remove_file(&path);
    let chat = open_file(&path).await;
    for (text, written) in SAID {
        chat.push_with_time(user(text), time::parse(written).unwrap()).await.unwrap();
    }
}
