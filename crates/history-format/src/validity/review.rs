//! Collects the flaws that the rules find in a history, each with its fix.

use std::{cell::OnceCell, collections::HashSet, ops::Range};

use history_core::Part;

use super::{Finding, Flaw};
use crate::item::{Item, Speaker};
use crate::json::{Json, Object, quote};
use crate::{Format, model::ServerRules};

/// The state of one pass over a history: its messages, and the flaws found so far.
#[derive(Default)]
pub(crate) struct Review<'a> {
    pub items: &'a [Item<'a>],
    pub rules: ServerRules,
    pub body: Object<'a>,
    pub(super) format: Format,
    /// How many of the first messages are what a cut has left. Their gaps are bridged only when
    /// they are sent, since a summary may yet come to stand in one.
    pub(super) already_cut: usize,
    /// The names of the request's tools, once they have been needed.
    pub(super) offered: OnceCell<HashSet<String>>,
    pub(super) flags: Vec<Flag>,
    /// For each answered call, the first and last message that lie after it and up to its result.
    pub(super) waits: Vec<(usize, usize)>,
    /// The first message with a call that may go on waiting for its result.
    pub(super) pending: Option<usize>,
    /// The calls at the end whose results are yet to come, once calls and results are in order.
    pub(super) awaited: Option<Vec<Part>>,
}

pub(crate) struct Flag {
    pub(super) finding: Finding,
    /// What the changes do, in words.
    pub(super) remedy: &'static str,
    pub(super) changes: Vec<Change>,
}

/// Positions are those of the history under review.
pub(crate) enum Change {
    Rewrite(usize, String),
    Remove(usize),
    /// Replaces these bytes of a message.
    Replace(usize, Range<usize>, String),
    /// Replaces or removes one block. A message that is left with none goes too.
    Block(usize, usize, Option<String>),
    /// Puts blocks ahead of a message's own.
    Prepend(usize, Vec<String>),
    Insert {
        before: usize,
        json: String,
    },
    Move {
        before: usize,
        from: usize,
    },
}

impl<'a> Review<'a> {
    pub(super) fn new(
        format: Format,
        rules: ServerRules,
        body: Object<'a>,
        items: &'a [Item<'a>],
    ) -> Self {
        Self { items, rules, body, format, ..Self::default() }
    }

    pub fn flag(&mut self, position: usize, kind: Flaw, text: impl Into<String>) -> &mut Flag {
        let finding = Finding { position, kind, text: text.into() };
        self.flags.push_mut(Flag { finding, remedy: "", changes: Vec::new() })
    }

    /// The change that puts `new` in the place of `old`, which lies in the message `at`.
    pub fn replace(&self, at: usize, old: Json<'_>, new: String) -> Change {
        Change::Replace(at, old.span_in(self.items[at].object.json.0), new)
    }

    pub fn flag_empty(&mut self, at: usize) {
        self.flag(at, Flaw::EmptyContent, "the message is empty")
            .fix("removed it", [Change::Remove(at)]);
    }

    /// Flags `content`, which lies in the message `at`, unless it is text, blocks or missing.
    pub fn expect_text(&mut self, at: usize, content: Json<'_>) {
        let is_data = |entry: &Json<'_>| entry.is_object() && !entry.object().has("type");
        let is_blocks = content.is_array() && !content.items().iter().any(is_data);
        if !(content.is_string() || is_blocks || content.is_null()) {
            let change = self.replace(at, content, quote(content.0));
            self.flag(at, Flaw::ContentNotText, "the content is neither text nor a list of blocks")
                .fix("sent its JSON as text", [change]);
        }
    }

    /// Flags each system message but a first, if the server's template takes no other.
    pub fn flag_late_system(&mut self) {
        for (at, item) in self.items.iter().enumerate().skip(1) {
            if self.rules.refuses_late_system && item.speaker() == Speaker::System {
                self.flag_system(at, "this model takes a system message only first");
            }
        }
    }

    /// Flags a system message that cannot stay one.
    pub fn flag_system(&mut self, at: usize, text: &str) {
        self.flag_system_as(at, &self.items[at].object, text);
    }

    /// Flags a system message that cannot stay one, and of which only `message` may stay.
    pub fn flag_system_as(&mut self, at: usize, message: &Object<'_>, text: &str) {
        let json = message.with("role", "\"user\"");
        self.flag(at, Flaw::MisplacedMessage, text)
            .fix("sent it as the user's", [Change::Rewrite(at, json)]);
    }
}

impl Flag {
    pub fn fix(&mut self, remedy: &'static str, changes: impl IntoIterator<Item = Change>) {
        (self.remedy, self.changes) = (remedy, Vec::from_iter(changes));
    }
}
