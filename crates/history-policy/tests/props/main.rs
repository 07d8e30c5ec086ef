//! The guarantees, over generated conversations, policies and budgets.
#![allow(clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;
mod cutting;
mod generate;
mod layers;
mod model;
mod reducing;
