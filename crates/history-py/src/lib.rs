//! The native half of the Python package, imported as `history_agent._native`.
//!
//! JSON crosses the border as text, and every call that may take time returns a `Job`.
//! No thread of ours takes the GIL, and no Python code runs beneath a Rust frame. An interpreter
//! that exits ends its other threads wherever they are, which Rust frames would not survive.
#![allow(missing_debug_implementations, reason = "no Rust code can use these types")]

mod compactor;
mod connection;
mod conversation;
mod embedder;
mod failure;
mod found;
mod job;
mod owner;
mod process;
mod proxy;
mod question;
mod session;
mod store;
mod summarizer;
mod times;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// The native half of `history_agent`. It is private, and may change in any release.
#[pyo3::pymodule(gil_used = true)]
mod _native {
    #[pymodule_export]
    use crate::{
        compactor::{Compactor, Fitted},
        conversation::{Context, Conversation, recall_placeholder, recall_tool},
        failure::Refused,
        job::{Job, next_ready},
        owner::Owner,
        process::{after_fork, before_fork},
        proxy::{Exchange, Proxy, Tap, is_overflow, refuses_thinking},
        question::{Question, Texts},
        session::Session,
        store::Store,
    };

    #[pymodule_export]
    const RECALL_NAME: &str = history_agent::Recall::NAME;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

/// A panic elsewhere leaves none of our locked values half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
