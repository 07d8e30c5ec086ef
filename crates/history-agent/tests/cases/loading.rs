//! Reading only what the budget needs.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use history_agent::core::Message;
use history_agent::policy::{Digest, PinFirstUser, PinId, PinIf, Summarize};
use history_agent::source::{Loader, MemorySource, Order, Record};
use history_agent::{Compacted, Compactor, Document, Policy, Request};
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

type RoleOf = fn(usize) -> &'static str;

/// The ids that stay of 20,000 messages, each of which has one text, and how many were counted.
async fn count(policy: Policy<Message>, role: RoleOf) -> (String, usize) {
    let said = |n| json!({"id": format!("m{n}"), "role": role(n), "content": format!("Hi {n}")});
    let counted = Arc::new(AtomicUsize::new(0));
    let seen = Arc::clone(&counted);
    let compactor = limit(50).with_policy(policy).with_counter(move |text: &str| {
        seen.fetch_add(text.starts_with("Hi").into(), Relaxed);
        10
    });
    let compacted = compact(compactor, &(0..20_000).map(said).collect()).await;
    for outcome in &compacted.report().messages {
        assert_eq!(outcome.id, Some(format!("m{}", outcome.position)));
    }
    (ids(&compacted).join(" "), counted.load(Relaxed))
}

#[tokio::test]
async fn only_what_may_be_kept_is_counted_wherever_the_pins_lie() {
    let standard = Policy::standard;
    let cases: [(_, RoleOf, _); 6] = [
        (standard(), |n| ["user", "assistant"][n % 2], "m19997 m19998 m19999"),
        (standard(), |n| if n == 0 { "user" } else { "assistant" }, "m0 m19998 m19999"),
        (standard(), |n| if n <= 9_000 { "user" } else { "assistant" }, "m9000 m19998 m19999"),
        (standard(), |_| "assistant", "m19997 m19998 m19999"),
        (standard().with(PinId::new("m7000")), |_| "user", "m7000 m19998 m19999"),
        (
            standard().with(PinFirstUser),
            |n| if (5_000..=9_000).contains(&n) { "user" } else { "assistant" },
            "m5000 m9000 m19999",
        ),
    ];
    for (policy, role, expected) in cases {
        let (kept, counted) = count(policy, role).await;
        assert_eq!(kept, expected);
        assert!((3..200).contains(&counted), "{counted} for {expected}");
    }
}

#[tokio::test]
async fn a_pin_that_gives_no_clue_has_each_message_counted_once() {
    let is_it = |message: &Message| message.json.contains("Hi 600\"");
    let policy = Policy::standard().with(PinIf::new("it", is_it));
    assert_eq!(count(policy, |_| "user").await, ("m600 m19998 m19999".into(), 20_000));
}

#[tokio::test]
async fn a_requests_system_message_follows_the_historys_own() {
    let body = r#"{"messages":[{"id":"new","role":"system","content":"Be kind.","tokens":20}]}"#;
    let request = Request::parse(body).unwrap();
    for (len, skip) in [(4, 0), (4, 1), (400, 0), (2_000, 0), (2_000, 1)] {
        let history = &history(len)[skip..];
        let loader = Loader::new(source(history).with_page_size(10));
        let limit = limit(100 - 20 * skip as u64);
        let paged = limit.compact_source(&loader, Some(request.clone())).await.unwrap();
        let mut document = Document::parse(json!(history).to_string()).unwrap();
        document.set_request(request.clone());
        let file = limit.compact(document).await.unwrap();

        let system = ["m0", "new"][skip..].iter().map(ToString::to_string);
        let newest = [len - 3, len - 2, len - 1].map(|n| format!("m{n}"));
        assert_eq!(ids(&file), Vec::from_iter(system.chain(newest)));
        assert_eq!(paged.to_json(), file.to_json());
    }
}

#[tokio::test]
async fn a_result_whose_call_was_not_read_is_no_orphan_even_behind_a_late_one() {
    let mut history = Vec::from_iter(
        (0..1_500).map(|n| json!({"role": "user", "content": format!("No. {n}"), "tokens": 10})),
    );
    for (at, id) in [(500, "a"), (1_460, "b")] {
        let call = json!({"id": id, "function": {"name": "f", "arguments": "{}"}});
        history[at] = json!({"role": "assistant", "tool_calls": [call], "tokens": 10});
        history.push(json!({"role": "tool", "tool_call_id": id, "content": "4", "tokens": 10}));
    }
    let compacted = compact(limit(100), &json!(history)).await;
    assert_eq!(compacted.to_json(), compact(limit(100).whole(), &json!(history)).await.to_json());
    assert!(!compacted.to_json().contains("call is missing"));
}

#[tokio::test]
async fn a_pair_that_may_be_parted_is_not_mended_after_the_cut() {
    let (history, compactor) = (history(2_000), limit(20).with_policy(Policy::new()));
    let compactor = compactor.without_format_rules();
    let file = compact(compactor.clone(), &json!(history)).await;
    for compacted in [file, load(&compactor, source(&history)).await] {
        assert_eq!(compacted.messages()[0].json, history[1_999].to_string());
        assert!(!compacted.report().whole);
    }
}

#[tokio::test]
async fn gemini_gets_its_opening_message_even_if_the_first_call_lies_deep() {
    let message = |n| match n {
        50 => json!({"role": "model", "parts": [{"functionCall": {"name": "f"}}]}),
        n => json!({"role": if n == 90 { "user" } else { "model" }, "parts": [{"text": "Hi."}]}),
    };
    let history = Value::from_iter((0..1_100).map(|n| message(if n < 99 { n } else { 90 })));
    let compactor = limit(30).with_policy(Policy::standard().with(PinFirstUser));
    assert!(compact(compactor, &history).await.messages()[0].json.contains("is missing"));
}
