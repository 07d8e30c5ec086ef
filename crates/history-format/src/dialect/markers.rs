//! How a format marks what the provider should cache.

use std::ops::Range;

use crate::item::Item;
use crate::json::{Json, Object};
use crate::model::Facts;

/// Where markers go, and how many may stay, is the same for every format that has them.
pub(crate) trait Markers: Sync {
    /// The field that holds a marker's settings. JSON that lacks this word has no marker.
    fn key(&self) -> &'static str;

    /// The settings of the markers among the tools and in the system prompt.
    fn in_preamble<'a>(&self, body: &Object<'a>) -> Vec<Json<'a>>;

    /// The settings of a marker on the request itself, which stands for one on its last block.
    fn on_request<'a>(&self, _body: &Object<'a>) -> Option<Json<'a>> {
        None
    }

    /// Those in `item`, in order.
    fn in_message<'a>(&self, item: &Item<'a>) -> Vec<Marker<'a>>;

    /// The message with a marker as near to its end as the model allows, if it allows one.
    fn mark_message(&self, facts: &Facts, item: &Item<'_>, life: Life) -> Option<String>;

    /// A field of `body` and its new value, with a marker at the end of the system prompt or else
    /// of the tools.
    fn mark_preamble(
        &self,
        facts: &Facts,
        body: &Object<'_>,
        life: Life,
    ) -> Option<(&'static str, String)>;

    /// How many markers `body` has outside its messages.
    fn count_in_request(&self, body: &Object<'_>) -> usize {
        self.in_preamble(body).len() + usize::from(self.on_request(body).is_some())
    }
}

pub(crate) struct Marker<'a> {
    pub settings: Json<'a>,
    /// The bytes of the message to replace in order to remove it, and what to put there.
    pub removal: (Range<usize>, String),
    /// Why the provider refuses it in this place, if it does.
    pub fault: Option<&'static str>,
}

/// How long a marked prefix stays in the cache.
#[derive(Clone, Copy)]
pub(crate) enum Life {
    Usual,
    Hour,
}

impl Life {
    /// The settings of a marker of the type `kind`.
    pub fn settings(self, kind: &str) -> String {
        match self {
            Self::Usual => format!(r#"{{"type":"{kind}"}}"#),
            Self::Hour => format!(r#"{{"type":"{kind}","ttl":"1h"}}"#),
        }
    }
}
