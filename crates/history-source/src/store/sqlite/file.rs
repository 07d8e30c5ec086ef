//! Opens a store's file, and refuses any other.

use std::sync::{Mutex, PoisonError};
use std::{fs::File, io, path::Path, thread, time::Duration};

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE as NO_CHECKPOINT_ON_CLOSE;
use rusqlite::{Connection, ErrorCode, MAIN_DB, OpenFlags, TransactionBehavior, ffi};

use super::migrate::{migrate, read_as_current};
use crate::store::{StoreError, sql::VERSION};

/// "Hist", in the file's header.
const APPLICATION_ID: i32 = 0x4869_7374;
/// The version of a file in which nothing was ever put.
const BLANK: i32 = 0;

/// A [`StoreError`] that `?` makes from rusqlite's, which must stay out of our API.
#[derive(derive_more::From)]
pub(super) enum Fault {
    Sqlite(rusqlite::Error),
    Store(StoreError),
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
    let length = path.metadata().map_or(0, |file| file.len());
    // SQLite takes a file of one byte for an empty one, and plays a journal back before it can be
    // asked whose the file is. Ours has a journal only as it turns to WAL, when it is one page.
    if length == 1 || length > 4096 && has_beside(path, "-journal") && !is_marked(path) {
        return Err(StoreError::Foreign.into());
    }
    let mut connection = open(path, mode)?;
    connection.busy_handler(Some(wait))?;
    if mode == Mode::Alone {
        connection.pragma_update(None, "locking_mode", "EXCLUSIVE")?;
    }
    // Closing must not fold another program's log into its file.
    connection.set_db_config(NO_CHECKPOINT_ON_CLOSE, has_beside(path, "-wal"))?;
    let version = version_of(&connection)?;
    if version == BLANK && mode != Mode::Create {
        return Err(StoreError::Foreign.into());
    }
    connection.set_db_config(NO_CHECKPOINT_ON_CLOSE, false)?;
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;
    // Otherwise the log stays as large as the largest batch.
    connection.pragma_update(None, "journal_size_limit", 64 << 20)?;
    // Also a copy made by `VACUUM INTO`, which has left WAL mode.
    if mode == Mode::Create && !connection.is_readonly(MAIN_DB)? {
        turn_to_wal(&connection)?;
    }
    match version {
        VERSION => {}
        1 if connection.is_readonly(MAIN_DB)? => read_as_current(&connection)?,
        _ => bring_up_to_date(&mut connection)?,
    }
    Ok(connection)
}

/// SQLite would let everyone read a new file, so we create it. Its side files get the same mode.
fn open(path: &Path, mode: Mode) -> Result<Connection, Fault> {
    // Closing a file of our own opening drops this process's locks on it. So we open only one that
    // is not there yet, and no other store may open it until we have closed it.
    static OPENING: Mutex<()> = Mutex::new(());
    let _turn = OPENING.lock().unwrap_or_else(PoisonError::into_inner);
    let failed = |error: io::Error| match error.kind() {
        io::ErrorKind::StorageFull => StoreError::Full,
        _ => StoreError::Storage(error.into()),
    };
    if mode == Mode::Create && !path.try_exists().map_err(failed)? {
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        // Unlike `create_new`, this follows a link that leads nowhere yet, as SQLite does.
        options.write(true).create(true).truncate(false).open(path).map_err(failed)?;
    }
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    Ok(Connection::open_with_flags(path, flags)?)
}

/// SQLite keeps its side files by the file that a link leads to.
fn has_beside(path: &Path, suffix: &str) -> bool {
    let mut beside = path.canonicalize().unwrap_or_default().into_os_string();
    beside.push(suffix);
    Path::new(&beside).exists()
}

/// Whether the header has our mark, whatever a journal says. It is read through SQLite, because
/// closing a file of our own opening would drop this process's locks on it.
fn is_marked(path: &Path) -> bool {
    let mark = open_immutable(path)
        .and_then(|file| file.pragma_query_value(None, "application_id", |row| row.get(0)));
    mark == Ok(APPLICATION_ID)
}

/// Reads the file alone, with no locks and no side files.
fn open_immutable(path: &Path) -> rusqlite::Result<Connection> {
    let bytes = path.as_os_str().as_encoded_bytes().iter();
    let uri =
        format!("file:{}?immutable=1", String::from_iter(bytes.map(|it| format!("%{it:02X}"))));
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
    Connection::open_with_flags(uri, flags)
}

/// Opens a store for reading, if `fault` says that its side files cannot be made, as in a read-only
/// folder. Without a log beside it no writer has it open, so the file holds everything.
pub(super) fn connect_read_only(path: &Path, fault: &Fault) -> Option<Connection> {
    let Fault::Sqlite(error) = fault else { return None };
    let code = error.sqlite_error_code()?;
    let is_whole = !has_beside(path, "-wal") && !has_beside(path, "-journal");
    let is_barred = matches!(code, ErrorCode::ReadOnly | ErrorCode::CannotOpen);
    let connection = (is_whole && is_barred).then(|| open_immutable(path).ok())??;
    match version_of(&connection).ok()? {
        BLANK => None,
        VERSION => Some(connection),
        _ => read_as_current(&connection).ok().map(|()| connection),
    }
}

/// The refusal of a store that a newer release wrote, if this is one.
pub(crate) fn too_new(connection: &Connection) -> Option<StoreError> {
    let refusal = version_of(connection).err().map(Fault::into_error);
    refusal.filter(|error| matches!(error, StoreError::Newer(_)))
}

/// The version of the tables. It fails for another program's file, and for a newer release's.
fn version_of(connection: &Connection) -> Result<i32, Fault> {
    let sql = "SELECT application_id, user_version, EXISTS (SELECT 1 FROM sqlite_schema)
               FROM pragma_application_id, pragma_user_version";
    match connection.query_row(sql, [], |row| row.try_into())? {
        (0, 0, false) => Ok(BLANK),
        (APPLICATION_ID, version @ 1..=VERSION, _) => Ok(version),
        (APPLICATION_ID, version, _) if version > VERSION => Err(StoreError::Newer(version).into()),
        _ => Err(StoreError::Foreign.into()),
    }
}

/// SQLite does not wait for the lock that this needs.
fn turn_to_wal(connection: &Connection) -> Result<(), Fault> {
    let mut tries = 0;
    while let Err(error) = connection.pragma_update(None, "journal_mode", "WAL") {
        if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || !wait(tries) {
            return Err(error.into());
        }
        tries += 1;
    }
    Ok(())
}

/// Creates or migrates the tables. Other processes may be doing the same.
fn bring_up_to_date(connection: &mut Connection) -> Result<(), Fault> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let version = version_of(&transaction)?;
    if version < VERSION {
        migrate(&transaction, version)?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    }
    Ok(transaction.commit()?)
}

/// Waits for a lock, about a minute in all. SQLite's own pauses grow, so that the writer that has
/// waited longest is the least likely to get it.
pub(super) fn wait(tries: i32) -> bool {
    thread::sleep(Duration::from_micros(fastrand::u64(1_000..9_000)));
    tries < 12_000
}
