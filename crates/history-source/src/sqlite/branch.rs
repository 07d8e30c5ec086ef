//! The branches of the Agents SDK's `AdvancedSQLiteSession`. All of a session's branches keep their
//! messages in one table, and `message_structure` says which belong to which.

use rusqlite::{Connection, types::Value};

use super::SqliteError;
use super::error::{database, names};

/// Picks a branch's rows, given the session and the branch.
pub(super) const FILTER: &str =
    "id IN (SELECT message_id FROM message_structure WHERE session_id IS ? AND branch_id = ?)";

/// Whether the file has branches for the messages in `table`.
pub(super) fn exist(connection: &Connection, table: &str) -> Result<bool, SqliteError> {
    let sql = "SELECT EXISTS (SELECT 1 FROM pragma_table_info('message_structure') WHERE name = 'branch_id')
        AND NOT EXISTS (SELECT 1 FROM pragma_foreign_key_list('message_structure')
                        WHERE \"from\" = 'message_id' AND \"table\" != ?1 COLLATE NOCASE)";
    connection.query_row(sql, [table], |row| row.get(0)).map_err(database)
}

/// The branch to read: the one `wanted`, or else `main`, as the SDK does. A session that a plain
/// `SQLiteSession` wrote has none.
pub(super) fn choose(
    connection: &Connection,
    session: &Value,
    wanted: Option<&str>,
) -> Result<Option<String>, SqliteError> {
    let sql = "SELECT DISTINCT branch_id FROM message_structure WHERE session_id IS ?1 ORDER BY 1";
    let all = connection.prepare(sql).and_then(|mut statement| {
        statement.query_map([session], |row| row.get(0))?.collect::<Result<Vec<String>, _>>()
    });
    let (all, branch) = (all.map_err(database)?, wanted.unwrap_or("main"));
    match all.iter().find(|known| *known == branch) {
        None if wanted.is_some() || !all.is_empty() => Err(SqliteError::Mapping(format!(
            "the session has no branch {branch:?}; choose one as SESSION@BRANCH from: {}",
            names(&all)
        ))),
        found => Ok(found.cloned()),
    }
}
