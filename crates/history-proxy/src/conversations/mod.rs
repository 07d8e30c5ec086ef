//! Finds the conversation that a request belongs to. Clients send no id, so the history tells.
//!
//! A wrong guess costs only time and summaries: a `Session` gives the right prompt for whatever
//! history it is handed.

mod expiry;
mod follower;
mod memory;
mod outage;
mod scope;
mod seat;
mod shelf;
mod trail;

pub(crate) use follower::{Compactors, Follower};
pub(crate) use memory::{Claim, Extent, Memory};
pub(crate) use scope::Scope;
pub(crate) use seat::Seat;
pub(crate) use shelf::{Shelf, ShelfError};
pub(crate) use trail::{Spellings, Trail};
