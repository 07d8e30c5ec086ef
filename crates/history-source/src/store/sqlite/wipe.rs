//! Removes from the files every trace of text that is no longer in the tables.
//!
//! Such text lies in the index's old segments, in free pages, in the unused parts of live pages and
//! in the log. So the index and then the file are written anew, and the log is emptied. Nothing
//! records what is owed: each wipe takes all that any earlier write left behind.
//!
//! The cheaper ways were rejected because they leave text behind. `PRAGMA secure_delete` clears
//! only what is freed while it is on. FTS5's `secure-delete` likewise skips the words of earlier
//! deletions, and changes the index's format. Its `optimize` does nothing to an index of one
//! segment, whatever that holds.

use std::error::Error;

use rusqlite::{Connection, TransactionBehavior::Immediate};

use super::file::wait;
use super::index::rebuild_index;
use crate::store::StoreError;

type Wiped = Result<(), Box<dyn Error + Send + Sync>>;

/// No one can write while we wait for a reader, so we wait in a few short turns.
const TURNS: usize = 5;
/// How often we try for a lock in one turn, which makes about a second.
const TRIES: i32 = 200;

/// Call it after the commit, so that the change stands even if this fails.
pub(super) fn wipe(db: &mut Connection) -> Result<(), StoreError> {
    // Beside a long reader the rewrite would be in vain, and would leave a copy of the whole file
    // in the log. Emptying the log first finds that reader, and also makes room.
    let wiped = empty_log(db).and_then(|()| {
        let rewritten = rewrite(db);
        // A rewrite that filled the disk must give that room back.
        let emptied = empty_log(db);
        rewritten.and(emptied)
    });
    wiped.map_err(StoreError::Unwiped)
}

fn rewrite(db: &mut Connection) -> Wiped {
    let writing = db.transaction_with_behavior(Immediate)?;
    rebuild_index(&writing)?;
    writing.commit()?;
    Ok(db.execute_batch("VACUUM")?)
}

/// Moves the log's pages into the file, and cuts the log to nothing.
fn empty_log(db: &mut Connection) -> Wiped {
    let mut turns = 0;
    for tries in 0.. {
        // Writers, such as another wipe, get the usual minute, so that a turn is spent on readers.
        db.transaction_with_behavior(Immediate)?.commit()?;
        match truncate(db)? {
            Truncation::Done => return Ok(()),
            Truncation::HeldUp => turns += 1,
            Truncation::AnotherIsRunning => {}
        }
        if turns == TURNS || !wait(tries) {
            break;
        }
    }
    Err("another connection is still using SQLite's write-ahead log".into())
}

enum Truncation {
    Done,
    HeldUp,
    /// Another connection is moving the log's pages, which SQLite does not wait for.
    AnotherIsRunning,
}

fn truncate(db: &mut Connection) -> rusqlite::Result<Truncation> {
    db.busy_handler(Some(|tries| tries < TRIES && wait(tries)))?;
    let answer = db.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.try_into());
    db.busy_handler(Some(wait))?;
    // The log's length is -1 if SQLite did not get as far as looking at it.
    let (is_busy, length, _moved): (bool, i64, i64) = answer?;
    Ok(match (is_busy, length) {
        (false, _) => Truncation::Done,
        (true, -1) => Truncation::AnotherIsRunning,
        (true, _) => Truncation::HeldUp,
    })
}
