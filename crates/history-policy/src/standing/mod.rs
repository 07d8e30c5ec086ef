//! Finds what must outlast a compaction: the standing instructions and the current task.
//!
//! An agent does not know that its history was compacted, so it never sends its rules again. They
//! stay in the message that brought them, which keeps their role and their place. All else in that
//! message goes to the summary, as [`trim`] describes.

mod trim;

use std::collections::{HashMap, HashSet};

use history_core::{Editor, MessageLike, Part, Role};

use crate::calls::{tool_of, with_calls};
use crate::harness::{self, Kind, Passage};
use crate::{View, is_request, view::Slot};
pub(crate) use trim::trim;

/// Passages that are not [`certain`](Held::is_certain) share one part in this many of the room.
const UNCERTAIN_SHARE: u64 = 4;

/// What stands in a view. Each index is that of one of the view's messages.
#[derive(Default)]
pub(crate) struct Standing {
    /// The message that stays whole because it is the current request.
    pub request: Option<usize>,
    /// The passages that stay in other messages, oldest first.
    held: Vec<Held>,
    /// The messages with a passage that should have stayed, but had no room.
    pub lost: Vec<usize>,
}

/// Which passage of a view is meant.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Place {
    message: usize,
    part: usize,
    passage: usize,
}

struct Held {
    place: Place,
    tokens: u64,
    is_persons: bool,
    /// Whether it surely is an instruction or the person's. Otherwise a page may have imitated it,
    /// or it is a system message, of which some applications send a new one on every turn.
    is_certain: bool,
}

/// What makes a later instruction replace an earlier one.
#[derive(PartialEq, Eq, Hash)]
enum Key<'a> {
    Subject(&'a str),
    MaybeForged(&'a str),
    Tool(&'a str),
}

impl Standing {
    /// `keeps_task` tells whether the policy pins the latest request.
    pub fn of<M: MessageLike>(view: &View<M>, editor: &dyn Editor<M>, keeps_task: bool) -> Self {
        let mut instructions = HashMap::new();
        let (mut request, mut task) = (None, Vec::new());
        // A rule of its own decides about the system messages that lead the history.
        let is_leading = |(at, slot): &(usize, &Slot<M>)| {
            *at == slot.position && slot.original.role() == Role::System
        };
        // What a harness sends ahead of the first reply sets up the whole conversation.
        let mut is_opening = true;
        for (message, slot) in view.slots.iter().enumerate().skip_while(is_leading) {
            is_opening &= message == slot.position && slot.original.role() != Role::Assistant;
            if !slot.is_noted && starts_task(&*slot.original) {
                (request, task) = (Some(message), Vec::new());
            }
            for (part, (content, passages)) in parts_of(view, message).into_iter().enumerate() {
                if let Part::LoadedTool(name) = content {
                    instructions
                        .insert(Key::Tool(name), (Place { message, part, passage: 0 }, name, true));
                }
                let is_text = matches!(content, Part::Text(_));
                for (index, it) in passages.into_iter().enumerate() {
                    let place = Place { message, part, passage: index };
                    let sets_up =
                        is_opening && it.kind == Kind::Notice && it.tag == harness::REMINDER;
                    let is_certain = !it.may_be_forged && (it.kind != Kind::System || is_opening);
                    if sets_up || matches!(it.kind, Kind::Instruction(_) | Kind::System) {
                        let key = if it.may_be_forged { Key::MaybeForged } else { Key::Subject };
                        instructions.insert(key(it.subject_key()), (place, it.text, is_certain));
                    } else if it.kind == Kind::Request && !is_text {
                        (request, task) = (None, vec![(place, it.text, is_certain)]);
                    } else if it.kind == Kind::Addition {
                        task.push((place, it.text, is_certain));
                    }
                }
            }
        }
        if !keeps_task {
            (request, task) = (None, Vec::new());
        }
        let held = |is_persons| {
            move |(place, text, is_certain)| Held {
                place,
                tokens: editor.count(text),
                is_persons,
                is_certain,
            }
        };
        let all =
            instructions.into_values().map(held(false)).chain(task.into_iter().map(held(true)));
        let mut held = Vec::from_iter(all);
        held.sort_by_key(|Held { place, .. }| (place.message, place.part, place.passage));
        Self { request, held, lost: Vec::new() }
    }

    /// Gives up passages until those that are left take at most `room` tokens. The certain ones are
    /// given up only if the budget `is_strict`, and the oldest of them last, since rules come first.
    pub fn fit(&mut self, mut room: u64, is_strict: bool) {
        let mut all = std::mem::take(&mut self.held);
        all.sort_by_key(|it| match it.is_certain {
            true => (0, it.place.message),
            false => (if it.is_persons { 1 } else { 2 }, usize::MAX - it.place.message),
        });
        let certain = all.iter().filter(|it| it.is_certain).count();
        for (index, it) in all.into_iter().enumerate() {
            if index == certain {
                room /= UNCERTAIN_SHARE;
            }
            let tokens = if Some(it.place.message) == self.request { 0 } else { it.tokens };
            if tokens <= room || it.is_certain && (it.is_persons || !is_strict) {
                room = room.saturating_sub(tokens);
                self.held.push(it);
            } else {
                self.lost.push(it.place.message);
            }
        }
    }

    /// The messages that have a passage which stays.
    pub fn holders(&self) -> Vec<usize> {
        self.held.iter().map(|it| it.place.message).collect()
    }

    /// The tokens of the passages that stay, in the messages that `counts` accepts.
    pub fn tokens(&self, counts: impl Fn(usize) -> bool) -> u64 {
        self.held.iter().filter(|it| counts(it.place.message)).map(|it| it.tokens).sum()
    }

    fn places(&self) -> HashSet<Place> {
        self.held.iter().map(|it| it.place).collect()
    }
}

/// Whether `message` is a new request. Words that are typed during a turn only add to the last one.
fn starts_task(message: &impl MessageLike) -> bool {
    let texts =
        message.parts().filter_map(|it| if let Part::Text(text) = it { Some(text) } else { None });
    let passages = || texts.flat_map(|text| harness::in_text(message.role(), text));
    match message.role() {
        Role::User if is_request(message) => {
            let kinds = Vec::from_iter(passages().map(|it| it.kind));
            kinds.contains(&Kind::Request)
                || !(kinds.contains(&Kind::Addition) || crate::rules::has_result(message))
        }
        Role::Other if harness::author(message.parts()).is_some() => {
            passages().any(|it| it.kind == Kind::Request)
        }
        _ => false,
    }
}

/// Each part of the view's message `at` as it came, with the passages in that part.
fn parts_of<M: MessageLike>(view: &View<M>, at: usize) -> Vec<(Part<&str>, Vec<Passage<'_>>)> {
    let message = &*view.slots[at].original;
    let mut calls = with_calls(&view.slots[..at], message).into_iter().map(|(_, call)| call);
    let passages = |part| match (message.role(), part) {
        (_, Part::Result { text, .. }) => {
            (part, harness::in_result(tool_of(calls.next().flatten()), text))
        }
        (role @ (Role::User | Role::System), Part::Text(text)) => {
            (part, harness::in_text(role, text))
        }
        _ => (part, Vec::new()),
    };
    message.parts().map(passages).collect()
}
