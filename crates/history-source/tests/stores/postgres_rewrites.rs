//! Undos, redactions and erasures in a real Postgres, with a rival held at the worst moment.

use std::time::SystemTime;

use futures_util::future::join3;
use history_source::store::{Entry, Label, PostgresStore, State, Store, StoreError};
use tokio_postgres::Client;

use crate::postgres::{held, store, until};
use crate::say;

/// Holds whoever runs `event`, until [`release_both`].
async fn hold_at(client: &Client, event: &str) {
    let sql = format!(
        "CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
         AS $$ BEGIN PERFORM pg_advisory_xact_lock(1); RETURN NULL; END $$;
         CREATE TRIGGER hold AFTER {event} EXECUTE FUNCTION hold();
         SELECT pg_advisory_lock(1)"
    );
    client.batch_execute(&sql).await.unwrap();
}

/// Lets the held call go on once another waits for it.
async fn release_both(client: &Client) {
    until(client, 2, "wait_event_type = 'Lock'").await;
    client.batch_execute("SELECT pg_advisory_unlock_all()").await.unwrap();
}

async fn once_held<T>(client: &Client, work: impl Future<Output = T>) -> T {
    until(client, 1, "wait_event = 'advisory'").await;
    work.await
}

async fn one_message(name: &str) -> (PostgresStore, Client, State) {
    let (store, client) = store(name).await;
    store.append("c", say("old")).await.unwrap();
    let seen = store.state("c").await.unwrap().unwrap();
    (store, client, seen)
}

async fn rewrite(store: &PostgresStore, seen: &State, way: &str) -> bool {
    match way {
        "undo" => store.undo("c", seen, 0, "new").await.unwrap(),
        _ => store.redact("c", seen, 1, Entry::new("{}"), "new").await.unwrap(),
    }
}

#[tokio::test]
#[ignore = "needs Postgres: cargo xtask interop postgres"]
async fn a_rewrite_waits_for_a_fork_that_is_about_to_copy() {
    for way in ["undo", "redact"] {
        let (store, client, seen) = one_message(&format!("fork_before_{way}")).await;
        let old = store.read("c", 1..=1).await.unwrap();
        hold_at(&client, "INSERT ON history_conversations").await;
        let late = once_held(&client, rewrite(&store, &seen, way));
        let (forked, made, ()) =
            join3(store.fork("c", "fork", &seen), late, release_both(&client)).await;
        assert!(forked.is_ok() && made, "{forked:?}");
        assert_eq!(store.read("fork", 1..=1).await.unwrap(), old);
    }
}

#[tokio::test]
#[ignore = "needs Postgres: cargo xtask interop postgres"]
async fn a_fork_that_waited_for_a_rewrite_is_refused() {
    let events = [
        ("halfway", "UPDATE OR DELETE ON history_messages"),
        ("last", "UPDATE ON history_conversations"),
    ];
    for (moment, event) in events {
        for way in ["undo", "redact"] {
            let (store, client, seen) = one_message(&format!("fork_{moment}_in_{way}")).await;
            hold_at(&client, event).await;
            let late = once_held(&client, store.fork("c", "fork", &seen));
            let (made, forked, ()) =
                join3(rewrite(&store, &seen, way), late, release_both(&client)).await;
            assert!(made && matches!(forked, Err(StoreError::Changed)), "{forked:?}");
        }
    }
}

#[tokio::test]
#[ignore = "needs Postgres: cargo xtask interop postgres"]
async fn an_undo_sees_the_append_that_it_waited_for() {
    let (store, client, seen) = one_message("append_before_undo").await;
    let append = held(&store, &client, true).await;
    let (appended, made, ()) =
        join3(append, rewrite(&store, &seen, "undo"), release_both(&client)).await;
    assert_eq!((appended.unwrap().unwrap(), made), (vec!["h2".to_owned()], false));
}

#[tokio::test]
#[ignore = "needs Postgres: cargo xtask interop postgres"]
async fn a_fork_that_is_about_to_copy_is_erased_or_given_away_too() {
    for (way, owner) in [("erasure", None), ("gift", Some("bob".to_owned()))] {
        let (store, client, seen) = one_message(&format!("fork_before_{way}")).await;
        store.label("c", &seen, Label::Owner("ann".into())).await.unwrap();
        hold_at(&client, "INSERT ON history_conversations").await;
        let late = once_held(&client, async {
            match owner.clone() {
                Some(owner) => store.label("c", &seen, Label::Owner(owner)).await.unwrap(),
                None => store.delete_owned("ann").await.unwrap() == 2,
            }
        });
        let (forked, done, ()) =
            join3(store.fork("c", "fork", &seen), late, release_both(&client)).await;
        assert!(forked.is_ok() && done, "{forked:?}");
        assert_eq!(store.state("fork").await.unwrap().map(|it| it.owner.unwrap()), owner);
    }
}

#[tokio::test]
#[ignore = "needs Postgres: cargo xtask interop postgres"]
async fn an_expiry_spares_the_conversation_whose_append_it_waited_for() {
    let (store, client, _) = one_message("append_before_expiry").await;
    let since = SystemTime::now();
    let append = held(&store, &client, true).await;
    let (appended, expired, ()) =
        join3(append, store.delete_idle(since), release_both(&client)).await;
    assert_eq!((appended.unwrap().unwrap(), expired.unwrap()), (vec!["h2".to_owned()], 0));
}
