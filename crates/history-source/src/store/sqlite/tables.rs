//! The work on the tables that takes several statements, and the statements that it shares.

use std::ops::RangeInclusive;

use rusqlite::{Connection, OptionalExtension, Params};

use super::file::Fault;
use super::index::{index, unindex};
use super::vectors;
use crate::store::{Appended, Entry, LENGTH, Pending, Row, State, StoreError, Stored, Words};
use crate::store::{LAST_OFFSET, check_redact, check_undo, signed, time_in};
use crate::time::Time;

pub(super) fn append(db: &Connection, name: &str, mut batch: Pending) -> Result<Appended, Fault> {
    let state = extent(db, name)?.map_or_else(|| begin(db, name, None), Ok)?;
    let length = state.messages;
    let earlier = "SELECT ids FROM history_batches WHERE conversation = ?1 AND key = ?2";
    let earlier = db.prepare_cached(earlier)?.query_row((name, batch.key()), |row| row.get(0));
    if let Some::<String>(ids) = earlier.optional()? {
        batch.repeats(&Vec::from_iter(ids.lines()))?;
    }
    let offset = format!("SELECT {LAST_OFFSET} FROM history_conversations WHERE name = ?1");
    batch.follows(db.prepare_cached(&offset)?.query_row([name], |row| row.get(0))?);
    let mut in_use = Vec::new();
    for id in batch.ids(length) {
        in_use.extend(get(db, name, &id)?);
    }
    let (rows, appended) = batch.rows(&state, &in_use)?;

    let mut insert = db.prepare_cached(
        "INSERT INTO history_messages
         (conversation, position, id, json, words, written_at, utc_offset, format)
         VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)",
    )?;
    for Row { stored: Stored { position, id, json, time, format }, words } in rows {
        let (at, offset) = (time.map(Time::unix_milliseconds), time.map(Time::offset_minutes));
        insert.execute((
            name,
            signed(position),
            id,
            json,
            words.to_string(),
            at,
            offset,
            format,
        ))?;
    }
    index(db, name, after(length))?;
    if let Some(key) = batch.key() {
        let record = "INSERT OR IGNORE INTO history_batches VALUES (?1, ?2, ?3, ?4)";
        let length = signed(length + appended.added as u64);
        db.execute(record, (name, key, appended.ids.join("\n"), length))?;
    }
    Ok(appended)
}

pub(super) fn delete(db: &Connection, name: &str) -> Result<bool, Fault> {
    keep_first(db, name, 0)?;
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
                SELECT NULL, ?2, position, id, json, words, stored_at, written_at, utc_offset, format
                FROM history_messages
                WHERE conversation = ?1 AND position <= ?3 ORDER BY position";
    let keys = "INSERT INTO history_batches SELECT ?2, key, ids, length
                FROM history_batches WHERE conversation = ?1 AND length <= ?3";
    for sql in [copy, keys] {
        db.execute(sql, (from, to, signed(start.messages)))?;
    }
    vectors::copy(db, from, to, start.messages)?;
    Ok(index(db, to, after(0))?)
}

pub(super) fn undo(
    db: &Connection,
    name: &str,
    seen: &State,
    keep: u64,
    checkpoint: &str,
) -> Result<bool, Fault> {
    if !check_undo(&extent(db, name)?.unwrap_or_default(), seen, keep, checkpoint)? {
        return Ok(false);
    }
    keep_first(db, name, keep)?;
    renew(db, name, checkpoint)?;
    Ok(true)
}

/// What became of a call to redact.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Redaction {
    Made,
    /// It was refused, but the message is already as asked. The call may be the repeat of one that
    /// could not finish its wipe.
    MadeBefore,
    Refused,
}

pub(super) fn redact(
    db: &Connection,
    name: &str,
    seen: &State,
    position: u64,
    entry: &Entry,
    checkpoint: &str,
) -> Result<Redaction, Fault> {
    let now = extent(db, name)?.unwrap_or_default();
    let values = (name, signed(position), &entry.json, Words::of(&entry.text).to_string());
    if !check_redact(&now, seen, position, entry, checkpoint)? {
        let same = "conversation = ?1 AND position = ?2 AND json = ?3 AND words = ?4";
        let differs = select(db, same, values)?.is_empty();
        return Ok(if differs { Redaction::Refused } else { Redaction::MadeBefore });
    }
    let replace = "UPDATE history_messages SET json = ?3, words = ?4
                   WHERE conversation = ?1 AND position = ?2";
    unindex(db, name, position..=position)?;
    vectors::remove(db, name, position..=position)?;
    db.execute(replace, values)?;
    index(db, name, position..=position)?;
    renew(db, name, checkpoint)?;
    Ok(Redaction::Made)
}

/// Removes the later messages, with their words, their vectors and the keys of their batches.
fn keep_first(db: &Connection, name: &str, keep: u64) -> rusqlite::Result<()> {
    unindex(db, name, after(keep))?;
    vectors::remove(db, name, after(keep))?;
    let messages = "DELETE FROM history_messages WHERE conversation = ?1 AND position > ?2";
    let keys = "DELETE FROM history_batches WHERE conversation = ?1 AND length > ?2";
    [messages, keys].iter().try_for_each(|sql| db.execute(sql, (name, signed(keep))).map(drop))
}

/// SQLite cannot set a column to its default, so this draws the serial as `version1.sql` does.
fn renew(db: &Connection, name: &str, checkpoint: &str) -> rusqlite::Result<()> {
    let sql = "UPDATE history_conversations
               SET serial = random() & 0x7FFFFFFFFFFFFFFF | 1, revision = revision + 1,
                   checkpoint = ?2
               WHERE name = ?1";
    db.execute(sql, (name, checkpoint)).map(drop)
}

fn begin(db: &Connection, name: &str, checkpoint: Option<&str>) -> rusqlite::Result<State> {
    let sql =
        "INSERT INTO history_conversations (name, checkpoint) VALUES (?1, ?2) RETURNING serial";
    db.query_row(sql, (name, checkpoint), |row| Ok(State::new(count(row, 0)?, 0)))
}

/// A conversation's state, but for its checkpoint.
pub(super) fn extent(db: &Connection, name: &str) -> rusqlite::Result<Option<State>> {
    let sql =
        format!("SELECT serial, {LENGTH}, revision FROM history_conversations WHERE name = ?1");
    let state = |row: &rusqlite::Row| {
        Ok(State::new(count(row, 0)?, count(row, 1)?).with_checkpoint(count(row, 2)?, None))
    };
    db.prepare_cached(&sql)?.query_row([name], state).optional()
}

fn after(position: u64) -> RangeInclusive<u64> {
    position + 1..=u64::MAX
}

pub(super) fn get(db: &Connection, name: &str, id: &str) -> rusqlite::Result<Option<Stored>> {
    Ok(select(db, "conversation = ?1 AND id = ?2", [name, id])?.pop())
}

pub(super) fn select(
    db: &Connection,
    which: &str,
    values: impl Params,
) -> rusqlite::Result<Vec<Stored>> {
    let sql = format!(
        "SELECT position, id, json, written_at, utc_offset, format FROM history_messages
         WHERE {which}"
    );
    let stored = |row: &rusqlite::Row| {
        let time = time_in(row.get(3)?, row.get(4)?);
        let stored = Stored::new(count(row, 0)?, row.get(1)?, row.get(2)?).with_time(time);
        Ok(Stored { format: row.get(5)?, ..stored })
    };
    db.prepare_cached(&sql)?.query_map(values, stored)?.collect()
}

pub(super) fn count(row: &rusqlite::Row, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(i64::unsigned_abs)
}
