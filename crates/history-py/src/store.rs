//! A store that connects on first use, and again after a fork.

use std::{ops::RangeInclusive, path::PathBuf, sync::Arc};

use async_trait::async_trait;
use history_agent::store::{
    self, Appended, Batch, Entry, Listed, MemoryStore, PostgresStore, SqliteStore, State,
    Store as _, StoreError, Stored, Words,
};
use pyo3::prelude::*;
use tokio::sync::{OwnedRwLockWriteGuard, RwLock, RwLockReadGuard};

use crate::process::{PerProcess, Process, lock};
use crate::{failure::Failure, job::Job};

/// Where conversations are kept.
#[pyclass(frozen, module = "history_agent._native")]
pub struct Store {
    address: Address,
    connection: PerProcess<Arc<Connection>>,
}

#[derive(Clone)]
enum Address {
    Memory(MemoryStore),
    Sqlite(PathBuf),
    Postgres(String),
}

impl Store {
    pub fn handle(&self, py: Python<'_>) -> Result<Handle, Failure> {
        let connect = |_: Option<&_>| {
            let connection =
                Arc::new(Connection { address: self.address.clone(), open: Arc::default() });
            if let Address::Sqlite(_) = self.address {
                let mut files = lock(&Process::current(py)?.files);
                files.retain(|file| file.strong_count() > 0);
                files.push(Arc::downgrade(&connection));
            }
            Ok(connection)
        };
        self.connection.get(py, connect).map(Handle)
    }
}

#[pymethods]
impl Store {
    #[new]
    fn new(address: PathBuf) -> Result<Self, Failure> {
        let text = address.to_str().unwrap_or_default();
        let address = match text.split_once("://") {
            Some(("postgres" | "postgresql", _)) => Address::Postgres(text.into()),
            // The URL is not repeated, since it may hold a password.
            Some(_) => {
                let why = "a store is the path of a SQLite file, a postgres:// URL, or :memory:";
                return Err(StoreError::Invalid(why.into()).into());
            }
            None if text == ":memory:" => Address::Memory(MemoryStore::new()),
            // The working folder may have changed by the time that it is opened.
            None => Address::Sqlite(
                std::path::absolute(address).map_err(|it| StoreError::Storage(it.into()))?,
            ),
        };
        Ok(Self { address, connection: PerProcess::new() })
    }

    fn conversations(&self, py: Python<'_>, after: String, limit: usize) -> Result<Job, Failure> {
        let store = self.handle(py)?;
        Job::start(py, async move {
            let listed = store.list(&after, limit).await?.into_iter();
            Ok(Vec::from_iter(listed.map(|it| (it.name, it.messages))))
        })
    }
}

type Open = Option<Box<dyn store::Store>>;

/// Keeps a connection closed until it is dropped.
pub type Closed = OwnedRwLockWriteGuard<Open>;

/// One process's connection. Each use holds its lock for reading.
pub struct Connection {
    address: Address,
    open: Arc<RwLock<Open>>,
}

impl Connection {
    pub async fn close(&self) -> Closed {
        let mut open = Arc::clone(&self.open).write_owned().await;
        if let Some(store) = open.take() {
            // The work of a cancelled call may still be running, and any other waits for that.
            store.list("", 0).await.ok();
        }
        open
    }

    async fn open(&self) -> Result<RwLockReadGuard<'_, dyn store::Store>, StoreError> {
        loop {
            if let Ok(store) = RwLockReadGuard::try_map(self.open.read().await, Open::as_deref) {
                return Ok(store);
            }
            let mut open = self.open.write().await;
            if open.is_none() {
                *open = Some(match &self.address {
                    Address::Memory(store) => Box::new(store.clone()),
                    Address::Sqlite(path) => Box::new(SqliteStore::open(path).await?),
                    Address::Postgres(url) => Box::new(PostgresStore::connect(url).await?),
                });
            }
        }
    }
}

/// What a conversation is given. It passes each call on.
pub struct Handle(Arc<Connection>);

macro_rules! pass_on {
    ($($method:ident($($name:ident: $type:ty),*) -> $result:ty;)*) => {
        #[async_trait]
        impl store::Store for Handle {$(
            async fn $method(&self, $($name: $type),*) -> Result<$result, StoreError> {
                self.0.open().await?.$method($($name),*).await
            }
        )*}
    };
}

pass_on! {
    append(name: &str, batch: Batch) -> Appended;
    state(name: &str) -> Option<State>;
    read(name: &str, positions: RangeInclusive<u64>) -> Vec<Stored>;
    get(name: &str, id: &str) -> Option<Stored>;
    search(name: &str, text: &str, limit: usize) -> Vec<Stored>;
    find(name: &str, words: &Words, limit: usize) -> Vec<u64>;
    save(name: &str, seen: &State, checkpoint: &str) -> bool;
    list(after: &str, limit: usize) -> Vec<Listed>;
    delete(name: &str) -> bool;
    fork(from: &str, to: &str, start: &State) -> ();
    undo(name: &str, seen: &State, keep: u64, checkpoint: &str) -> bool;
    redact(name: &str, seen: &State, position: u64, entry: Entry, checkpoint: &str) -> bool;
}
