//! Small inputs on which trimmers tend to go wrong, with the right results.
#![allow(clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;
mod cutting;
#[cfg(feature = "model")]
mod model;
mod reducing;
