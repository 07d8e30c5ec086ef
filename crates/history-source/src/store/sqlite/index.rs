//! Keeps the search index in step with the messages.

use std::ops::RangeInclusive;

use rusqlite::{Connection, Result};

use crate::store::{Words, sql::signed};

/// What the index holds of a message: its words, and one that stands for its conversation.
const INDEXED: &str = "serial, words || ' _' || hex(conversation) FROM history_messages";
const CHOSEN: &str = "WHERE conversation = ?1 AND position BETWEEN ?2 AND ?3 ORDER BY position";

pub(super) fn index(db: &Connection, name: &str, at: RangeInclusive<u64>) -> Result<()> {
    let sql = format!("INSERT INTO history_search (rowid, words) SELECT {INDEXED} {CHOSEN}");
    execute(db, &sql, name, at)
}

/// The index must be told the words that it is to forget, so call this before the messages change.
pub(super) fn unindex(db: &Connection, name: &str, at: RangeInclusive<u64>) -> Result<()> {
    let sql = format!(
        "INSERT INTO history_search (history_search, rowid, words)
         SELECT 'delete', {INDEXED} {CHOSEN}"
    );
    execute(db, &sql, name, at)
}

/// Makes the index anew from the messages. Until then it holds the words that it was told to
/// forget, with a mark beside them.
pub(super) fn rebuild_index(db: &Connection) -> Result<()> {
    db.execute_batch(&format!(
        "INSERT INTO history_search (history_search) VALUES ('delete-all');
         INSERT INTO history_search (rowid, words) SELECT {INDEXED} ORDER BY serial"
    ))
}

/// What to `MATCH` for `words`, once the word for a conversation is added to its end.
pub(super) fn query_for(words: &Words) -> String {
    // Words are letters and digits, so none can end its quotes.
    words.iter().map(|word| format!("\"{word}\" ")).collect()
}

fn execute(db: &Connection, sql: &str, name: &str, at: RangeInclusive<u64>) -> Result<()> {
    db.prepare_cached(sql)?.execute((name, signed(*at.start()), signed(*at.end()))).map(drop)
}
