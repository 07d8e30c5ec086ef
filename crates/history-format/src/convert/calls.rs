//! Gives each call an id, and each result the id and the name of its call.
//!
//! Gemini's calls need no id, but its results need the tool's name. In the other formats it is the
//! other way round. Some servers also use the same id in every reply, which Anthropic refuses.

use std::collections::HashSet;

use history_core::OpenCalls;

#[derive(Default)]
pub(super) struct Calls {
    open: OpenCalls<Key, Written>,
    taken: HashSet<String>,
}

/// A call as it is in the new format.
pub(super) struct Written {
    pub id: String,
    pub name: String,
    /// Whether it came with another id, or with none.
    pub has_new_id: bool,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Id(String),
    Name(String),
}

impl Calls {
    /// Notes a call that is sent as it came.
    pub fn keep(&mut self, id: &str, name: &str) {
        self.add(id, Written { id: id.into(), name: name.into(), has_new_id: false });
    }

    /// Notes a call that is converted, and returns its id. A new id is made from `label`, which
    /// says where the call is, so that it is the same however the conversation goes on.
    pub fn convert(&mut self, id: &str, name: &str, label: &str) -> String {
        let new = match id {
            "" => format!("call_{label}"),
            _ if self.taken.contains(id) => format!("{id}_{label}"),
            _ => id.into(),
        };
        self.add(id, Written { id: new.clone(), name: name.into(), has_new_id: new != id });
        new
    }

    fn add(&mut self, old_id: &str, call: Written) {
        let id = if old_id.is_empty() { &call.name } else { old_id };
        self.taken.insert(call.id.clone());
        self.open.add([Key::Id(id.into()), Key::Name(call.name.clone())], call);
    }

    /// Notes that someone other than the model speaks.
    pub fn end_reply(&mut self) {
        self.open.end_reply();
    }

    /// The call that a result with this id and this name answers. Either may be empty.
    pub fn answer(&mut self, id: &str, name: &str) -> Option<Written> {
        let first = if id.is_empty() { Key::Name(name.into()) } else { Key::Id(id.into()) };
        self.open.answer([first, Key::Id(name.into())])
    }
}
