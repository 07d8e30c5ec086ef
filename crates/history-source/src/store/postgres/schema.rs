//! Finds the store's tables, or creates them, and refuses any others.

use tokio_postgres::types::Type;

use super::pool::{Pool, column};
use crate::store::{StoreError, VERSION};

const TABLES: [&str; 4] =
    ["history_store", "history_conversations", "history_messages", "history_batches"];

/// "Hist", as the key of an advisory lock.
const CREATING: &str = "SELECT pg_advisory_xact_lock(x'48697374'::bigint)";

/// Each table that has one of these names, and whether it has our version's column.
const FOUND: &str = "
    SELECT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = 'history_version')
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE nspname = ANY (current_schemas(false)) AND relname = ANY ($1)";

/// A store that is there is only read, so a replica or a role that may not write will do.
pub(super) async fn open(pool: &Pool, create: bool) -> Result<(), StoreError> {
    let names = [(&&TABLES[..] as _, Type::TEXT_ARRAY)];
    let mut found = pool.query(FOUND, &names).await?;
    if found.is_empty() && create {
        // Other processes may be doing the same.
        let creating = pool.begin().await?;
        creating.script(CREATING).await?;
        if creating.query(FOUND, &names).await?.is_empty() {
            creating.script(include_str!("schema.sql")).await?;
        }
        found = creating.query(FOUND, &names).await?;
        creating.commit().await?;
    }
    if !found.iter().any(|row| column(row, 0).unwrap_or(false)) {
        return Err(StoreError::Foreign);
    }
    let rows = pool.query("SELECT history_version FROM history_store", &[]).await?;
    match rows.first().and_then(|row| column(row, 0).ok()) {
        Some(VERSION) => Ok(()),
        Some(version) if version > VERSION => Err(StoreError::Newer(version)),
        _ => Err(StoreError::Foreign),
    }
}
