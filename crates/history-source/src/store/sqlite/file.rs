//! Opens a store's file, and refuses any other.

use std::{path::Path, thread, time::Duration};

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE as NO_CHECKPOINT_ON_CLOSE;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior, ffi};

use crate::store::{StoreError, VERSION};

/// "Hist", in the file's header.
const APPLICATION_ID: i32 = 0x4869_7374;

/// A [`StoreError`] that `?` makes from rusqlite's, which must stay out of our API.
pub(super) enum Fault {
    Sqlite(rusqlite::Error),
    Store(StoreError),
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl Fault {
    pub fn into_error(self) -> StoreError {
        let error = match self {
            Self::Store(error) => return error,
            Self::Sqlite(error) => error,
        };
        match error.sqlite_error() {
            Some(it) if it.extended_code.get() == ffi::SQLITE_IOERR_SHMSIZE => StoreError::Full,
            Some(it) if it.extended_code.get() == ffi::SQLITE_IOERR_WRITE => StoreError::Storage(
                "cannot write the file: the disk has failed, or a quota or size limit is reached"
                    .into(),
            ),
            Some(it) if it.code == ErrorCode::DiskFull => StoreError::Full,
            Some(it) if it.code == ErrorCode::NotADatabase => StoreError::Foreign,
            Some(it) if it.code == ErrorCode::DatabaseBusy => {
                StoreError::Unavailable("another writer has held its lock for too long".into())
            }
            _ => StoreError::Storage(error.to_string().into()),
        }
    }
}

/// How to open the file.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Create,
    Existing,
    /// Locked against all others, which needs no room on the disk for shared memory.
    Alone,
}

pub(super) fn connect(path: &Path, mode: Mode) -> Result<Connection, Fault> {
    // SQLite takes a file of one byte for an empty one.
    if path.metadata().is_ok_and(|file| file.len() == 1) {
        return Err(StoreError::Foreign.into());
    }
    let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    flags.set(OpenFlags::SQLITE_OPEN_CREATE, mode == Mode::Create);
    let mut connection = Connection::open_with_flags(path, flags)?;
    connection.busy_handler(Some(wait))?;
    if mode == Mode::Alone {
        connection.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
    }
    // Closing must not fold another program's log into its file.
    let logged = path.as_os_str().to_owned().into_string().map(|path| path + "-wal");
    let logged = logged.is_ok_and(|log| Path::new(&log).exists());
    connection.set_db_config(NO_CHECKPOINT_ON_CLOSE, logged)?;
    let blank = is_blank(&connection)?;
    if blank && mode != Mode::Create {
        return Err(StoreError::Foreign.into());
    }
    connection.set_db_config(NO_CHECKPOINT_ON_CLOSE, false)?;
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
    if blank {
        create(&mut connection)?;
    }
    Ok(connection)
}

/// Whether nothing was ever put in the file. If something was, it must be ours.
fn is_blank(connection: &Connection) -> Result<bool, Fault> {
    let sql = "SELECT application_id, user_version, EXISTS (SELECT 1 FROM sqlite_schema)
               FROM pragma_application_id, pragma_user_version";
    match connection.query_row(sql, [], |row| row.try_into())? {
        (0, 0, false) => Ok(true),
        (APPLICATION_ID, VERSION, _) => Ok(false),
        (APPLICATION_ID, version, _) if version > VERSION => Err(StoreError::Newer(version).into()),
        _ => Err(StoreError::Foreign.into()),
    }
}

/// Other processes may be doing the same.
fn create(connection: &mut Connection) -> Result<(), Fault> {
    // SQLite does not wait for the lock that this needs.
    let mut tries = 0;
    while let Err(error) = connection.pragma_update(None, "journal_mode", "WAL") {
        if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || !wait(tries) {
            return Err(error.into());
        }
        tries += 1;
    }
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if is_blank(&transaction)? {
        transaction.execute_batch(include_str!("schema.sql"))?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", VERSION)?;
    }
    Ok(transaction.commit()?)
}

/// Waits for a lock, about a minute in all. SQLite's own pauses grow, so that the writer that has
/// waited longest is the least likely to get it.
fn wait(tries: i32) -> bool {
    thread::sleep(Duration::from_micros(fastrand::u64(1_000..9_000)));
    tries < 12_000
}
