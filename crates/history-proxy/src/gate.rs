//! Bounds how many threads count and compact at the same moment.
//!
//! Each needs megabytes of scratch space, and the tokenizer keeps its part for good. So without a
//! bound, a burst of requests would take far more memory than their conversations, and end no sooner.

use std::sync::{Condvar, LazyLock, Mutex, PoisonError};
use std::{future::poll_fn, pin::pin, thread::available_parallelism};

use tokio::runtime::Handle;

use crate::lock;

/// There are more places than cores, so that a few long histories do not hold up the short ones.
static FREE: LazyLock<Mutex<usize>> =
    LazyLock::new(|| Mutex::new(available_parallelism().map_or(1, usize::from) + 3));
static FREED: Condvar = Condvar::new();

struct Place;

impl Drop for Place {
    fn drop(&mut self) {
        *lock(&FREE) += 1;
        FREED.notify_one();
    }
}

/// Blocks until there is a place for `work`, which must itself wait for nothing.
pub(crate) fn compute<T>(work: impl FnOnce() -> T) -> T {
    let free = FREED.wait_while(lock(&FREE), |free| *free == 0);
    *free.unwrap_or_else(PoisonError::into_inner) -= 1;
    let _place = Place;
    work()
}

/// Blocks until `future` is done. It has no place while it waits, as for a summarizing model.
pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    Handle::current().block_on(poll_fn(|cx| compute(|| future.as_mut().poll(cx))))
}
