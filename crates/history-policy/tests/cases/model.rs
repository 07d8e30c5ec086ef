//! The model summarizer, against a server on loopback that can be made to misbehave.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::{Json, Router, http::StatusCode, routing::post};
use history_core::{Budget, Editor, Message, Role};
use history_policy::*;
use serde_json::{Value, json};

use crate::common::{Bytes, say, step};

pub type Seen = Arc<Mutex<Vec<Value>>>;

async fn serve(reply: fn(&Value) -> Option<(u16, Value)>) -> (Model, Seen) {
    let (url, seen) = listen(reply).await;
    (Model::new(&url, "small").unwrap(), seen)
}

async fn listen(reply: fn(&Value) -> Option<(u16, Value)>) -> (String, Seen) {
    listen_at("/v1/chat/completions", reply).await
}

/// Answers each request as `reply` says; `None` never answers. An error's `wait` is sent as a header.
pub async fn listen_at(path: &str, reply: fn(&Value) -> Option<(u16, Value)>) -> (String, Seen) {
    let seen = Seen::default();
    let log = seen.clone();
    let handler = move |Json(body): Json<Value>| async move {
        log.lock().unwrap().push(body.clone());
        let Some((status, body)) = reply(&body) else { return std::future::pending().await };
        let wait = body["error"]["wait"].as_str().map(|wait| [("retry-after", wait.to_owned())]);
        (StatusCode::from_u16(status).unwrap(), wait, Json(body))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/v1/", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().route(path, post(handler))).into_future());
    (url, seen)
}

fn says(text: impl Into<Value>) -> Option<(u16, Value)> {
    Some((200, json!({"choices": [{"message": {"role": "assistant", "content": text.into()}}]})))
}

pub fn refuses(status: u16, message: &str) -> Option<(u16, Value)> {
    Some((status, json!({"error": {"message": message}})))
}

/// The summary and the warnings.
async fn summarize(model: Model) -> (String, String) {
    let mut view = View::<Message>::new();
    view.push(say(Role::User, "Move my trip to Friday."));
    view.extend(step("find_trip", "{}", r#"{"booking":"QX4471"}"#));
    view.extend(
        (0..40).map(|n| say(Role::Assistant, &format!("step {n}; {}", "bla ".repeat(100)))),
    );
    view.push(say(Role::User, "Well?"));
    let policy = Policy::standard().with_reducer(Summarize::new(model));
    let done = policy.compact(&mut view, &Bytes, Budget::new(600, 300).unwrap()).await;
    assert!(view.tokens() <= 310);
    (view.summary().unwrap().into(), done.unwrap().unwrap().warnings.join("\n"))
}

#[tokio::test]
async fn values_that_the_prose_left_out_are_added() {
    let (model, seen) =
        serve(|_| says("<think>hm</think>The user wants to travel on Friday.")).await;
    let (summary, warnings) = summarize(model.with_prompt("Be terse.")).await;
    assert!(
        summary.contains("]: The user wants to travel on Friday.\n")
            && summary.contains("booking=QX4471")
    );
    assert_eq!(warnings, "");
    assert_eq!(seen.lock().unwrap()[0]["messages"][0]["content"], "Be terse.");
}

#[tokio::test]
async fn the_digest_stands_in_and_the_report_says_why() {
    let timeout = Duration::from_millis(50);
    let faults = [
        (serve(|_| refuses(401, "bad key sk-hush")).await.0, "401: bad key [secret]"),
        (serve(|_| refuses(200, "overloaded")).await.0, "overloaded"),
        (serve(|_| refuses(400, "the context is too long")).await.0, "too long"),
        (serve(|_| says(Value::Null)).await.0, "no text"),
        (serve(|_| None).await.0.with_timeout(timeout), "timed out"),
    ];
    for (model, why) in faults {
        let model = model.with_key("sk-hush");
        assert!(!format!("{model:?}").contains("sk-hush"));
        let (summary, warnings) = summarize(model).await;
        assert!(summary.contains("Move my trip to Friday.") && !summary.contains(why), "{summary}");
        assert!(warnings.contains(why), "{warnings}");
    }
}

#[tokio::test]
async fn a_reply_that_overruns_is_cut_and_crowds_out_no_value() {
    let (summary, _) = summarize(serve(|_| says("and on ".repeat(5_000))).await.0).await;
    assert!(summary.contains("and on and on") && summary.contains("QX4471"));
}

#[tokio::test]
async fn what_passes_the_models_context_is_folded_in_pieces() {
    let (model, seen) = serve(|body| match body.to_string().len() > 4_000 {
        true => refuses(400, "the request exceeds the available context size"),
        false => says("Notes so far."),
    })
    .await;
    assert_eq!(summarize(model).await.1, "");
    let seen = seen.lock().unwrap();
    let accepted: Vec<_> =
        seen.iter().map(Value::to_string).filter(|body| body.len() <= 4_000).collect();
    assert!(
        (0..40).all(|n| accepted
            .iter()
            .filter(|body| body.contains(&format!("step {n};")))
            .count()
            == 1)
    );
    assert!(accepted.len() > 4 && accepted[1..].iter().all(|body| body.contains("Notes so far.")));
}

#[tokio::test]
async fn a_model_that_refuses_max_tokens_is_asked_the_other_way() {
    let (model, _) = serve(|body| match body.get("max_tokens") {
        Some(_) => refuses(400, "Use 'max_completion_tokens' instead."),
        None => says("Fine."),
    })
    .await;
    assert_eq!(summarize(model).await.1, "");
}

#[tokio::test]
async fn a_busy_server_is_asked_again_and_a_cut_reply_shows_it() {
    static ASKED: AtomicBool = AtomicBool::new(false);
    let (model, seen) = serve(|_| match ASKED.swap(true, Relaxed) {
        false => refuses(429, "slow down"),
        true => Some((200, json!({"choices": [{"message": {"content": "Plan B, because"}, "finish_reason": "length"}]}))),
    })
    .await;
    let (summary, warnings) = summarize(model).await;
    assert!(summary.contains("Plan B, because…") && warnings.is_empty(), "{summary}");
    assert_eq!(seen.lock().unwrap().len(), 2);
}

/// What each request asked for: the tokens of its prompt, and those for its reply.
fn sizes(seen: &Seen) -> Vec<(u64, u64)> {
    let size = |body: &Value| {
        let texts = [0, 1].map(|at| body["messages"][at]["content"].as_str().unwrap());
        (Bytes.count(&texts.concat()), body["max_tokens"].as_u64().unwrap_or(0))
    };
    seen.lock().unwrap().iter().map(size).collect()
}

#[tokio::test]
async fn requests_keep_within_the_context_and_use_it() {
    let (model, seen) = serve(|_| says("and on ".repeat(5_000))).await;
    assert_eq!(model.name(), "model:small");
    assert_eq!(summarize(model.with_prompt("").with_context_size(600)).await.1, "");
    let sizes = sizes(&seen);
    // Half is for whole lines of the transcript, a quarter for the notes and a fifth for the reply.
    let is_full = |(prompt, reply): &(u64, u64)| (370..=400).contains(prompt) && *reply == 120;
    assert!(sizes[1..sizes.len() - 1].iter().all(is_full), "{sizes:?}");
}

#[tokio::test]
async fn a_request_that_was_too_long_shrinks_by_a_good_step_and_no_other_is_repeated() {
    let (model, seen) = serve(|_| refuses(413, "no")).await;
    summarize(model).await;
    let sizes = sizes(&seen);
    let shrinks = |pair: &[(u64, u64)]| (30..=60).contains(&(100 * pair[1].0 / pair[0].0));
    assert!(sizes.len() < 9 && sizes[..3].windows(2).all(shrinks), "{sizes:?}");

    let (model, seen) = serve(|_| refuses(400, "no such model")).await;
    summarize(model).await;
    assert_eq!(seen.lock().unwrap().len(), 1);
}

#[tokio::test]
async fn a_reply_past_the_limit_is_refused() {
    let (_, warnings) = summarize(serve(|_| says("a".repeat(17 << 20))).await.0).await;
    assert!(warnings.contains("larger than 16 MiB"), "{warnings}");
}

#[tokio::test]
async fn a_key_in_the_url_is_not_quoted_back() {
    let (url, _) = listen(|_| refuses(401, "v2 has no key hush-hush")).await;
    let model = Model::new(&format!("{url}?api=v2&key=hush-hush"), "small").unwrap();
    assert!(format!("{model:?}").contains("small") && !format!("{model:?}").contains("hush"));
    assert!(summarize(model).await.1.contains("v2 has no key [secret]"));
}

#[tokio::test]
async fn an_error_that_only_mentions_a_context_shrinks_nothing() {
    let (model, seen) = serve(|_| refuses(400, "context canceled")).await;
    assert!(summarize(model).await.1.contains("context canceled"));
    assert_eq!(seen.lock().unwrap().len(), 1);
}

#[tokio::test]
async fn a_failed_server_is_asked_again_but_not_before_the_time_that_it_names() {
    static ASKED: AtomicBool = AtomicBool::new(false);
    let (model, _) = serve(|_| match ASKED.swap(true, Relaxed) {
        false => Some((500, json!({"error": {"message": "oops", "wait": "1"}}))),
        true => says("Fine."),
    })
    .await;
    let start = std::time::Instant::now();
    assert_eq!(summarize(model).await.1, "");
    assert!(start.elapsed() >= Duration::from_secs(1));

    let (model, seen) = serve(|_| Some((429, json!({"error": {"wait": "3600"}})))).await;
    assert!(summarize(model).await.1.contains("429"));
    assert_eq!(seen.lock().unwrap().len(), 1);
}

#[tokio::test]
async fn a_model_that_spends_its_reply_on_reasoning_gets_room_for_it() {
    let (model, seen) = serve(|body| match body["max_tokens"].as_u64().unwrap() < 4_000 {
        true => Some((
            200,
            json!({"choices": [{"message": {"content": ""}, "finish_reason": "length"}]}),
        )),
        false => says("Let me think about QQ.</think>Travel on Friday."),
    })
    .await;
    let (summary, warnings) = summarize(model).await;
    assert!(summary.contains("]: Travel on Friday.") && !summary.contains("QQ"), "{summary}");
    assert_eq!((&*warnings, seen.lock().unwrap().len()), ("", 2));
}
