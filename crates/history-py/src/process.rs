//! What belongs to one process, and how a fork is survived.
//!
//! A child has none of its parent's threads, so it starts a runtime of its own, and never uses or
//! drops what was tied to the parent's.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockWriteGuard, Weak, mpsc};
use std::{future, mem, pin::pin, process};

use pyo3::prelude::*;
use tokio::runtime::{self, Runtime};
use tokio::task::JoinHandle;

use crate::connection::{Closed, Connection};
use crate::{failure::Failure, lock, question::Ready};

/// The threads of this process, and what they share.
pub struct Process {
    runtime: Runtime,
    /// Held for reading whenever a job computes, so that a fork can wait until none does. The
    /// child would otherwise inherit locks that nobody will release, such as a vocabulary's.
    computing: RwLock<()>,
    /// The same for the proxy, which computes on threads of its own.
    pub exchanging: tokio::sync::RwLock<()>,
    /// The connections to SQLite files.
    pub files: Mutex<Vec<Weak<Connection>>>,
    /// What Python's watching thread has to act on.
    pub ready: (mpsc::Sender<Ready>, Mutex<mpsc::Receiver<Ready>>),
}

static CURRENT: PerProcess<&'static Process> = PerProcess::new();

impl Process {
    /// This process's, which is started on first use.
    pub fn current(py: Python<'_>) -> Result<&'static Self, Failure> {
        CURRENT.get(py, |_| {
            let mut builder = runtime::Builder::new_multi_thread();
            let runtime = builder.thread_name("history-agent").enable_all().build();
            let (sender, receiver) = mpsc::channel();
            Ok(&*Box::leak(Box::new(Self {
                runtime: runtime.map_err(Failure::internal)?,
                computing: RwLock::default(),
                exchanging: Default::default(),
                files: Mutex::default(),
                ready: (sender, Mutex::new(receiver)),
            })))
        })
    }

    /// Runs `work` on the runtime.
    pub fn spawn<F>(&'static self, work: F) -> JoinHandle<F::Output>
    where
        F: Future<Output: Send> + Send + 'static,
    {
        self.runtime.spawn(async move {
            let mut work = pin!(work);
            let step = future::poll_fn(|context| {
                let _computing = self.computing.read();
                work.as_mut().poll(context)
            });
            step.await
        })
    }
}

/// A value that each process makes for itself.
///
/// Its lock is only taken under the GIL, which a fork holds too, so no child finds it locked.
pub struct PerProcess<T>(Mutex<Option<(u32, T)>>);

impl<T: Clone> PerProcess<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// This process's value. If there is none yet, `make` is shown any inherited one.
    pub fn get(
        &self,
        _: Python<'_>,
        make: impl FnOnce(Option<&T>) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let (mut held, id) = (lock(&self.0), process::id());
        match &*held {
            Some((owner, value)) if *owner == id => Ok(value.clone()),
            inherited => {
                let value = make(inherited.as_ref().map(|(_, value)| value))?;
                mem::forget(held.replace((id, value.clone())));
                Ok(value)
            }
        }
    }

    fn own(&self, _: Python<'_>) -> Option<T> {
        let held = lock(&self.0);
        held.as_ref().filter(|(owner, _)| *owner == process::id()).map(|(_, value)| value.clone())
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        mem::forget(lock(&self.0).take_if(|(owner, _)| *owner != process::id()));
    }
}

/// Holds all jobs still until it is dropped.
struct Pause {
    _files: Vec<Closed>,
    _exchanging: tokio::sync::RwLockWriteGuard<'static, ()>,
    _computing: RwLockWriteGuard<'static, ()>,
}

thread_local! {
    static PAUSE: RefCell<Option<Pause>> = const { RefCell::new(None) };
}

/// Closes the SQLite files, and holds all jobs still.
///
/// SQLite remembers in memory which locks its process has. A child would inherit that belief but
/// not the locks, even on new connections, and could then lose writes.
#[pyfunction]
pub fn before_fork(py: Python<'_>) {
    let Some(process) = CURRENT.own(py) else { return };
    let files: Vec<Arc<_>> = lock(&process.files).iter().filter_map(Weak::upgrade).collect();
    let _files = files.iter().map(|file| process.runtime.block_on(file.close())).collect();
    let _exchanging = process.exchanging.blocking_write();
    let _computing = process.computing.write().unwrap_or_else(PoisonError::into_inner);
    PAUSE.set(Some(Pause { _files, _exchanging, _computing }));
}

/// Lets the parent's jobs go on. A child leaves them as they are.
#[pyfunction]
pub fn after_fork(py: Python<'_>) {
    let pause = PAUSE.take();
    if CURRENT.own(py).is_none() {
        mem::forget(pause);
    }
}
