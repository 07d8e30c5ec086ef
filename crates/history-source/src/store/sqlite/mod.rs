//! A store in one SQLite file.

mod file;

use std::path::{Path, PathBuf};
use std::{fmt, ops::RangeInclusive, sync::Arc};

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension, Params, TransactionBehavior, params};
use tokio::sync::Mutex;

use super::{Appended, Batch, Listed, Pending, Row, State, Store, StoreError, Stored, Words};
use super::{LENGTH, check_checkpoint, check_conversation, signed};
pub(crate) use file::too_new;
use file::{Fault, Mode, connect};

/// What the index holds of a message: its words, and one that stands for its conversation.
const INDEXED: &str = "serial, words || ' _' || hex(conversation) FROM history_messages";

/// A [`Store`] in a SQLite file, which several processes on one machine can share.
///
/// Clones share one connection. It needs a Tokio runtime, and works off its async threads.
///
/// ```
/// use history_source::store::{Batch, Entry, SqliteStore, Store};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("agent.db");
/// let store = SqliteStore::open(&path).await?;
/// store.append("c1", Batch::new([Entry::new(r#"{"role":"user","content":"Hi"}"#)])).await?;
///
/// assert_eq!(SqliteStore::open_existing(&path).await?.list().await?[0].name, "c1");
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct SqliteStore {
    path: Arc<PathBuf>,
    connection: Arc<Mutex<Option<Connection>>>,
}

impl SqliteStore {
    /// Opens the store at `path`, creating it if there is no file or an empty one.
    ///
    /// # Errors
    ///
    /// If the file is another program's or a newer version's. It is then left as it is.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        Self::start(path.as_ref(), Mode::Create).await
    }

    /// Opens the store at `path`, and never creates one.
    ///
    /// # Errors
    ///
    /// As [`open`](Self::open), and if there is no file.
    pub async fn open_existing(path: impl AsRef<Path>) -> Result<Self, StoreError> {
        path.as_ref().metadata().map_err(|error| StoreError::Storage(error.into()))?;
        Self::start(path.as_ref(), Mode::Existing).await
    }

    async fn start(path: &Path, mode: Mode) -> Result<Self, StoreError> {
        // Nor does a name such as `:memory:` then mean anything to SQLite.
        let path = std::path::absolute(path).map_err(|error| StoreError::Storage(error.into()))?;
        let store = Self { path: Arc::new(path), connection: Arc::default() };
        store.run(mode, |_| Ok(())).await?;
        Ok(store)
    }

    /// The lock goes with the work, so work whose future was dropped still ends before the next.
    async fn run<T: Send + 'static>(
        &self,
        mode: Mode,
        work: impl FnOnce(&mut Connection) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, StoreError> {
        let (path, mut kept) = (self.path.clone(), self.connection.clone().lock_owned().await);
        let done = tokio::task::spawn_blocking(move || {
            let connection = kept.take().map_or_else(|| connect(&path, mode), Ok);
            match connection.map_err(Fault::into_error) {
                Ok(connection) => work(kept.insert(connection)),
                // Such a connection shuts others out, so it is not kept.
                Err(StoreError::Full) => {
                    work(&mut connect(&path, Mode::Alone).map_err(|_| StoreError::Full)?)
                }
                Err(error) => Err(error.into()),
            }
        });
        done.await.map_err(|error| StoreError::Storage(error.into()))?.map_err(Fault::into_error)
    }

    async fn look<T: Send + 'static>(
        &self,
        name: &str,
        work: impl FnOnce(&Connection, &str) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, StoreError> {
        let name = name.to_owned();
        self.run(Mode::Existing, move |connection| Ok(work(connection, &name)?)).await
    }

    async fn write<T: Send + 'static>(
        &self,
        name: &str,
        work: impl FnOnce(&Connection, &str) -> Result<T, Fault> + Send + 'static,
    ) -> Result<T, StoreError> {
        let name = name.to_owned();
        let write = move |connection: &mut Connection| {
            let writing = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let done = work(&writing, &name)?;
            writing.commit()?;
            Ok(done)
        };
        self.run(Mode::Existing, write).await
    }
}

#[async_trait]
impl Store for SqliteStore {
    async fn append(&self, name: &str, batch: Batch) -> Result<Appended, StoreError> {
        let Some(batch) = Pending::new(name, batch)? else { return Ok(Appended::default()) };
        self.write(name, |db, name| append(db, name, batch)).await
    }

    async fn state(&self, name: &str) -> Result<Option<State>, StoreError> {
        let sql = format!(
            "SELECT {LENGTH}, serial, revision, checkpoint FROM history_conversations
             WHERE name = ?1"
        );
        let state = |row: &rusqlite::Row| {
            let (messages, serial, revision) = (count(row, 0)?, count(row, 1)?, count(row, 2)?);
            Ok(State { messages, serial, revision, checkpoint: row.get(3)? })
        };
        self.look(name, move |db, name| {
            db.prepare_cached(&sql)?.query_row([name], state).optional()
        })
        .await
    }

    async fn read(&self, name: &str, at: RangeInclusive<u64>) -> Result<Vec<Stored>, StoreError> {
        let (first, last) = (signed(*at.start()), signed(*at.end()));
        let which = "conversation = ?1 AND position BETWEEN ?2 AND ?3 ORDER BY position";
        self.look(name, move |db, name| select(db, which, params![name, first, last])).await
    }

    async fn get(&self, name: &str, id: &str) -> Result<Option<Stored>, StoreError> {
        let id = id.to_owned();
        self.look(name, move |db, name| get(db, name, &id)).await
    }

    async fn find(&self, name: &str, words: &Words, most: usize) -> Result<Vec<u64>, StoreError> {
        if words.is_empty() {
            return Ok(Vec::new());
        }
        // Words are letters and digits, so none can end its quotes.
        let query: String = words.iter().map(|word| format!("\"{word}\" ")).collect();
        let sql = "SELECT position FROM history_messages WHERE serial IN (
                       SELECT rowid FROM history_search
                       WHERE history_search MATCH ?2 || '_' || hex(?1) ORDER BY rowid DESC LIMIT ?3
                   ) ORDER BY serial DESC";
        let find = move |db: &Connection, name: &str| {
            let values = (name, query, signed(most));
            db.prepare_cached(sql)?.query_map(values, |row| count(row, 0))?.collect()
        };
        self.look(name, find).await
    }

    async fn save(&self, name: &str, seen: &State, checkpoint: &str) -> Result<bool, StoreError> {
        check_checkpoint(checkpoint)?;
        let sql = "UPDATE history_conversations SET checkpoint = ?2, revision = revision + 1
                   WHERE name = ?1 AND serial = ?3 AND revision = ?4";
        let (new, serial, revision) =
            (checkpoint.to_owned(), signed(seen.serial), signed(seen.revision));
        self.write(name, move |db, name| Ok(db.execute(sql, (name, new, serial, revision))? == 1))
            .await
    }

    async fn list(&self) -> Result<Vec<Listed>, StoreError> {
        let sql = format!("SELECT name, {LENGTH} FROM history_conversations ORDER BY name");
        let listed = |row: &rusqlite::Row| Ok(Listed::new(row.get(0)?, count(row, 1)?));
        self.look("", move |db, _| db.prepare(&sql)?.query_map([], listed)?.collect()).await
    }

    async fn delete(&self, name: &str) -> Result<bool, StoreError> {
        let unindex = format!(
            "INSERT INTO history_search (history_search, rowid, words)
             SELECT 'delete', {INDEXED} WHERE conversation = ?1 ORDER BY position"
        );
        let delete = move |db: &Connection, name: &str| {
            db.execute(&unindex, [name])?;
            db.execute("DELETE FROM history_messages WHERE conversation = ?1", [name])?;
            db.execute("DELETE FROM history_batches WHERE conversation = ?1", [name])?;
            Ok(db.execute("DELETE FROM history_conversations WHERE name = ?1", [name])? == 1)
        };
        self.write(name, delete).await
    }

    async fn fork(&self, from: &str, to: &str, messages: u64) -> Result<(), StoreError> {
        check_conversation(to)?;
        let from = from.to_owned();
        let fork = move |db: &Connection, to: &str| {
            if extent(db, &from)?.is_none() {
                return Err(StoreError::UnknownConversation(from).into());
            }
            if extent(db, to)?.is_some() {
                return Err(StoreError::ConversationExists(to.to_owned()).into());
            }
            begin(db, to)?;
            let copy = "INSERT INTO history_messages
                        SELECT NULL, ?2, position, id, json, words, stored_at FROM history_messages
                        WHERE conversation = ?1 AND position <= ?3 ORDER BY position";
            let keys = "INSERT INTO history_batches SELECT ?2, key, ids, length
                        FROM history_batches WHERE conversation = ?1 AND length <= ?3";
            for sql in [copy, keys] {
                db.execute(sql, (&from, to, signed(messages)))?;
            }
            Ok(index(db, to, 0)?)
        };
        self.write(to, fork).await
    }
}

fn append(db: &Connection, name: &str, mut batch: Pending) -> Result<Appended, Fault> {
    let state = extent(db, name)?.map_or_else(|| begin(db, name), Ok)?;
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

fn begin(db: &Connection, name: &str) -> rusqlite::Result<State> {
    let sql = "INSERT INTO history_conversations (name) VALUES (?1) RETURNING serial";
    db.query_row(sql, [name], |row| Ok(State::new(count(row, 0)?, 0)))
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

fn get(db: &Connection, name: &str, id: &str) -> rusqlite::Result<Option<Stored>> {
    Ok(select(db, "conversation = ?1 AND id = ?2", [name, id])?.pop())
}

fn select(db: &Connection, which: &str, values: impl Params) -> rusqlite::Result<Vec<Stored>> {
    let sql = format!("SELECT position, id, json FROM history_messages WHERE {which}");
    let stored = |row: &rusqlite::Row| Ok(Stored::new(count(row, 0)?, row.get(1)?, row.get(2)?));
    db.prepare_cached(&sql)?.query_map(values, stored)?.collect()
}

fn count(row: &rusqlite::Row, column: usize) -> rusqlite::Result<u64> {
    row.get(column).map(i64::unsigned_abs)
}

impl fmt::Debug for SqliteStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqliteStore").field("path", &self.path).finish_non_exhaustive()
    }
}
