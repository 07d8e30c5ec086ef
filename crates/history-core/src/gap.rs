//! What is known of the messages that are not loaded, and which of them a plan needs.

use alloc::{string::String, vec::Vec};

use crate::Role;

/// Something that a message can be seen to have without counting it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clue {
    /// This role. A repair can make a tool's message or an [`Other`](Role::Other) anywhere, so in
    /// a provider's JSON those two pass over nothing.
    Role(Role),
    /// This id.
    Id(String),
    /// A provider's [compaction item](crate::Part::Compaction).
    Compaction,
    /// A change of the tools or the configuration, which holds for all that follows it.
    Setting,
}

/// Any number of messages that are not loaded, for [`Rules::plan_partial`](crate::Rules::plan_partial).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gap {
    pub(crate) before: usize,
    lacks: Vec<Clue>,
}

/// What must be loaded before a plan is certain.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Need {
    /// The index, among the gaps, of the one that it lies in.
    pub gap: usize,
    /// The side of that gap to load from.
    pub side: Side,
    /// If a pin is being sought, what it has. Messages without that can be passed over.
    pub clue: Option<Clue>,
}

/// One of a gap's two sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Its oldest messages.
    Older,
    /// Its newest messages.
    Newer,
}

impl Gap {
    /// A gap just before the loaded message at `index`, or at the end if there is none.
    pub fn before(index: usize) -> Self {
        Self { before: index, lacks: Vec::new() }
    }

    /// Says that no message in it has `clue`, so that a pin with it is not sought there.
    #[must_use]
    pub fn without(mut self, clue: Clue) -> Self {
        self.lacks.push(clue);
        self
    }

    pub(crate) fn may_hold(&self, clue: Option<&Clue>) -> bool {
        clue.is_none_or(|clue| !self.lacks.contains(clue))
    }
}
