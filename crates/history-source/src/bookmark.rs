//! The place at which a load stopped, from which it can be resumed.

use serde::{Deserialize, Serialize};

use crate::{Order, walk::Walk};

/// A place in a load, which can be serialized and resumed on the same source.
///
/// The bookmark of an unfinished load holds the messages not yet handed out, and the ids of the
/// rest. That of a finished load holds only its newest few hundred ids. Either holds cursors as the server
/// gave them, so store it as carefully as the conversation.
#[derive(Clone, Serialize, Deserialize, derive_more::Debug)]
// A cursor may be a URL with a key in it.
#[debug("Bookmark {{ pages: {}, records: {}, .. }}", walk.passed(), walk.waiting().len())]
pub struct Bookmark {
    version: Version,
    pub(crate) walk: Walk,
    /// The order to hand records out in.
    pub(crate) order: Order,
}

#[derive(Clone, Serialize, Deserialize)]
enum Version {
    #[serde(rename = "1")]
    One,
}

impl Bookmark {
    pub(crate) fn new(walk: Walk, order: Order) -> Self {
        Self { version: Version::One, walk, order }
    }
}
