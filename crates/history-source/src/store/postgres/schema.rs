//! Finds the store's tables, creates or migrates them, and refuses any others.

use tokio_postgres::types::Type;

use super::migrate::migrate;
use super::pool::{Lease, Pool, column};
use crate::store::{StoreError, sql::VERSION};

const TABLES: [&str; 5] = [
    "history_store",
    "history_conversations",
    "history_messages",
    "history_batches",
    "history_vectors",
];

/// "Hist", as the key of an advisory lock.
const MIGRATING: &str = "SELECT pg_advisory_xact_lock(x'48697374'::bigint)";

/// Each table that has one of these names, and whether it has our version's column.
const FOUND: &str = "
    SELECT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = 'history_version')
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname = ANY (current_schemas(false)) AND relname = ANY ($1)";

/// The version of a database that has none of the tables.
const BLANK: i32 = 0;

/// A store of the current version is only read, so a replica or a role that may not write will do.
pub(super) async fn open(pool: &Pool, create: bool) -> Result<(), StoreError> {
    let db = pool.begin().await?;
    match version_of(&db).await? {
        VERSION => {}
        BLANK if !create => return Err(StoreError::Foreign),
        _ => {
            // Other processes may be doing the same.
            db.script(MIGRATING).await?;
            let version = version_of(&db).await?;
            if version < VERSION {
                migrate(&db, version).await.map_err(|error| explained(error, version))?;
            }
        }
    }
    db.commit().await
}

/// The version of the tables. It fails for another program's, and for a newer release's.
async fn version_of(db: &Lease) -> Result<i32, StoreError> {
    let found = db.query(FOUND, &[(&&TABLES[..], Type::TEXT_ARRAY)]).await?;
    if found.is_empty() {
        return Ok(BLANK);
    }
    if !found.iter().any(|row| column(row, 0).unwrap_or(false)) {
        return Err(StoreError::Foreign);
    }
    let rows = db.query("SELECT history_version FROM history_store", &[]).await?;
    match rows.first().and_then(|row| column(row, 0).ok()) {
        Some(version @ 1..=VERSION) => Ok(version),
        Some(version) if version > VERSION => Err(StoreError::Newer(version)),
        _ => Err(StoreError::Foreign),
    }
}

/// Someone who only wanted to read would not expect to be refused a write.
fn explained(error: StoreError, version: i32) -> StoreError {
    match error {
        StoreError::Storage(cause) if version != BLANK => {
            let advice = "open the store once on the primary, as the role that owns its tables";
            let text =
                format!("cannot migrate the tables from version {version} ({cause}); {advice}");
            StoreError::Storage(text.into())
        }
        other => other,
    }
}
