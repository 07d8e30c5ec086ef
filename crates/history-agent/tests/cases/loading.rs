//! Reading only what the budget needs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use history_agent::policy::{Digest, PinFirstUser, PinId, Summarize};
use history_agent::source::{Loader, MemorySource, Order, Record};
use history_agent::{Compacted, Compactor, Policy};
use serde_json::{Value, json};

use crate::{compact, limit};

/// A system prompt, then a question, a call, its result and an answer, over and over.
fn history(messages: usize) -> Vec<Value> {
    let call = json!({"id": "c", "function": {"name": "f", "arguments": "{}"}});
    let message = |n: usize| {
        let mut message = match n % 4 {
            _ if n == 0 => json!({"role": "system", "content": "Be brief."}),
            1 => json!({"role": "user", "content": format!("Question {n}?")}),
            2 => json!({"role": "assistant", "tool_calls": [call]}),
            3 => json!({"role": "tool", "tool_call_id": "c", "content": "4"}),
            _ => json!({"role": "assistant", "content": "Four."}),
        };
        message["id"] = format!("m{n}").into();
        message["tokens"] = 20.into();
        message
    };
    (0..messages).map(message).collect()
}

fn source(history: &[Value]) -> MemorySource {
    let record = |it: &Value| Record::new(it["id"].as_str().map(Into::into), it.to_string());
    MemorySource::new(history.iter().map(record))
}

async fn load(compactor: &Compactor, source: MemorySource) -> Compacted {
    let compacted = compactor.compact_source(&Loader::new(source.clone()), None).await.unwrap();
    assert_eq!(compacted.report().pages, Some(source.requests()));
    compacted
}

fn ids(compacted: &Compacted) -> Vec<&str> {
    compacted.messages().iter().filter_map(|message| message.id.as_deref()).collect()
}

#[tokio::test]
async fn a_window_over_100_000_messages_costs_its_pages_and_two() {
    let compactor = Compactor::default().with_policy(Policy::standard().with(PinFirstUser));
    let source = source(&history(100_000));
    for page_size in [7, 100, 1_000] {
        let before = source.requests();
        let loader = Loader::new(source.clone().with_page_size(page_size));
        let compacted = compactor.compact_source(&loader, None).await.unwrap();
        assert!(source.requests() - before <= 1_000_u64.div_ceil(page_size as u64) + 2);
        let ids = ids(&compacted);
        assert_eq!((&ids[..3], ids.last()), (&["m0", "m1", "m99502"][..], Some(&"m99999")));
    }
}

#[tokio::test]
async fn a_page_boundary_between_a_call_and_its_result_parts_nothing() {
    for page_size in 1..=5 {
        let compacted = load(&limit(40), source(&history(400)).with_page_size(page_size)).await;
        assert_eq!(ids(&compacted), ["m0", "m397", "m398", "m399"]);
        assert!(compacted.report().repairs.is_empty() && compacted.report().pages < Some(8));
    }
}

#[tokio::test]
async fn it_reads_on_where_the_result_could_differ() {
    let history = history(400);
    let summarizing = Policy::standard().with_reducer(Summarize::new(Digest));
    let compactors = [
        limit(500).with_policy(summarizing),
        limit(500).stable(),
        limit(500).with_policy(Policy::standard().with(PinId::new("m201"))),
    ];
    for compactor in compactors {
        let paged = load(&compactor, source(&history).with_page_size(10)).await;
        assert!(paged.report().pages >= Some(20));
        assert_eq!(paged.messages(), compact(compactor, &json!(history)).await.messages());
    }
}

#[tokio::test]
async fn a_source_that_only_goes_forward_still_gives_the_newest() {
    let compacted = load(&limit(100), source(&history(400)).only(Order::OldestFirst)).await;
    assert_eq!(ids(&compacted), ["m0", "m396", "m397", "m398", "m399"]);
}

#[tokio::test]
async fn only_what_may_be_kept_is_counted() {
    let said = |n| json!({"role": if n % 2 == 0 { "user" } else { "assistant" }, "content": "Hi."});
    let counted = Arc::new(AtomicUsize::new(0));
    let seen = Arc::clone(&counted);
    let compactor = limit(1_000).with_counter(move |_: &str| {
        seen.fetch_add(1, Relaxed);
        10
    });
    compact(compactor, &(0..20_000).map(said).collect()).await;
    assert!((50..1_000).contains(&counted.load(Relaxed)), "{counted:?}");
}

#[tokio::test]
async fn a_pin_far_from_both_ends_has_each_message_counted_once() {
    let said = |n| {
        let role = if n == 600 { "user" } else { "assistant" };
        json!({"id": format!("m{n}"), "role": role, "content": "Hi."})
    };
    let counted = Arc::new(AtomicUsize::new(0));
    let seen = Arc::clone(&counted);
    let compactor = limit(50).with_counter(move |_: &str| {
        seen.fetch_add(1, Relaxed);
        10
    });
    let compacted = compact(compactor, &(0..2_000).map(said).collect()).await;
    assert_eq!(ids(&compacted), ["m600", "m1998", "m1999"]);
    assert_eq!(counted.load(Relaxed), 2_000);
}
