//! Leaves a store alone while it does not answer, so that not every request has to wait for it.

use std::{sync::Arc, time::Duration};

use history_agent::store::{State, Store, StoreError};
use tokio::sync::watch;

/// How long to wait after the store has failed a probe.
const PROBE_INTERVAL: Duration = Duration::from_secs(5);

/// Whether the store is locked or out of reach. Clones share that.
#[derive(Clone, Default)]
pub(super) struct Outage(watch::Sender<bool>);

impl Outage {
    pub fn is_on(&self) -> bool {
        *self.0.borrow()
    }

    /// Completes once there is an outage.
    pub async fn begun(&self) {
        self.0.subscribe().wait_for(|is_on| *is_on).await.ok();
    }

    /// Begins an outage, which ends when a probe in the background finds that `store` works again.
    pub fn begin(&self, store: &Arc<dyn Store>) {
        if self.0.send_replace(true) {
            return;
        }
        let (is_on, store) = (self.0.clone(), Arc::downgrade(store));
        tokio::spawn(async move {
            // No conversation is in this state, so the save takes the write lock and changes nothing.
            let nobodys = State::default();
            while let Some(store) = store.upgrade()
                && let Err(StoreError::Unavailable(_)) = store.save("proxy", &nobodys, "").await
            {
                tokio::time::sleep(PROBE_INTERVAL).await;
            }
            is_on.send_replace(false);
        });
    }
}
