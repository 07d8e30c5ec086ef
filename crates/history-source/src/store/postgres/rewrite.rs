//! What an undo and a redaction both do to a conversation's row, within the caller's transaction.

use super::pool::Lease;
use super::{count, known, text};
use crate::store::{State, StoreError, sql::LENGTH};

/// Locks a conversation and gives its state, but for the checkpoint.
///
/// A fork holds `FOR KEY SHARE` on the row while it copies. The lock that a plain `UPDATE` takes
/// does not wait for that one, but `FOR UPDATE` does, and makes a later fork wait in turn.
pub(super) async fn lock(db: &Lease, name: &str) -> Result<State, StoreError> {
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

pub(super) async fn renew(db: &Lease, name: &str, checkpoint: &str) -> Result<(), StoreError> {
    let sql = "UPDATE history_conversations
               SET serial = DEFAULT, revision = revision + 1, checkpoint = $2 WHERE name = $1";
    db.query(sql, &[text(&name), text(&checkpoint)]).await.map(drop)
}
