//! Finds the conversation that a request belongs to. Clients send no id, so the history tells.
//!
//! A wrong guess costs only time and summaries: a `Session` gives the right prompt for whatever
//! history it is handed.

mod branch;
mod expiry;
mod memory;
mod outage;
mod records;
mod scope;

pub(crate) use branch::{Branch, BranchLock};
pub(crate) use expiry::start_expiry;
pub(crate) use memory::{Claim, Memory};
pub(crate) use records::{RecordError, Records};
pub(crate) use scope::Scope;
