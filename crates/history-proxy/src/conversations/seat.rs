//! The place of a follower, which requests take turns at.

use std::sync::{Mutex, MutexGuard};

use super::Follower;
use crate::lock;

#[derive(Default)]
pub(crate) struct Seat {
    /// Held for as long as a prompt is being made.
    turn: Mutex<()>,
    /// Held only for moments. It is empty before the first turn, and during each.
    follower: Mutex<Option<Follower>>,
}

impl Seat {
    /// Waits for its turn, and lets `work` have the follower. After a panic there is none, rather
    /// than one that is half changed.
    pub fn work<T>(&self, work: impl FnOnce(Option<Follower>) -> (Follower, T)) -> T {
        let _turn = self.wait();
        let taken = lock(&self.follower).take();
        let (follower, outcome) = work(taken);
        *lock(&self.follower) = Some(follower);
        outcome
    }

    /// Waits until no prompt is being made, and keeps it so while the guard lives.
    pub fn wait(&self) -> MutexGuard<'_, ()> {
        lock(&self.turn)
    }

    /// Never waits long, so it may be called as a reply passes. `None` means that another request
    /// has the follower.
    pub fn peek<T>(&self, act: impl FnOnce(&mut Follower) -> T) -> Option<T> {
        lock(&self.follower).as_mut().map(act)
    }
}
