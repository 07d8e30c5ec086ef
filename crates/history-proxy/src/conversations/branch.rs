//! One branch of a conversation, and the lock at which its concurrent requests wait.

use std::sync::{Mutex, MutexGuard};

use history_agent::Session;

use crate::{lock, saving::Previous};

/// A clone is a new branch that starts where this one stands.
#[derive(Clone)]
pub(crate) struct Branch {
    pub session: Session,
    /// The size of the model's context that the session was started with, if the upstream had
    /// named one.
    pub context: Option<u64>,
    /// What the latest accepted prompt left for the estimate of savings.
    pub previous: Option<Previous>,
}

#[derive(Default)]
pub(crate) struct BranchLock {
    /// Held for as long as a prompt is being made.
    turn: Mutex<()>,
    /// Held only for moments. It is empty before the first turn, and during each.
    branch: Mutex<Option<Branch>>,
}

impl BranchLock {
    /// Waits until no other prompt is being made, and hands the branch to `work`. If that panics,
    /// the branch is lost rather than left half changed.
    pub fn work<T>(&self, work: impl FnOnce(Option<Branch>) -> (Branch, T)) -> T {
        let _turn = self.wait();
        let taken = lock(&self.branch).take();
        let (branch, outcome) = work(taken);
        *lock(&self.branch) = Some(branch);
        outcome
    }

    /// Waits until no prompt is being made, and keeps it so while the guard lives.
    pub fn wait(&self) -> MutexGuard<'_, ()> {
        lock(&self.turn)
    }

    /// Never waits long, so it may be called as a reply passes. `None` means that another request
    /// is working on the branch.
    pub fn peek<T>(&self, act: impl FnOnce(&mut Branch) -> T) -> Option<T> {
        lock(&self.branch).as_mut().map(act)
    }
}
