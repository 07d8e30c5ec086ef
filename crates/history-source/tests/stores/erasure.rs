//! What is left in SQLite's files of text that was deleted or redacted.

use std::{fs, path::Path, path::PathBuf, time::SystemTime};

use futures_util::future::try_join_all;
use history_source::store::{
    Batch, Entry, Label, Redaction, SqliteStore, State, Store, StoreError, Vector,
};
use rusqlite::Connection;
use tempfile::{TempDir, tempdir};

use crate::say;

/// No other word starts as this does, so the index cannot shorten it by a shared prefix.
pub const SECRET: &str = "Zq7XylophoneKey";

/// The files that hold the secret or its word in the index.
///
/// They are read by another process, since closing one here would drop this process's locks on it.
pub fn traces(folder: &Path) -> Vec<String> {
    let mut grep = std::process::Command::new("grep");
    let found = grep.args(["-rlaiF", SECRET]).arg(folder).env("LC_ALL", "C").output().unwrap();
    assert!(matches!(found.status.code(), Some(0 | 1)), "{found:?}");
    String::from_utf8(found.stdout).unwrap().lines().map(String::from).collect()
}

struct Scene {
    store: SqliteStore,
    folder: TempDir,
    /// Where the secret is in the conversation "c".
    position: u64,
}

impl Scene {
    /// Each of the `around` appends before and after the secret makes a segment of the index. The
    /// secret has `padding` words on either side, the checkpoints once quoted it, and so does its vector.
    async fn new(around: u64, padding: usize) -> Self {
        let folder = tempdir().unwrap();
        let store = SqliteStore::open(folder.path().join("store.db")).await.unwrap();
        let pad = String::from_iter((0..padding).map(|word| format!("pad{word} ")));
        let secret = format!("{pad}{SECRET} {pad}");
        for number in 0..=2 * around {
            let text = if number == around { secret.clone() } else { format!("plain {number}") };
            store.append("c", say(&text)).await.unwrap();
            store.append("other", say(&"plain ".repeat(1 + number as usize * 7))).await.unwrap();
        }
        let scene = Self { store, folder, position: around + 1 };
        for checkpoint in [&secret, SECRET, "plain", &secret] {
            assert!(scene.store.save("c", &scene.state().await, checkpoint).await.unwrap());
        }
        let vector = Vector::new(scene.position, "model", secret.into_bytes());
        assert!(scene.store.save_vectors("c", &scene.state().await, vec![vector]).await.unwrap());
        assert!(!scene.traces().is_empty());
        scene
    }

    fn path(&self) -> PathBuf {
        self.folder.path().join("store.db")
    }

    fn sql(&self, statements: &str) -> Connection {
        let connection = Connection::open(self.path()).unwrap();
        connection.execute_batch(statements).unwrap();
        connection
    }

    fn traces(&self) -> Vec<String> {
        traces(self.folder.path())
    }

    async fn state(&self) -> State {
        self.store.state("c").await.unwrap().unwrap()
    }

    async fn redact(&self, seen: &State) -> Result<bool, StoreError> {
        let blank = Entry::new("{}").with_text("blank pad0");
        self.store.redact("c", seen, self.position, blank, "clean").await
    }

    async fn found(&self, name: &str, text: &str) -> u64 {
        self.store.search(name, text, usize::MAX).await.unwrap().len() as u64
    }

    /// The secret is gone, and nothing else is.
    async fn assert_wiped(&self, case: &str) {
        assert_eq!(self.traces(), [""; 0], "{case}");
        assert_eq!(self.found("other", "plain").await, 2 * self.position - 1, "{case}");
        let sql = "SELECT integrity_check, user_version, v
                   FROM pragma_integrity_check, pragma_user_version, history_search_config
                   WHERE k = 'version'";
        let format = self.sql("").query_row(sql, [], |row| row.try_into());
        assert_eq!(format, Ok(("ok".to_owned(), 2, 4)), "{case}");
    }
}

/// What the first release ran to delete a conversation, which wiped nothing.
const OLD_DELETE: &str = "
    INSERT INTO history_search (history_search, rowid, words)
    SELECT 'delete', serial, words || ' _' || hex(conversation) FROM history_messages
    WHERE conversation = 'c' ORDER BY position;
    DELETE FROM history_messages WHERE conversation = 'c';
    DELETE FROM history_conversations WHERE name = 'c';";

#[tokio::test]
async fn no_file_keeps_what_an_owner_or_a_fork_had() {
    for way in ["owner", "idle", "redact"] {
        let scene = Scene::new(3, 300).await;
        let (store, seen, position) = (&scene.store, scene.state().await, scene.position);
        let json = Some(format!("{SECRET:?}"));
        let mut labels = vec![Label::MessageMetadata { position, json: json.clone() }];
        if way != "redact" {
            labels.extend([
                Label::Owner(SECRET.into()),
                Label::Title(json.clone()),
                Label::Metadata(json),
            ]);
        }
        for label in labels {
            assert!(store.label("c", &seen, label).await.unwrap());
        }
        store.fork("c", "fork", &seen).await.unwrap();
        let since = SystemTime::now();
        store.append("other", say("in use")).await.unwrap();
        match way {
            "owner" => assert_eq!(store.delete_owned(SECRET).await.unwrap(), 2),
            "idle" => assert_eq!(store.delete_idle(since).await.unwrap(), 2),
            _ => {
                let mut all = Vec::new();
                for conversation in ["c", "fork"].map(String::from) {
                    let seen = store.state(&conversation).await.unwrap().unwrap();
                    let (entry, checkpoint) = (Entry::new("{}"), String::new());
                    all.push(Redaction { conversation, seen, position, entry, checkpoint });
                }
                assert_eq!(store.redact_all(all).await.unwrap(), [true, true]);
            }
        }
        scene.assert_wiped(way).await;
    }
}

#[tokio::test]
async fn no_file_keeps_the_text_in_any_layout() {
    for (around, padding) in [(0, 0), (0, 20_000), (3, 300), (40, 0), (70, 3_000)] {
        for way in ["redact", "delete", "undo, redact", "undo, delete", "old delete, delete"] {
            let scene = Scene::new(around, padding).await;
            let (store, seen) = (&scene.store, scene.state().await);
            // Another connection has the secret in its cache, and writes afterwards.
            let second = SqliteStore::open(scene.path()).await.unwrap();
            assert_eq!(second.search("c", SECRET, 9).await.unwrap().len(), 1);
            if way.starts_with("undo") {
                assert!(store.undo("c", &seen, around, "clean").await.unwrap());
            }
            match way {
                "redact" => assert!(scene.redact(&seen).await.unwrap()),
                "delete" => assert!(store.delete("c").await.unwrap()),
                "undo, redact" => {
                    store.append("c", say("harmless")).await.unwrap();
                    assert!(scene.redact(&scene.state().await).await.unwrap());
                }
                "undo, delete" => assert!(!store.delete("absent").await.unwrap()),
                _ => {
                    scene.sql(&format!("{OLD_DELETE} VACUUM; PRAGMA wal_checkpoint(TRUNCATE)"));
                    assert!(!scene.traces().is_empty(), "the index no longer keeps old words");
                    assert!(!store.delete("c").await.unwrap());
                }
            }
            let case = format!("{way}: {around} around, {padding} of padding");
            scene.assert_wiped(&case).await;
            second.append("c", say(&"more ".repeat(5_000))).await.unwrap();
            scene.assert_wiped(&case).await;
        }
    }
}

#[tokio::test]
async fn a_backup_that_has_left_wal_mode_is_wiped_too() {
    let mut scene = Scene::new(3, 3_000).await;
    let backup = tempdir().unwrap();
    let copy = backup.path().join("store.db");
    scene.sql("").execute("VACUUM INTO ?1", [copy.to_str().unwrap()]).unwrap();
    (scene.store, scene.folder) = (SqliteStore::open_existing(copy).await.unwrap(), backup);
    assert!(scene.redact(&scene.state().await).await.unwrap());
    scene.assert_wiped("a backup").await;
}

/// A wipe is the only thing here that changes the schema's version.
#[tokio::test]
async fn an_undo_and_a_refused_redaction_do_not_pay_for_a_wipe() {
    let scene = Scene::new(3, 0).await;
    let version =
        || scene.sql("").query_row("PRAGMA schema_version", [], |row| row.get::<_, i64>(0));
    let (seen, before) = (scene.state().await, version().unwrap());
    assert!(scene.store.undo("c", &seen, 5, "").await.unwrap());
    assert!(!scene.redact(&seen).await.unwrap());
    assert_eq!(version(), Ok(before));
    assert!(scene.redact(&scene.state().await).await.unwrap());
    assert_ne!(version(), Ok(before));
}

const READING: &str = "BEGIN; SELECT count(*) FROM history_messages";

#[tokio::test]
async fn a_redaction_beside_a_long_reader_stands_and_its_repeat_wipes() {
    let scene = Scene::new(3, 300).await;
    let (seen, reader) = (scene.state().await, scene.sql(READING));
    assert!(matches!(scene.redact(&seen).await, Err(StoreError::Unwiped(_))));
    assert!(!scene.traces().is_empty());
    // The index is right although it was not made anew.
    for (text, hits) in [(SECRET, 0), ("pad1", 0), ("pad0", 1), ("blank", 1)] {
        assert_eq!(scene.found("c", text).await, hits, "{text}");
    }
    reader.execute_batch("COMMIT").unwrap();
    assert!(!scene.redact(&seen).await.unwrap());
    scene.assert_wiped("a repeat").await;
}

#[tokio::test]
async fn a_delete_beside_a_long_reader_stands_and_does_not_swell_the_log() {
    let scene = Scene::new(3, 0).await;
    scene.store.append("large", say(&"x".repeat(2_000_000))).await.unwrap();
    let reader = scene.sql(&format!("PRAGMA wal_checkpoint(TRUNCATE); {READING}"));
    assert!(matches!(scene.store.delete("c").await, Err(StoreError::Unwiped(_))));
    assert_eq!(scene.store.state("c").await.unwrap(), None);
    assert!(fs::metadata(scene.folder.path().join("store.db-wal")).unwrap().len() < 500_000);
    reader.execute_batch("COMMIT").unwrap();
    assert!(!scene.store.delete("c").await.unwrap());
    scene.assert_wiped("a repeat").await;
}

#[tokio::test]
async fn wipes_finish_among_other_wipes_writers_and_readers() {
    let scene = Scene::new(3, 300).await;
    let work = async |worker: u32| {
        let (store, name) = (SqliteStore::open(scene.path()).await?, worker.to_string());
        for _ in 0..10 {
            store.append(&name, say(SECRET)).await?;
            assert_eq!(store.search("other", "plain", 9).await?.len(), 7);
            assert!(store.delete(&name).await?);
        }
        store.delete("c").await
    };
    try_join_all((0..4).map(work)).await.unwrap();
    scene.assert_wiped("a crowd").await;
}

#[tokio::test]
async fn a_dropped_call_still_wipes_what_it_removed() {
    let scene = Scene::new(3, 300).await;
    let writer = scene.sql("BEGIN IMMEDIATE");
    let delete = tokio::task::unconstrained(scene.store.delete("c"));
    assert!(futures_util::FutureExt::now_or_never(delete).is_none());
    writer.execute_batch("COMMIT").unwrap();
    assert_eq!(scene.store.append("c", Batch::new([Entry::new("{}")])).await.unwrap().ids, ["h1"]);
    scene.assert_wiped("a dropped call").await;
}
