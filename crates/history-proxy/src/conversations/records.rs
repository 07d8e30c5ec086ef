//! Keeps sessions in a store, where other replicas find them by the history alone.
//!
//! A session is filed under the hash of its history's first 1, 2, 4, 8… messages, whichever is the
//! most that it has. So a reader has few places to look in, and a conversation leaves few rows.
//! `docs/checkpoints.md` describes them.

use std::sync::{Arc, Once};
use std::time::{Duration, SystemTime};

use history_agent::History;
use history_agent::store::{Batch, Entry, Store, StoreError};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::sync::{OwnedRwLockReadGuard, RwLock};

use super::{Scope, outage::Outage};

/// A change of shape or meaning needs a new version, and a way from the old.
const VERSION: u64 = 1;

/// A request goes on without a store that takes longer than this.
const PATIENCE_TO_LOAD: Duration = Duration::from_secs(2);
const PATIENCE_TO_SAVE: Duration = Duration::from_secs(10);

/// Each save holds a thread. Beyond this many at once a save is left out, and the next reply's
/// makes up for it.
const MOST_SAVES: u32 = 64;

/// How the name of each record starts.
pub(super) const NAME_PREFIX: &str = "proxy-";

/// A store has no conversation without a message.
const LABEL: &str = r#"{"role":"system","content":"This holds a checkpoint of the proxy."}"#;

#[derive(Clone)]
pub(crate) struct Records {
    pub(super) store: Arc<dyn Store>,
    /// Starts the deletion of old records.
    pub(super) expiry: Arc<Once>,
    outage: Outage,
    /// Each save that is under way holds it for reading.
    saves: Arc<RwLock<()>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Record<'a> {
    pub version: u64,
    /// In seconds since 1970. Early releases did not write it.
    pub saved_at: Option<u64>,
    /// How many messages the request had, and their hash.
    pub messages: usize,
    pub hash: &'a str,
    #[serde(borrow)]
    pub session: &'a RawValue,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum RecordError {
    #[error("the store failed: {0}")]
    Store(#[from] StoreError),
    #[error("the store did not answer in time, so requests go on without it until it does")]
    Late(#[from] tokio::time::error::Elapsed),
    #[error("a checkpoint in the store is damaged, or needs a newer release")]
    Unreadable,
}

impl Records {
    pub fn new(store: Arc<dyn Store>) -> Self {
        let saves = Arc::new(RwLock::with_max_readers((), MOST_SAVES));
        Self { store, expiry: Arc::new(Once::new()), outage: Outage::default(), saves }
    }

    /// The checkpoint of a session that has followed `history` further than the `known` messages.
    /// If none are known, that of another branch will do, for the compactions that the two share.
    pub async fn load(
        &self,
        scope: Scope,
        history: &History,
        known: usize,
    ) -> Result<Option<String>, RecordError> {
        let find = async {
            for anchor in anchors(history).take_while(|anchor| anchor * 2 > known) {
                let state = self.store.state(&name(scope, history, anchor)).await?;
                if let Some(json) = state.and_then(|state| state.checkpoint) {
                    let record: Record<'_> =
                        serde_json::from_str(&json).map_err(|_| RecordError::Unreadable)?;
                    if record.version != VERSION {
                        return Err(RecordError::Unreadable);
                    }
                    let is_further =
                        record.messages > known && record.hash == hash(history, record.messages);
                    return Ok((is_further || known == 0).then(|| record.session.get().into()));
                }
            }
            Ok(None)
        };
        self.attempt(PATIENCE_TO_LOAD, find).await
    }

    /// Files the `checkpoint` of the session that follows `history`. It is asked for only once the row
    /// has been read, so that of two saves in a race the one that wins is not the older.
    pub async fn save(
        &self,
        scope: Scope,
        history: &History,
        checkpoint: impl Fn() -> Option<String>,
    ) -> Result<(), RecordError> {
        let name = name(scope, history, anchors(history).next().unwrap_or_default());
        let (messages, hash) = (history.len(), &hash(history, history.len()));
        let write = async {
            loop {
                let Some(seen) = self.store.state(&name).await? else {
                    self.store
                        .append(&name, Batch::new([Entry::new(LABEL).with_id("proxy")]))
                        .await?;
                    continue;
                };
                let session = checkpoint().and_then(|json| RawValue::from_string(json).ok());
                let Some(session) = session.as_deref() else { return Ok(()) };
                let saved_at = Some(now());
                let record = Record { version: VERSION, saved_at, messages, hash, session };
                let json = serde_json::to_string(&record).map_err(|_| RecordError::Unreadable)?;
                if self.store.save(&name, &seen, &json).await? {
                    return Ok(());
                }
            }
        };
        self.attempt(PATIENCE_TO_SAVE, write).await
    }

    /// Does `work` on the store within `patience`. During an outage it gives the default at once.
    async fn attempt<T: Default>(
        &self,
        patience: Duration,
        work: impl Future<Output = Result<T, RecordError>>,
    ) -> Result<T, RecordError> {
        let outcome = tokio::select! {
            biased;
            () = self.outage.begun() => return Ok(T::default()),
            outcome = tokio::time::timeout(patience, work) => outcome,
        };
        let outcome = outcome.unwrap_or_else(|late| Err(late.into()));
        if let Err(RecordError::Late(_) | RecordError::Store(StoreError::Unavailable(_))) = outcome
        {
            self.outage.begin(&self.store);
        }
        outcome
    }

    /// What a save holds for as long as [`flush`](Self::flush) is to wait for it. `None` means that
    /// the save is to be left out.
    pub fn begin_save(&self) -> Option<OwnedRwLockReadGuard<()>> {
        Arc::clone(&self.saves).try_read_owned().ok().filter(|_| !self.outage.is_on())
    }

    pub async fn flush(&self) {
        drop(self.saves.write().await);
    }
}

/// The time as a record holds it: in seconds since 1970.
pub(super) fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

/// The powers of two up to the history's length, largest first.
fn anchors(history: &History) -> impl Iterator<Item = usize> {
    history.len().checked_ilog2().into_iter().flat_map(|most| (0..=most).rev()).map(|log| 1 << log)
}

fn name(scope: Scope, history: &History, anchor: usize) -> String {
    format!("{NAME_PREFIX}{}", scope.with(hash(history, anchor)).to_hex())
}

fn hash(history: &History, messages: usize) -> String {
    history.hash(messages).map(|hash| format!("{hash:032x}")).unwrap_or_default()
}
