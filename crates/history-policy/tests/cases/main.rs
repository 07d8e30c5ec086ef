//! Small inputs on which trimmers tend to go wrong, with the right results.
#![allow(clippy::unwrap_used)]

mod clearing;
#[path = "../common/mod.rs"]
mod common;
mod cutting;
mod embedding;
#[cfg(feature = "model")]
mod embedding_model;
mod layers;
#[cfg(feature = "model")]
mod model;
mod notes;
mod oversize;
mod own;
mod summaries;

use common::{Bytes, block_on, say};
use history_core::{Budget, Message, Part, Role};
use history_policy::{Compaction, Digest, Policy, Summarize, View};

fn budget(max: u64, target: u64) -> Budget {
    Budget::new(max, target).unwrap()
}

fn compact(policy: &Policy<Message>, view: &mut View<Message>, budget: Budget) -> Compaction {
    block_on(policy.compact(view, &Bytes, budget)).unwrap().unwrap()
}

fn digest() -> Policy<Message> {
    Policy::standard().with_reducer(Summarize::new(Digest))
}

fn results(view: &View<Message>) -> Vec<&str> {
    let parts = view.messages().flat_map(|message| &message.parts);
    parts
        .filter_map(|part| if let Part::Result { text, .. } = part { Some(&**text) } else { None })
        .collect()
}

fn filler(tokens: usize) -> Message {
    say(Role::Assistant, &"bla ".repeat(tokens))
}
