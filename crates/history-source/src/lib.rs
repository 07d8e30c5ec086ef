#![doc = include_str!("../README.md")]

#[cfg(feature = "conformance")]
pub mod conformance;
mod ends;
mod error;
mod guard;
#[cfg(feature = "http")]
pub mod http;
#[cfg(any(feature = "logs", feature = "sqlite"))]
mod langchain;
mod loader;
#[cfg(feature = "logs")]
pub mod logs;
mod memory;
mod reader;
mod retry;
mod source;
#[cfg(feature = "sqlite")]
pub mod sqlite;
#[cfg(feature = "store")]
pub mod store;
#[cfg(any(feature = "http", feature = "logs", feature = "sqlite"))]
mod text;
mod walk;

/// Put this on an implementation of [`PageSource`].
pub use async_trait::async_trait;
pub use ends::Ends;
pub use error::{Failure, LoadError, SourceError};
/// What [`Loader::stream`] gives: the trait of `futures` 0.3.
pub use futures_util::Stream;
pub use loader::{Loaded, Loader, Progress};
pub use memory::{Fault, MemorySource};
pub use reader::{Bookmark, Reader};
pub use retry::Retry;
pub use source::{Order, Page, PageSource, Record};
