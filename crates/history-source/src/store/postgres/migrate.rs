//! Takes the tables from one version to the next.

use tokio_postgres::types::Type;

use super::pool::{Lease, column};
use crate::store::{StoreError, Words};

/// Brings the tables from `version` to the current one. A database without them has the version 0.
///
/// It all happens in the caller's transaction, so a process that dies leaves the old version whole.
pub(super) async fn migrate(db: &Lease, version: i32) -> Result<(), StoreError> {
    // A server's limit is meant for queries, and a large store takes longer than one of those.
    db.script("SET LOCAL statement_timeout = 0").await?;
    if version < 1 {
        db.script(include_str!("version1.sql")).await?;
    }
    if version < 2 {
        db.script(include_str!("version2.sql")).await?;
        stem_words(db).await?;
    }
    Ok(())
}

/// The table is locked by now, so a row stays at its address, the `ctid`. Rows are updated by that
/// and without a join, since a planner with stale statistics might scan the table for each page.
async fn stem_words(db: &Lease) -> Result<(), StoreError> {
    // Building the index anew is quicker than updating it.
    let start = "DROP INDEX history_messages_words;
                 DECLARE unstemmed NO SCROLL CURSOR FOR
                 SELECT ctid::text, array_to_string(words, ' ') FROM history_messages;
                 SET LOCAL enable_seqscan = off";
    let update = "UPDATE history_messages
                  SET words = string_to_array($2[array_position($1, ctid::text)], ' ')
                  WHERE ctid = ANY ($1::tid[])";
    let end = "CLOSE unstemmed;
               CREATE INDEX history_messages_words ON history_messages USING gin (words)";
    db.script(start).await?;
    loop {
        let (mut addresses, mut words) = (Vec::<String>::new(), Vec::new());
        for row in db.query("FETCH 256 FROM unstemmed", &[]).await? {
            addresses.push(column(&row, 0)?);
            words.push(Words::from_version_1(column(&row, 1)?).to_string());
        }
        if addresses.is_empty() {
            return db.script(end).await;
        }
        db.query(update, &[(&addresses, Type::TEXT_ARRAY), (&words, Type::TEXT_ARRAY)]).await?;
    }
}
