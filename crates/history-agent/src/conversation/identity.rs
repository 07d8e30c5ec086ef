//! Remembers which conversation a handle was opened on, so that a push cannot revive a deleted one.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use history_source::store::State;

use super::checkpoint::StoredCheckpoint;

/// The serial that a conversation began with, from the moment when a handle or one of its clones
/// first saw it in the store. Undoing and redacting do not change that serial.
#[derive(Default)]
pub(super) struct Identity(Mutex<Arc<OnceLock<u64>>>);

impl Identity {
    /// Remembers the conversation that is in `state`, if it is the first that is seen.
    pub fn observe(&self, state: &State) {
        if state.serial != 0 {
            self.origin().get_or_init(|| origin_of(state).unwrap_or(state.serial));
        }
    }

    /// The serial that the conversation began with, if one has been seen.
    pub fn seen(&self) -> Option<u64> {
        self.origin().get().copied()
    }

    /// Lets this handle begin a new conversation. Its clones still remember the old one.
    pub fn forget(&self) {
        *self.origin() = Arc::default();
    }

    fn origin(&self) -> MutexGuard<'_, Arc<OnceLock<u64>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Clone for Identity {
    fn clone(&self) -> Self {
        Self(Mutex::new(Arc::clone(&self.origin())))
    }
}

/// Whether the conversation that began as `seen` is gone, or another has taken its name.
pub(super) fn was_deleted(seen: u64, state: &State) -> bool {
    // A checkpoint that cannot be read hides the origin, and is no reason to refuse a message.
    seen != state.serial && origin_of(state).is_some_and(|it| it != seen)
}

/// The serial that the conversation in `state` began with, or 0 if there is no conversation.
fn origin_of(state: &State) -> Option<u64> {
    StoredCheckpoint::read(state).ok().map(|checkpoint| checkpoint.origin(state))
}
