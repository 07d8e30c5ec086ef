//! The store in a SQLite file, and the files that it refuses.

use std::{collections::BTreeMap, ffi::OsString, fs, path::Path};

use futures_util::future::try_join_all;
use history_source::sqlite::{SqliteOptions, SqliteSource};
use history_source::store::{Batch, Entry, SqliteStore, State, Store, StoreError, StoreSource};
use history_source::{Loader, Order, PageSource};
use rusqlite::Connection;
use tempfile::{TempDir, tempdir};

use crate::{conforms, say, searches_alike};

async fn open(folder: &TempDir) -> Result<SqliteStore, StoreError> {
    SqliteStore::open(folder.path().join("store.db")).await
}

fn sql(folder: &TempDir, sql: &str) -> Connection {
    let connection = Connection::open(folder.path().join("store.db")).unwrap();
    connection.execute_batch(sql).unwrap();
    connection
}

/// All but `-shm`, SQLite's shared memory, which any reader writes to.
fn files(folder: &Path) -> BTreeMap<OsString, Vec<u8>> {
    let all = fs::read_dir(folder).unwrap().map(Result::unwrap);
    let all = all.filter(|file| file.file_name() != "store.db-shm");
    all.map(|file| (file.file_name(), fs::read(file.path()).unwrap())).collect()
}

async fn refusal(folder: &TempDir) -> StoreError {
    let before = files(folder.path());
    let error = open(folder).await.unwrap_err();
    assert!(files(folder.path()) == before, "it changed a file, and said: {error}");
    error
}

/// The files as a crash would leave them, with `statements` run or begun.
fn crashed(folder: &TempDir, statements: &str) -> TempDir {
    let (_open, copy) = (sql(folder, statements), tempdir().unwrap());
    for (name, bytes) in files(folder.path()) {
        fs::write(copy.path().join(name), bytes).unwrap();
    }
    copy
}

#[tokio::test]
async fn it_conforms() {
    let folder = tempdir().unwrap();
    conforms(open(&folder).await.unwrap()).await;
}

#[tokio::test]
async fn it_searches_as_the_others_do() {
    let folder = tempdir().unwrap();
    searches_alike(open(&folder).await.unwrap()).await;
}

#[tokio::test]
async fn many_can_create_it_at_once() {
    let folder = tempdir().unwrap();
    let first = async |_| open(&folder).await?.append("c", say("hi")).await;
    try_join_all((0..8).map(first)).await.unwrap();
    assert_eq!(open(&folder).await.unwrap().list("", 1).await.unwrap()[0].messages, 8);
}

#[tokio::test]
async fn another_programs_file_is_refused_untouched() {
    for bytes in ["x", "[]", &"not a database\n".repeat(100)] {
        let folder = tempdir().unwrap();
        fs::write(folder.path().join("store.db"), bytes).unwrap();
        assert!(matches!(refusal(&folder).await, StoreError::Foreign));
    }
    let databases = [
        "CREATE TABLE history_messages (a)",
        "PRAGMA application_id = 7",
        "PRAGMA user_version = 1",
        "PRAGMA journal_mode = WAL; CREATE TABLE t (a)",
        // Half written, with a journal that SQLite would play back on opening.
        "CREATE TABLE t (a); PRAGMA cache_size = 1; BEGIN; INSERT INTO t VALUES (zeroblob(1e6))",
    ];
    for statements in databases {
        let folder = tempdir().unwrap();
        assert!(matches!(refusal(&crashed(&folder, statements)).await, StoreError::Foreign));
        assert!(matches!(refusal(&folder).await, StoreError::Foreign));
    }
}

#[tokio::test]
async fn a_newer_version_is_refused_untouched() {
    let folder = tempdir().unwrap();
    open(&folder).await.unwrap().append("c", say("hi")).await.unwrap();
    let logged = crashed(&folder, "PRAGMA user_version = 3");
    assert!(matches!(refusal(&logged).await, StoreError::Newer(3)));
    assert!(matches!(refusal(&folder).await, StoreError::Newer(3)));
    let source = SqliteSource::open(folder.path().join("store.db"), SqliteOptions::new()).await;
    assert!(source.unwrap_err().to_string().contains("version 3"));
}

#[tokio::test]
async fn open_existing_creates_nothing() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("store.db");
    SqliteStore::open_existing(&path).await.unwrap_err();
    assert!(files(folder.path()).is_empty());
    fs::write(&path, "").unwrap();
    assert!(matches!(SqliteStore::open_existing(&path).await, Err(StoreError::Foreign)));
    open(&folder).await.unwrap();
    SqliteStore::open_existing(&path).await.unwrap();
}

#[tokio::test]
async fn a_backup_opens_and_returns_to_wal_mode() {
    let (folder, backup) = (tempdir().unwrap(), tempdir().unwrap());
    let store = open(&folder).await.unwrap();
    store.append("c", say("kept")).await.unwrap();
    let copy = backup.path().join("store.db");
    sql(&folder, "").execute("VACUUM INTO ?1", [copy.to_str().unwrap()]).unwrap();

    // A journal alone does not make it another program's.
    let backup = crashed(&backup, "BEGIN; UPDATE history_conversations SET revision = 9");
    assert_eq!(open(&backup).await.unwrap().search("c", "kept", 9).await.unwrap().len(), 1);
    let mode = sql(&backup, "").query_row("PRAGMA journal_mode", [], |row| row.get(0));
    assert_eq!(mode, Ok("wal".to_owned()));
}

#[tokio::test]
async fn its_file_is_recognized_as_a_source() {
    let folder = tempdir().unwrap();
    let store = open(&folder).await.unwrap();
    store
        .append("c", Batch::new([Entry::new("{}"), Entry::new("{ }").with_id("b")]))
        .await
        .unwrap();

    let source = SqliteSource::open(folder.path().join("store.db"), SqliteOptions::new()).await;
    let records = Loader::new(source.unwrap()).load().await.unwrap().records;
    let read = Vec::from_iter(records.iter().map(|it| (it.id.as_deref().unwrap(), &*it.json)));
    assert_eq!(read, [("h1", "{}"), ("b", "{ }")]);
}

#[tokio::test]
async fn a_cursor_does_not_lead_into_a_new_conversation_of_the_same_name() {
    let folder = tempdir().unwrap();
    let store = open(&folder).await.unwrap();
    let three = || Batch::new(vec![Entry::new("{}"); 3]);
    store.append("c", three()).await.unwrap();
    let source = StoreSource::new(store.clone(), "c").with_page_size(1);
    let mut reader = Loader::new(source.clone()).reader(Order::OldestFirst);
    reader.next().await.unwrap().unwrap();
    store.delete("c").await.unwrap();
    store.append("c", three()).await.unwrap();
    reader.next().await.unwrap_err();
    source.page(Order::OldestFirst, None).await.unwrap();
}

#[tokio::test]
async fn a_cursor_does_not_outlast_an_undo_or_a_redaction() {
    let folder = tempdir().unwrap();
    let store = open(&folder).await.unwrap();
    store.append("c", Batch::new(vec![Entry::new("{}"); 4])).await.unwrap();
    for undo in [true, false] {
        let source = StoreSource::new(store.clone(), "c").with_page_size(1);
        let mut reader = Loader::new(source).reader(Order::OldestFirst);
        reader.next().await.unwrap().unwrap();
        let seen = store.state("c").await.unwrap().unwrap();
        let made = if undo {
            store.undo("c", &seen, 3, "").await
        } else {
            store.redact("c", &seen, 1, Entry::new("{}"), "").await
        };
        assert!(made.unwrap());
        reader.next().await.unwrap_err();
    }
}

#[cfg(unix)]
#[tokio::test]
async fn only_its_owner_can_read_a_new_file_and_an_old_one_keeps_its_mode() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let folder = tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    symlink(path("linked.db"), path("link")).unwrap();
    fs::write(path("shared.db"), "").unwrap();
    fs::set_permissions(path("shared.db"), PermissionsExt::from_mode(0o664)).unwrap();
    let cases = [
        ("new.db", "new.db", 0o600),
        ("link", "linked.db", 0o600),
        ("shared.db", "shared.db", 0o664),
    ];
    for (opened, file, wanted) in cases {
        let store = SqliteStore::open(path(opened)).await.unwrap();
        store.append("c", say("hi")).await.unwrap();
        store.delete("c").await.unwrap();
        for name in ["", "-wal", "-shm"].map(|suffix| format!("{file}{suffix}")) {
            let mode = path(&name).metadata().unwrap().permissions().mode() & 0o777;
            assert_eq!(mode, wanted, "{name}");
        }
    }
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn opening_it_again_drops_no_lock() {
    let folder = tempdir().unwrap();
    let _stores = try_join_all((0..8).map(|_| open(&folder))).await.unwrap();
    let _last = open(&folder).await.unwrap();
    let file = folder.path().join("store.db").metadata().unwrap();
    let inode = format!(":{} ", std::os::unix::fs::MetadataExt::ino(&file));
    assert!(fs::read_to_string("/proc/locks").unwrap().contains(&inode));
}

#[tokio::test]
async fn a_message_has_the_time_it_was_stored_which_a_fork_keeps() {
    let folder = tempdir().unwrap();
    let store = open(&folder).await.unwrap();
    store.append("c", say("old")).await.unwrap();
    let db = sql(&folder, "UPDATE history_messages SET stored_at = '2001-01-01T00:00:00.000Z'");
    store.append("c", say("new")).await.unwrap();
    store.fork("c", "fork", &State::new(0, 2)).await.unwrap();
    let recent =
        "SELECT count(*) FROM history_messages WHERE stored_at > datetime('now', '-1 day')";
    assert_eq!(db.query_row(recent, [], |row| row.get(0)), Ok(2));
}
