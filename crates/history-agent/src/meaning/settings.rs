//! A compactor's embedder, and how long a call waits for it.

use std::{sync::Arc, time::Duration};

use history_policy::Embedder;

#[derive(Clone, Default)]
pub(crate) struct EmbeddingSettings {
    pub embedder: Option<Arc<dyn Embedder>>,
    /// How long any call waits for the embedder, if the user has said.
    pub timeout: Option<Duration>,
    pub keeps_secrets: bool,
}

/// The kind of call that waits for the embedder.
#[derive(Clone, Copy)]
pub(crate) enum Wait {
    /// Someone is waiting for a reply, and a later turn can use the vectors that come too late.
    Turn,
    /// No later call will use them, as in a single compaction or a replay.
    Once,
}

impl Wait {
    pub(super) fn default_limit(self) -> Duration {
        match self {
            Self::Turn => Duration::from_secs(2),
            Self::Once => Duration::from_secs(600),
        }
    }
}
