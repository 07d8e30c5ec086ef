//! Undoes and redacts messages, within the caller's transaction.

use super::pool::Lease;
use super::{count, known, number, text};
use crate::store::{Entry, LENGTH, State, StoreError, Words, check_redact, check_undo, signed};

pub(super) async fn undo(
    db: &Lease,
    name: &str,
    seen: &State,
    keep: u64,
    checkpoint: &str,
) -> Result<bool, StoreError> {
    if !check_undo(&lock(db, name).await?, seen, keep, checkpoint)? {
        return Ok(false);
    }
    let messages = "DELETE FROM history_messages WHERE conversation = $1 AND position > $2";
    let keys = "DELETE FROM history_batches WHERE conversation = $1 AND length > $2";
    for sql in [messages, keys] {
        db.query(sql, &[text(&name), number(&signed(keep))]).await?;
    }
    renew(db, name, checkpoint).await.map(|()| true)
}

pub(super) async fn redact(
    db: &Lease,
    name: &str,
    seen: &State,
    position: u64,
    entry: &Entry,
    checkpoint: &str,
) -> Result<bool, StoreError> {
    if !check_redact(&lock(db, name).await?, seen, position, entry, checkpoint)? {
        return Ok(false);
    }
    let sql = "UPDATE history_messages SET json = $3, words = string_to_array($4, ' ')
               WHERE conversation = $1 AND position = $2";
    let (position, words) = (signed(position), Words::of(&entry.text).to_string());
    db.query(sql, &[text(&name), number(&position), text(&entry.json), text(&words)]).await?;
    renew(db, name, checkpoint).await.map(|()| true)
}

/// Locks a conversation and gives its state, but for the checkpoint.
///
/// A fork holds `FOR KEY SHARE` on the row while it copies. The lock that a plain `UPDATE` takes
/// does not wait for that one, but `FOR UPDATE` does, and makes a later fork wait in turn.
async fn lock(db: &Lease, name: &str) -> Result<State, StoreError> {
    let name = known(name);
    let lock = "SELECT serial, revision FROM history_conversations WHERE name = $1 FOR UPDATE";
    let Some(row) = db.query(lock, &[text(&name)]).await?.pop() else {
        return Ok(State::default());
    };
    // Only a statement that starts after the wait sees the messages that were appended during it.
    let length = format!("SELECT {LENGTH} FROM history_conversations WHERE name = $1");
    let length = db.query(&length, &[text(&name)]).await?;
    let length = length.first().ok_or_else(|| StoreError::UnknownConversation(name.to_owned()))?;
    Ok(State::new(count(&row, 0)?, count(length, 0)?).with_checkpoint(count(&row, 1)?, None))
}

async fn renew(db: &Lease, name: &str, checkpoint: &str) -> Result<(), StoreError> {
    let sql = "UPDATE history_conversations
               SET serial = DEFAULT, revision = revision + 1, checkpoint = $2 WHERE name = $1";
    db.query(sql, &[text(&name), text(&checkpoint)]).await.map(drop)
}
