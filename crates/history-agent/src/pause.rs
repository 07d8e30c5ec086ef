//! A point at which long work can be cancelled.

use std::{future::poll_fn, task::Poll};

/// Returns to the executor once, on any runtime. A future that only computes cannot be dropped
/// until it is done, so a long history calls this between its turns.
pub(crate) async fn yield_now() {
    let mut has_yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut has_yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
