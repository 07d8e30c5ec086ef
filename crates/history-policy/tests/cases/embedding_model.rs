//! The embedding model, against a server on loopback that can be made to misbehave.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use history_policy::{Embedder, EmbeddingModel};
use serde_json::{Value, json};

use crate::model::{Seen, listen_at, refuses};

async fn serve(reply: fn(&Value) -> Option<(u16, Value)>) -> (EmbeddingModel, Seen) {
    let (url, seen) = listen_at("/v1/embeddings", reply).await;
    (EmbeddingModel::new(&url, "small").unwrap().with_key("sk-hush"), seen)
}

fn inputs(body: &Value) -> Vec<&str> {
    body["input"].as_array().unwrap().iter().map(|text| text.as_str().unwrap()).collect()
}

/// Each text's vector is its length. The last text comes first.
fn lengths(body: &Value) -> Option<(u16, Value)> {
    let item = |(index, text): (usize, &str)| json!({"index": index, "embedding": [text.len()]});
    let data = Value::from_iter(inputs(body).into_iter().enumerate().rev().map(item));
    Some((200, json!({"data": data})))
}

fn texts(lengths: &[usize]) -> Vec<String> {
    lengths.iter().map(|length| "x".repeat(*length)).collect()
}

#[tokio::test]
async fn vectors_come_in_the_order_of_the_texts_after_a_busy_server_is_asked_again() {
    static WAS_ASKED: AtomicBool = AtomicBool::new(false);
    let (model, seen) = serve(|body| match WAS_ASKED.swap(true, Relaxed) {
        true => lengths(body),
        false => Some((429, json!({"error": {"wait": "0"}}))),
    })
    .await;
    assert_eq!(model.embed(&texts(&[1, 2, 3])).await.unwrap(), [[1.0], [2.0], [3.0]]);
    assert_eq!(seen.lock().unwrap()[1], json!({"model": "small", "input": ["x", "xx", "xxx"]}));
}

#[tokio::test]
async fn what_is_too_large_is_divided_or_shortened() {
    let (model, _) = serve(|body| match &inputs(body)[..] {
        [_, _, _, ..] => refuses(413, "batch size 5 > maximum allowed batch size 2"),
        all if all.iter().any(|it| it.len() > 400) => refuses(500, "input is too large to process"),
        all if all.iter().any(|it| it.len() > 200) => refuses(400, "input is over 50 tokens"),
        _ => lengths(body),
    })
    .await;
    let vectors = model.embed(&texts(&[1, 600, 3, 4, 5])).await.unwrap();
    assert_eq!(vectors, [[1.0], [150.0], [3.0], [4.0], [5.0]]);
}

#[tokio::test]
async fn a_text_that_the_server_objects_to_holds_up_no_other() {
    let (model, _) = serve(|body| match inputs(body).iter().any(|it| it.len() == 2) {
        true => refuses(400, "content policy"),
        false => lengths(body),
    })
    .await;
    assert_eq!(model.embed(&texts(&[2, 3, 2, 4])).await.unwrap(), [[0.0], [3.0], [0.0], [4.0]]);
}

#[tokio::test]
async fn a_failure_says_why_and_never_shows_the_key() {
    let faults = [
        (serve(|_| refuses(401, "bad key sk-hush")).await, "401: bad key [secret]"),
        (serve(|_| refuses(400, "no such model")).await, "no such model"),
        (serve(|_| Some((200, json!({"data": []})))).await, "one vector for each text"),
        (serve(|_| Some((200, json!("<html>")))).await, "one vector for each text"),
    ];
    for ((model, seen), why) in faults {
        let error = model.embed(&texts(&[600; 32])).await.unwrap_err();
        let shown = format!("{error} {error:?} {model:?}");
        assert!(shown.contains(why) && !shown.contains("sk-hush"), "{shown}");
        assert!(seen.lock().unwrap().len() <= 10);
    }
}
