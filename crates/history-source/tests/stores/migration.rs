//! Stores of version 1 are migrated as they are opened.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, UNIX_EPOCH};
use std::{env, fs, path::Path};

use futures_util::future::try_join_all;
use history_source::store::{Label, PostgresStore, SqliteStore, State, Store, StoreError, Words};
use rusqlite::Connection;
use tokio_postgres::Client;

use crate::{again, conforms, postgres, say};

/// Tells a process which store to open.
const PLACE: &str = "HISTORY_TEST_MIGRATE";
const FIRST_STORED: &str = "2001-01-01T00:00:00.250Z";
const MESSAGES: u64 = 6_000;

/// Each message's text, and the words that version 1 indexed it by. The stem of `agreed` is `agre`,
/// whose own stem is `agr`, so a store that was migrated twice does not find it.
const TEXT: &str = "Agreed: moving to cities/A-17, по адресу";
const OLD_WORDS: &str = "17 a a_17 agreed citie citie_a moving to адресу по";

async fn open(place: &str) -> Result<Box<dyn Store>, StoreError> {
    Ok(match place.starts_with("postgres://") {
        true => Box::new(PostgresStore::connect_existing(place).await?),
        false => Box::new(SqliteStore::open_existing(place).await?),
    })
}

/// A process that opens the store and ends.
fn start_opening(test: &str, place: &str) -> Child {
    let line = again(test);
    Command::new(&line[0]).args(&line[1..]).env(PLACE, place).stdout(Stdio::null()).spawn().unwrap()
}

async fn open_if_asked() {
    if let Ok(place) = env::var(PLACE) {
        open(&place).await.unwrap();
        std::process::exit(0);
    }
}

/// Opens the store from two other processes and four tasks at once, and checks all that it held.
async fn assert_migrates_once(test: &str, place: &str) {
    let others = [start_opening(test, place), start_opening(test, place)];
    let store = try_join_all((0..4).map(|_| open(place))).await.unwrap().remove(0);
    for mut other in others {
        assert!(other.wait().unwrap().success());
    }
    let state = store.state("c").await.unwrap().unwrap();
    assert_eq!((state.messages, state.checkpoint.as_deref()), (MESSAGES, Some("saved")));
    let found = store.find("c", &Words::of(TEXT), usize::MAX).await.unwrap();
    assert!(found.into_iter().eq((1..=MESSAGES).rev()), "the index lacks a message");
    assert!(store.find("c", &Words::indexed("moving"), 1).await.unwrap().is_empty());
    assert_eq!(store.find("c", &Words::of("moved city адрес n77"), 9).await.unwrap(), [77]);

    let info = store.info("c").await.unwrap().unwrap();
    assert_eq!(info.created, UNIX_EPOCH + Duration::from_millis(978_307_200_250));
    assert!(info.updated.elapsed().unwrap() < Duration::from_secs(600), "{info:?}");
    let empty = store.info("empty").await.unwrap().unwrap();
    assert!(empty.created >= info.updated && empty.family != info.family, "{empty:?}");

    store.append("c", say("new")).await.unwrap();
    store.fork("c", "fork", &State::new(0, u64::MAX)).await.unwrap();
    let end = store.read("fork", MESSAGES..=u64::MAX).await.unwrap();
    assert_eq!(Vec::from_iter(end.iter().map(|it| it.time.is_some())), [false, true]);
    store.label("fork", &State::default(), Label::Owner("ann".into())).await.unwrap();
    let shared = store.relatives("c").await.unwrap().into_iter().map(|it| it.shared);
    assert_eq!(Vec::from_iter(shared), [MESSAGES + 1; 2]);
    let found = store.find_owned("ann", &Words::of("n77"), 9).await.unwrap();
    assert_eq!(found, [("fork".to_owned(), 77)]);
}

fn sqlite_version_1(path: &Path, messages: u64) -> Connection {
    let db = Connection::open(path).unwrap();
    db.execute_batch(include_str!("../../src/store/sqlite/version1.sql")).unwrap();
    db.execute_batch(&format!(
        "INSERT INTO history_conversations (name, checkpoint) VALUES ('c', 'saved'), ('empty', NULL);
         WITH RECURSIVE numbers (n) AS (SELECT 1 UNION SELECT n + 1 FROM numbers LIMIT {messages})
         INSERT INTO history_messages (conversation, position, id, json, words)
         SELECT 'c', n, 'h' || n, json_object('pad', hex(zeroblob(1000))), '{OLD_WORDS} n' || n
         FROM numbers;
         UPDATE history_messages SET stored_at = '{FIRST_STORED}' WHERE position = 1;
         INSERT INTO history_search (rowid, words)
         SELECT serial, words || ' _' || hex(conversation) FROM history_messages;
         PRAGMA application_id = 0x48697374; PRAGMA user_version = 1; PRAGMA journal_mode = WAL"
    ))
    .unwrap();
    db
}

#[tokio::test]
async fn sqlite_survives_a_kill_and_a_race() {
    const TEST: &str = "migration::sqlite_survives_a_kill_and_a_race";
    open_if_asked().await;
    let folder = tempfile::tempdir().unwrap();
    let (path, log) = (folder.path().join("store.db"), folder.path().join("store.db-wal"));
    let db = sqlite_version_1(&path, MESSAGES);

    // The log grows once the uncommitted changes no longer fit in SQLite's cache.
    let mut victim = start_opening(TEST, path.to_str().unwrap());
    while fs::metadata(&log).map_or(0, |log| log.len()) < 100_000 {
        assert_eq!(victim.try_wait().unwrap(), None, "it ended before it could be killed");
        std::thread::sleep(Duration::from_micros(100));
    }
    victim.kill().unwrap();
    victim.wait().unwrap();
    assert_eq!(db.query_row("PRAGMA user_version", [], |row| row.get(0)), Ok(1));

    assert_migrates_once(TEST, path.to_str().unwrap()).await;
    assert_eq!(db.query_row("PRAGMA integrity_check", [], |row| row.get(0)), Ok("ok".to_owned()));
}

#[tokio::test]
async fn a_migrated_sqlite_store_conforms() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    drop(sqlite_version_1(&path, 3));
    let store = SqliteStore::open(&path).await.unwrap();
    store.delete_all(&["c".into(), "empty".into()]).await.unwrap();
    conforms(store).await;
}

async fn postgres_version_1(name: &str) -> (String, Client) {
    let (url, client) = postgres::database(name).await;
    client.batch_execute(include_str!("../../src/store/postgres/version1.sql")).await.unwrap();
    // The statistics go on saying that the table is empty.
    let fill = format!(
        "ALTER TABLE history_messages SET (autovacuum_enabled = off); ANALYZE;
         INSERT INTO history_conversations (name, checkpoint) VALUES ('c', 'saved'), ('empty', NULL);
         INSERT INTO history_messages
         SELECT 'c', n, 'h' || n, '{{}}', string_to_array('{OLD_WORDS} n' || n, ' '),
                CASE n WHEN 1 THEN '{FIRST_STORED}' ELSE now() END
         FROM generate_series(1, {MESSAGES}) n"
    );
    client.batch_execute(&fill).await.unwrap();
    (url, client)
}

#[tokio::test]
#[ignore = "needs Postgres: cargo xtask interop postgres"]
async fn postgres_survives_a_kill_and_a_race() {
    const TEST: &str = "migration::postgres_survives_a_kill_and_a_race";
    open_if_asked().await;
    let (url, client) = postgres_version_1("killed").await;
    let hold_halfway = "
        CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END $$;
        CREATE TRIGGER hold AFTER UPDATE ON history_messages FOR EACH ROW
        WHEN (NEW.position = 3000) EXECUTE FUNCTION hold();
        SELECT pg_advisory_lock(1)";
    client.batch_execute(hold_halfway).await.unwrap();

    let mut victim = start_opening(TEST, &url);
    postgres::until(&client, 1, "wait_event = 'advisory'").await;
    victim.kill().unwrap();
    victim.wait().unwrap();
    client.batch_execute("SELECT pg_advisory_unlock_all()").await.unwrap();
    postgres::until(&client, 0, "true").await;
    assert_eq!(
        postgres::number(&client, "SELECT sum(history_version) FROM history_store").await,
        1
    );

    assert_migrates_once(TEST, &url).await;
}

#[tokio::test]
#[ignore = "needs Postgres: cargo xtask interop postgres"]
async fn postgres_needs_a_writer_and_scans_the_table_only_a_few_times() {
    let (url, client) = postgres_version_1("linear").await;
    let reader = open(&format!("{url}?options=-cdefault_transaction_read_only%3Don")).await;
    assert!(reader.err().unwrap().to_string().contains("cannot migrate the tables from version 1"));

    drop(open(&url).await.unwrap());
    // A connection reports its counts as it ends.
    postgres::until(&client, 0, "true").await;
    let scanned = "SELECT seq_tup_read FROM pg_stat_user_tables WHERE relname = 'history_messages'";
    let scanned = postgres::number(&client, scanned).await as u64;
    assert!((MESSAGES..=4 * MESSAGES).contains(&scanned), "{scanned} rows were read");
}
