//! The model summarizer against a real llama.cpp server, whose context is 2,048 tokens.
#![cfg(feature = "model")]
#![allow(clippy::unwrap_used)]

mod common;

use std::time::Duration;

use common::{Bytes, say, step};
use history_core::{Budget, Message, Role};
use history_policy::{Model, Policy, Summarize, View};

#[tokio::test]
#[ignore = "needs a llama.cpp server: cargo xtask interop llama"]
async fn llama_summarizes_a_history_larger_than_its_context() {
    let mut view = View::<Message>::new();
    view.push(say(Role::User, "Move my trip to Friday."));
    view.extend(step("find_trip", "{}", r#"{"booking":"QX4471"}"#));
    let musing = "The morning train is full, so I will look at the one that leaves after it. ";
    view.extend((0..40).map(|_| say(Role::Assistant, &musing.repeat(5))));
    view.push(say(Role::User, "Which train will I be on, and when does it leave?"));
    assert!(view.tokens() > 3_500);

    // It is not told the size of the context, so the server has to refuse at first.
    let url = std::env::var("HISTORY_LLAMA_URL").unwrap();
    let model = Model::new(&url, "local").unwrap().with_timeout(Duration::from_secs(600));
    let policy = Policy::standard().with_reducer(Summarize::new(model).with_allowance(120));
    let done = policy.compact(&mut view, &Bytes, Budget::new(600, 300).unwrap()).await;

    // The digest standing in would be a warning.
    assert_eq!(done.unwrap().unwrap().warnings, [""; 0]);
    assert!(view.tokens() <= 300);
    assert!(view.summary().unwrap().contains("QX4471"), "{:?}", view.summary());
}
