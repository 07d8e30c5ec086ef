//! A SQLite store that runs out of room. Each test limits a process of its own.

use std::{env, fs, path::Path, path::PathBuf, process::Command};

use history_source::store::{SqliteStore, Store, StoreError};

use crate::erasure::{SECRET, traces};
use crate::{again, say, shown};

const FOLDER: &str = "HISTORY_TEST_FOLDER";

/// Runs `test` again, in a shell that `shell` starts and `limit` prepares.
fn limited(test: &str, shell: &[&str], limit: &str) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(shell[0]);
    command.args(&shell[1..]).args(["-c", &format!(r#"{limit} && exec "$@""#), "sh"]);
    let output = command.args(again(test)).env(FOLDER, folder.path()).output().unwrap();
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(said.contains("1 passed"), "{said}");
}

/// Appends until it fails. Gives how many were acknowledged, having read them all back.
async fn fill(store: &SqliteStore) -> (u64, StoreError) {
    let text = "word ".repeat(2_000);
    for stored in 0..10_000 {
        if let Err(error) = store.append("c", say(&text)).await {
            assert!(stored > 0, "{error}");
            assert_readable(store, stored).await;
            return (stored, error);
        }
    }
    panic!("there is no limit")
}

async fn assert_readable(store: &SqliteStore, stored: u64) {
    assert_eq!(store.state("c").await.unwrap().unwrap().messages, stored);
    assert_eq!(store.read("c", 1..=u64::MAX).await.unwrap().len() as u64, stored);
    assert_eq!(store.search("c", "word", usize::MAX).await.unwrap().len() as u64, stored);
}

fn take_all_room(folder: &Path, name: &str) {
    let error = fs::write(folder.join(name), vec![1; 4 << 20]).unwrap_err();
    assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
}

/// Runs `test` again, with its folder on a file system of 2 MB.
fn on_a_small_disk(test: &str) {
    let mount = format!(r#"mount -t tmpfs -o size=2m tmpfs "${FOLDER}""#);
    let (shell, probe) = (["unshare", "-rm", "sh"], tempfile::tempdir().unwrap());
    let mut can = Command::new(shell[0]);
    can.args(&shell[1..]).args(["-c", &mount]).env(FOLDER, probe.path());
    if !can.output().is_ok_and(|output| output.status.success()) {
        // Not through `eprintln!`, which the harness would swallow.
        let skipped = b"SKIPPED: a full disk needs `unshare -rm`, which is not allowed here\n";
        return std::io::Write::write_all(&mut std::io::stderr(), skipped).unwrap();
    }
    limited(test, &shell, &mount);
}

#[tokio::test]
async fn a_delete_without_room_to_wipe_still_frees_its_pages() {
    let Some(folder) = env::var_os(FOLDER).map(PathBuf::from) else {
        return on_a_small_disk("full::a_delete_without_room_to_wipe_still_frees_its_pages");
    };
    let (path, text) = (folder.join("store.db"), |words| say(&"word ".repeat(words)));
    let store = SqliteStore::open(&path).await.unwrap();
    store.append("kept", text(100_000)).await.unwrap();
    store.append("c", say(&format!("{SECRET} ").repeat(8_000))).await.unwrap();
    drop(store);
    let store = SqliteStore::open(&path).await.unwrap();
    fs::write(folder.join("ballast"), vec![1; 1_100_000]).unwrap();

    let size = path.metadata().unwrap().len();
    let error = store.delete("c").await.unwrap_err();
    assert!(matches!(error, StoreError::Unwiped(_)) && shown(&error).contains("full"), "{error:?}");
    assert_eq!(store.state("c").await.unwrap(), None);
    // The failed wipe has given its room back, and the new message takes the freed pages.
    assert_eq!(folder.join("store.db-wal").metadata().unwrap().len(), 0);
    store.append("new", text(20_000)).await.unwrap();
    drop(store);
    assert_eq!(path.metadata().unwrap().len(), size);
    assert!(!traces(&folder).is_empty());

    fs::remove_file(folder.join("ballast")).unwrap();
    let store = SqliteStore::open(&path).await.unwrap();
    assert!(!store.delete("c").await.unwrap());
    assert_eq!(traces(&folder), [""; 0]);
}

#[tokio::test]
async fn a_full_disk_is_a_clear_error_and_leaves_the_store_readable() {
    let Some(folder) = env::var_os(FOLDER).map(PathBuf::from) else {
        return on_a_small_disk("full::a_full_disk_is_a_clear_error_and_leaves_the_store_readable");
    };
    let path = folder.join("store.db");
    fs::write(folder.join("ballast"), vec![1; 1 << 20]).unwrap();
    let store = SqliteStore::open(&path).await.unwrap();
    let (stored, error) = fill(&store).await;
    assert!(matches!(error, StoreError::Full), "{error}");

    // A restart with no room at all: first with a log left behind, then after a clean close.
    drop(store);
    for filler in ["one", "two"] {
        take_all_room(&folder, filler);
        let store = SqliteStore::open(&path).await.unwrap();
        assert_readable(&store, stored).await;
        let refused = store.append("c", say(&"word ".repeat(100_000))).await;
        assert!(matches!(refused, Err(StoreError::Full)), "{refused:?}");
        let refused = SqliteStore::open(folder.join("new.db")).await;
        assert!(matches!(refused, Err(StoreError::Full)), "{refused:?}");

        fs::remove_file(folder.join(filler)).unwrap();
        fs::write(folder.join("ballast"), "").unwrap();
        store.append("other", say("there is room again")).await.unwrap();
    }
}

/// A limit on the size of files needs no privilege anywhere.
#[tokio::test]
async fn a_size_limit_is_a_clear_error_and_leaves_the_store_readable() {
    let Some(folder) = env::var_os(FOLDER).map(PathBuf::from) else {
        let test = "full::a_size_limit_is_a_clear_error_and_leaves_the_store_readable";
        return limited(test, &["sh"], "trap '' XFSZ && ulimit -f 1024");
    };
    let path = folder.join("store.db");
    let (stored, error) = fill(&SqliteStore::open(&path).await.unwrap()).await;
    assert!(error.to_string().contains("size limit"), "{error}");
    assert_readable(&SqliteStore::open(&path).await.unwrap(), stored).await;
}
