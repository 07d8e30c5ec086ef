//! The work on the tables that takes several statements, and the statements that it shares.

use rusqlite::{Connection, OptionalExtension, Params};

use super::file::Fault;
use crate::store::{Appended, LENGTH, Pending, Row, State, StoreError, Stored, signed};

/// What the index holds of a message: its words, and one that stands for its conversation.
const INDEXED: &str = "serial, words || ' _' || hex(conversation) FROM history_messages";

pub(super) fn append(db: &Connection, name: &str, mut batch: Pending) -> Result<Appended, Fault> {
    let state = extent(db, name)?.map_or_else(|| begin(db, name, None), Ok)?;
    let length = state.messages;
    let earlier = "SELECT ids FROM history_batches WHERE conversation = ?1 AND key = ?2";
    let earlier = db.prepare_cached(earlier)?.query_row((name, batch.key()), |row| row.get(0));
    if let Some::<String>(ids) = earlier.optional()? {
        batch.repeats(&Vec::from_iter(ids.lines()))?;
    }
    let mut in_use = Vec::new();
    for id in batch.ids(length) {
        in_use.extend(get(db, name, &id)?);
    }
    let (rows, appended) = batch.rows(&state, &in_use)?;

    let mut insert = db.prepare_cached(
        "INSERT INTO history_messages (conversation, position, id, json, words)
         VALUES (?1, ?2, ?3, ?4, ?5)",
    )?;
    for Row { stored: Stored { position, id, json }, words } in rows {
        insert.execute((name, signed(position), id, json, words.to_string()))?;
    }
    index(db, name, length)?;
    if let Some(key) = batch.key() {
        let record = "INSERT OR IGNORE INTO history_batches VALUES (?1, ?2, ?3, ?4)";
        let length = signed(length + appended.added as u64);
        db.execute(record, (name, key, appended.ids.join("\n"), length))?;
    }
    Ok(appended)
}

pub(super) fn delete(db: &Connection, name: &str) -> Result<bool, Fault> {
    let unindex = format!(
        "INSERT INTO history_search (history_search, rowid, words)
         SELECT 'delete', {INDEXED} WHERE conversation = ?1 ORDER BY position"
    );
    db.execute(&unindex, [name])?;
    db.execute("DELETE FROM history_messages WHERE conversation = ?1", [name])?;
    db.execute("DELETE FROM history_batches WHERE conversation = ?1", [name])?;
    Ok(db.execute("DELETE FROM history_conversations WHERE name = ?1", [name])? == 1)
}

pub(super) fn fork(db: &Connection, from: &str, to: &str, start: &State) -> Result<(), Fault> {
    let found = extent(db, from)?.ok_or_else(|| StoreError::UnknownConversation(from.into()))?;
    if !start.is_of(found.serial) {
        return Err(StoreError::Changed.into());
    }
    if extent(db, to)?.is_some() {
        return Err(StoreError::ConversationExists(to.into()).into());
    }
    begin(db, to, start.checkpoint.as_deref())?;
    let copy = "INSERT INTO history_messages
                SELECT NULL, ?2, position, id, json, words, stored_at FROM history_messages
                WHERE conversation = ?1 AND position <= ?3 ORDER BY position";
    let keys = "INSERT INTO history_batches SELECT ?2, key, ids, length
                FROM history_batches WHERE conversation = ?1 AND length <= ?3";
    for sql in [copy, keys] {
        db.execute(sql, (from, to, signed(start.messages)))?;
    }
    Ok(index(db, to, 0)?)
}

fn begin(db: &Connection, name: &str, checkpoint: Option<&str>) -> rusqlite::Result<State> {
    let sql =
        "INSERT INTO history_conversations (name, checkpoint) VALUES (?1, ?2) RETURNING serial";
    db.query_row(sql, (name, checkpoint), |row| Ok(State::new(count(row, 0)?, 0)))
}

/// A conversation's state, but for its checkpoint.
fn extent(db: &Connection, name: &str) -> rusqlite::Result<Option<State>> {
    let sql = format!("SELECT serial, {LENGTH} FROM history_conversations WHERE name = ?1");
    let state = |row: &rusqlite::Row| Ok(State::new(count(row, 0)?, count(row, 1)?));
    db.prepare_cached(&sql)?.query_row([name], state).optional()
}

fn index(db: &Connection, name: &str, after: u64) -> rusqlite::Result<()> {
    let sql = format!(
        "INSERT INTO history_search (rowid, words)
         SELECT {INDEXED} WHERE conversation = ?1 AND position > ?2 ORDER BY position"
    );
    db.prepare_cached(&sql)?.execute((name, signed(after))).map(drop)
}

pub(super) fn get(db: &Connection, name: &str, id: &str) -> rusqlite::Result<Option<Stored>> {
    Ok(select(db, "conversation = ?1 AND id = ?2", [name, id])?.pop())
}

pub(super) fn select(
    db: &Connection,
    which: &str,
    values: impl Params,
) -> rusqlite::Result<Vec<Stored>> {
    let sql = format!("SELECT position, id, json FROM history_messages WHERE {which}");
    let stored = |row: &rusqlite::Row| Ok(Stored::new(count(row, 0)?, row.get(1)?, row.get(2)?));
    db.prepare_cached(&sql)?.query_map(values, stored)?.collect()
}

pub(super) fn count(row: &rusqlite::Row, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(i64::unsigned_abs)
}
