//! Deletes the proxy's records from the store once they are old, since they quote conversations.

use std::sync::Arc;
use std::time::Duration;

use history_agent::store::{Listed, Store, StoreError};
use serde::Deserialize;
use serde_json::json;

use super::records::{NAME_PREFIX, Record, Records, now};

/// How often the store is searched for old records.
const INTERVAL: Duration = Duration::from_hours(1);

/// How many names are listed at a time.
const PAGE: usize = 1_000;

/// Has old records deleted in the background, now and for as long as `records` lives. Only the first
/// call does anything.
pub(crate) fn start_expiry(
    records: &Records,
    lifetime: Duration,
    warn: &Arc<dyn Fn(&str) + Send + Sync>,
) {
    records.expiry.call_once(|| {
        let (store, warn) = (Arc::downgrade(&records.store), Arc::clone(warn));
        tokio::spawn(async move {
            while let Some(store) = store.upgrade() {
                if let Err(error) = delete_expired(&*store, lifetime).await {
                    warn(&format!("old records were not deleted: {error}"));
                }
                drop(store);
                tokio::time::sleep(INTERVAL).await;
            }
        });
    });
}

async fn delete_expired(store: &dyn Store, lifetime: Duration) -> Result<(), StoreError> {
    let (mut after, mut expired) = (NAME_PREFIX.to_owned(), Vec::new());
    loop {
        let page = store.list(&after, PAGE).await?;
        for listed in page.iter().filter(|listed| is_record(listed)) {
            if has_expired(store, &listed.name, lifetime).await? {
                expired.push(listed.name.clone());
            }
        }
        match page.last().filter(|last| last.name.starts_with(NAME_PREFIX)) {
            Some(last) => after = last.name.clone(),
            None => break,
        }
    }
    if expired.is_empty() { Ok(()) } else { store.delete_all(&expired).await }
}

/// The store may also hold the user's own conversations, which must never be deleted.
fn is_record(listed: &Listed) -> bool {
    let is_hash = |hash: &str| hash.len() == 64 && hash.bytes().all(|it| it.is_ascii_hexdigit());
    listed.messages == 1 && listed.name.strip_prefix(NAME_PREFIX).is_some_and(is_hash)
}

/// A record from a release that wrote no time is given the present one. A damaged record is
/// replaced by the time alone.
async fn has_expired(
    store: &dyn Store,
    name: &str,
    lifetime: Duration,
) -> Result<bool, StoreError> {
    /// What records of every version have in common.
    #[derive(Deserialize)]
    struct Dated {
        saved_at: u64,
    }

    let Some(state) = store.state(name).await? else { return Ok(false) };
    // It is being written just now, and quotes nothing yet.
    let Some(json) = &state.checkpoint else { return Ok(false) };
    if let Ok(Dated { saved_at }) = serde_json::from_str(json) {
        return Ok(now().saturating_sub(saved_at) >= lifetime.as_secs());
    }
    let dated = serde_json::from_str(json)
        .and_then(|record| serde_json::to_string(&Record { saved_at: Some(now()), ..record }));
    let dated = dated.unwrap_or_else(|_| json!({"saved_at": now()}).to_string());
    store.save(name, &state, &dated).await?;
    Ok(false)
}
