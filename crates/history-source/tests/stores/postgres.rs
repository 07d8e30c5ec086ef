//! The store in a real Postgres. Each test has a database of its own.

use std::{env, time::Duration};

use futures_util::future::try_join_all;
use history_source::store::{Batch, Entry, PostgresStore, State, Store, StoreError};
use tokio_postgres::{Client, NoTls};

use crate::{conforms, say, searches_alike};

pub fn server() -> String {
    env::var("HISTORY_POSTGRES").expect("run this through `cargo xtask interop postgres`")
}

pub async fn client(url: &str) -> Client {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await.unwrap();
    tokio::spawn(connection);
    client
}

/// A new database's URL, and a plain client of it.
pub async fn database(name: &str) -> (String, Client) {
    let server = server();
    client(&server).await.batch_execute(&format!("CREATE DATABASE {name}")).await.unwrap();
    let url = format!("{}/{name}", server.rsplit_once('/').unwrap().0);
    let client = client(&url).await;
    (url, client)
}

pub async fn store(name: &str) -> (PostgresStore, Client) {
    let (url, client) = database(name).await;
    (PostgresStore::connect(&url).await.unwrap(), client)
}

pub async fn number(client: &Client, sql: &str) -> i64 {
    client.query_one(sql, &[]).await.unwrap().get(0)
}

const OURS: &str =
    "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'history'";

/// Waits until this many of the store's connections meet `condition`.
pub async fn until(client: &Client, count: i64, condition: &str) {
    for _ in 0..6_000 {
        if number(client, &format!("SELECT count(*) {OURS} AND {condition}")).await == count {
            return;
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    panic!("there were never {count} connections with {condition}");
}

/// Has `action` happen when a message that says `word` is inserted, or with `late`, committed.
async fn on_insert(client: &Client, word: &str, late: bool, action: &str) {
    let when = if late { "INITIALLY DEFERRED" } else { "" };
    let sql = format!(
        "CREATE FUNCTION {word}() RETURNS trigger LANGUAGE plpgsql
         AS $$ BEGIN {action}; RETURN NULL; END $$;
         CREATE CONSTRAINT TRIGGER {word} AFTER INSERT ON history_messages {when} FOR EACH ROW
         WHEN (NEW.json LIKE '%{word}%') EXECUTE FUNCTION {word}()"
    );
    client.batch_execute(&sql).await.unwrap();
}

/// Starts an append, and holds it once its row is in, until `SELECT pg_advisory_unlock_all()`.
pub async fn held(store: &PostgresStore, client: &Client, late: bool) -> Append {
    on_insert(client, "held", late, "PERFORM pg_advisory_xact_lock(1)").await;
    client.batch_execute("SELECT pg_advisory_lock(1)").await.unwrap();
    let append = start(store, "held");
    until(client, 1, "wait_event = 'advisory'").await;
    append
}

pub type Append = tokio::task::JoinHandle<Result<Vec<String>, StoreError>>;

fn start(store: &PostgresStore, text: &'static str) -> Append {
    let store = store.clone();
    tokio::spawn(async move { Ok(store.append("c", say(text).with_key(text)).await?.ids) })
}

async fn said(store: &PostgresStore, from: u64) -> Vec<String> {
    let read = store.read("c", from..=u64::MAX).await.unwrap();
    read.iter().map(|stored| stored.json.split('"').nth(3).unwrap().to_owned()).collect()
}

#[tokio::test]
#[ignore = "needs Postgres: cargo xtask interop postgres"]
async fn it_conforms_whatever_the_servers_isolation() {
    let (url, client) = database("conforms").await;
    let strict = "ALTER DATABASE conforms SET default_transaction_isolation = 'serializable'";
    client.batch_execute(strict).await.unwrap();
    conforms(PostgresStore::connect(&url).await.unwrap()).await;
}

#[tokio::test]
#[ignore = "needs Postgres: cargo xtask interop postgres"]
async fn it_searches_as_the_others_do() {
    searches_alike(store("searches").await.0).await;
}

#[tokio::test]
#[ignore = "needs Postgres: cargo xtask interop postgres"]
async fn many_can_create_it_at_once() {
    let (url, _) = database("creation").await;
    assert!(matches!(PostgresStore::connect_existing(&url).await, Err(StoreError::Foreign)));
    let first = async |_| PostgresStore::connect(&url).await?.append("c", say("hi")).await;
    try_join_all((0..8).map(first)).await.unwrap();
    let reader = format!("{url}?options=-cdefault_transaction_read_only%3Don");
    let reader = PostgresStore::connect_existing(&reader).await.unwrap();
    assert_eq!(said(&reader, 1).await, ["hi"; 8]);
}

#[tokio::test]
#[ignore = "needs Postgres: cargo xtask interop postgres"]
async fn other_tables_and_newer_versions_are_refused_untouched() {
    let (url, client) = database("refusals").await;
    let relations = "SELECT count(*) FROM pg_class WHERE relname LIKE 'history%'";
    for table in ["history_messages", "history_store"] {
        client.batch_execute(&format!("CREATE TABLE {table} (a int)")).await.unwrap();
        assert!(matches!(PostgresStore::connect(&url).await, Err(StoreError::Foreign)));
        assert_eq!(number(&client, relations).await, 1);
        client.batch_execute(&format!("DROP TABLE {table}")).await.unwrap();
    }
    PostgresStore::connect(&url).await.unwrap();
    client.batch_execute("UPDATE history_store SET history_version = 3").await.unwrap();
    assert!(matches!(PostgresStore::connect(&url).await, Err(StoreError::Newer(3))));
    assert_eq!(number(&client, "SELECT sum(history_version) FROM history_store").await, 3);

    client.batch_execute("CREATE SCHEMA apart").await.unwrap();
    PostgresStore::connect(&format!("{url}?options=-csearch_path%3Dapart")).await.unwrap();
}

#[tokio::test]
#[ignore = "needs Postgres: cargo xtask interop postgres"]
async fn a_reader_does_not_skip_a_row_that_commits_late() {
    let (store, client) = store("late").await;
    store.append("c", say("first")).await.unwrap();
    let late = held(&store, &client, true).await;
    // Had it been numbered by a sequence, this would now commit and be read.
    let next = start(&store, "next");
    until(&client, 2, "wait_event_type = 'Lock'").await;
    assert_eq!(said(&store, 1).await, ["first"]);
    store.append("another", say("does not wait")).await.unwrap();

    client.batch_execute("SELECT pg_advisory_unlock_all()").await.unwrap();
    late.await.unwrap().unwrap();
    next.await.unwrap().unwrap();
    assert_eq!(said(&store, 2).await, ["held", "next"]);
}

#[tokio::test]
#[ignore = "needs Postgres: cargo xtask interop postgres"]
async fn an_append_dropped_in_its_transaction_leaves_nothing() {
    let (store, client) = store("dropped").await;
    let append = held(&store, &client, false).await;
    append.abort();
    assert!(append.await.unwrap_err().is_cancelled());
    client.batch_execute("SELECT pg_advisory_unlock_all()").await.unwrap();
    store.append("c", say("next")).await.unwrap();
    assert_eq!(said(&store, 1).await, ["next"]);
}

#[tokio::test]
#[ignore = "needs Postgres: cargo xtask interop postgres"]
async fn a_lost_connection_is_made_again() {
    let (store, client) = store("lost").await;
    let end = format!("SELECT pg_terminate_backend(pid, 60000) {OURS}");
    try_join_all((0..4).map(|_| store.append("c", say("old")))).await.unwrap();
    client.batch_execute(&end).await.unwrap();
    assert_eq!(said(&store, 4).await, ["old"]);
    client.batch_execute(&end).await.unwrap();
    store.append("c", say("new")).await.unwrap();

    // Lost in the middle of a write, only the caller knows whether it is safe to repeat.
    let append = held(&store, &client, true).await;
    client.batch_execute(&format!("{end}; SELECT pg_advisory_unlock_all()")).await.unwrap();
    assert!(matches!(append.await.unwrap(), Err(StoreError::Unavailable(_))));
    start(&store, "held").await.unwrap().unwrap();
    assert_eq!(said(&store, 5).await, ["new", "held"]);
}

#[tokio::test]
#[ignore = "needs Postgres: cargo xtask interop postgres"]
async fn the_servers_word_for_a_full_disk_is_understood() {
    let (store, client) = store("no_room").await;
    on_insert(&client, "large", false, "RAISE disk_full").await;
    store.append("c", say("small")).await.unwrap();
    assert!(matches!(store.append("c", say("large")).await, Err(StoreError::Full)));
    assert_eq!(said(&store, 1).await, ["small"]);
}

#[tokio::test]
#[ignore = "needs Postgres: cargo xtask interop postgres"]
async fn a_commit_waits_for_the_disk_whatever_the_servers_default() {
    let (url, client) = database("lax").await;
    client.batch_execute("ALTER DATABASE lax SET synchronous_commit = off").await.unwrap();
    let store = PostgresStore::connect(&url).await.unwrap();
    on_insert(&client, "sure", true, "ASSERT current_setting('synchronous_commit') = 'on'").await;
    store.append("c", say("sure")).await.unwrap();
}

/// Counts the rows that the server touches. Its statistics say that the conversation is short.
#[tokio::test]
#[ignore = "needs Postgres: cargo xtask interop postgres"]
async fn a_long_conversation_is_not_scanned() {
    let (store, client) = store("long").await;
    try_join_all((0..50).map(async |name| store.append(&name.to_string(), say("hi")).await))
        .await
        .unwrap();
    let stale = "ALTER TABLE history_messages SET (autovacuum_enabled = off); ANALYZE";
    client.batch_execute(stale).await.unwrap();
    let many = |count| Batch::new(vec![Entry::new("{}"); count]);
    store.append("c", many(30_000)).await.unwrap();

    store.append("c", many(20)).await.unwrap();
    assert_eq!(store.state("c").await.unwrap().unwrap().messages, 30_020);
    assert_eq!(store.read("c", 15_001..=15_020).await.unwrap().len(), 20);
    assert_eq!(store.get("c", "h17").await.unwrap().unwrap().position, 17);
    // A connection reports its counts as it ends.
    drop(store);
    until(&client, 0, "true").await;
    let touched = "SELECT seq_tup_read + (
                       SELECT sum(idx_tup_read) FROM pg_stat_user_indexes WHERE relid = t.relid
                   )::bigint FROM pg_stat_user_tables t WHERE relname = 'history_messages'";
    let touched = number(&client, touched).await;
    assert!((20..10_000).contains(&touched), "{touched} rows were read");
}

#[tokio::test]
#[ignore = "needs Postgres: cargo xtask interop postgres"]
async fn a_message_has_the_time_it_was_stored_which_a_fork_keeps() {
    let (store, client) = store("times").await;
    store.append("c", say("old")).await.unwrap();
    client.batch_execute("UPDATE history_messages SET stored_at = '2001-01-01'").await.unwrap();
    store.append("c", say("new")).await.unwrap();
    store.fork("c", "fork", &State::new(0, 2)).await.unwrap();
    let recent = "SELECT count(*) FROM history_messages WHERE stored_at > now() - interval '1 day'";
    assert_eq!(number(&client, recent).await, 2);
}
