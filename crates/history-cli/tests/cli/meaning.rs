//! The commands with an embedding model.

use std::sync::{Arc, Mutex};

use axum::{Json, Router, http::HeaderMap, routing::post};
use serde_json::{Value, json};

use crate::common::{Folder, Ran};
use crate::serve;

const FACT: &str = "Rex, a beagle, sleeps under our stairs.";
/// The record is too small to keep the fact by luck.
const POLICY: &str = "--auto --max 1k --summary-tokens 60";

/// A model that knows that a beagle is a dog. It returns its flag, and the texts that it gets.
fn model() -> (String, Arc<Mutex<Vec<String>>>) {
    let seen = Arc::<Mutex<Vec<String>>>::default();
    let noted = Arc::clone(&seen);
    let reply = |headers: HeaderMap, Json(body): Json<Value>| async move {
        let key = headers["authorization"].to_str().unwrap();
        if key != "Bearer hush-hush" {
            return Json(json!({"error": {"message": format!("wrong key {key}")}}));
        }
        let texts: Vec<String> = serde_json::from_value(body["input"].clone()).unwrap();
        let item = |text: &String| {
            let is_dog = text.contains("beagle") || text.contains("dog");
            json!({"embedding": if is_dog { [1, 0] } else { [0, 1] }})
        };
        let data = Value::from_iter(texts.iter().map(item));
        noted.lock().unwrap().extend(texts);
        Json(json!({"data": data}))
    };
    let url = serve(Router::new().route("/v1/embeddings", post(reply)));
    (format!("--embedding-url {url}/v1"), seen)
}

/// 201 messages, of which the last asks in other words about one that has left.
fn chat() -> Value {
    let message = |n: usize| {
        let text = match n {
            41 => FACT.into(),
            200 => "Which dog do I own?".into(),
            _ => format!("Report {n}: clouds move east, and password=hunter2hunter2 still works."),
        };
        json!({"role": if n.is_multiple_of(2) { "user" } else { "assistant" }, "content": text})
    };
    (0..=200).map(message).collect()
}

fn run(folder: &Folder, args: &str, key: &str) -> Ran {
    let ran = Ran::of(folder.command(args).env("HISTORY_EMBEDDING_KEY", key), chat());
    assert_eq!(ran.status, 0, "{ran:?}");
    ran
}

fn recalls(prompt: &Ran) -> bool {
    prompt.json().as_array().unwrap().last().unwrap().to_string().contains(FACT)
}

#[test]
fn compact_and_replay_embed_each_message_once() {
    let ((flag, seen), folder) = (model(), Folder::new());
    assert!(recalls(&run(&folder, &format!("compact --stable {POLICY} {flag}"), "hush-hush")));
    let texts = std::mem::take(&mut *seen.lock().unwrap());
    assert!(texts.len() == 201 && !texts.concat().contains("hunter2"));

    run(&folder, &format!("replay - --auto --max 1k --keep-secrets {flag}"), "hush-hush");
    let texts = seen.lock().unwrap();
    assert!(texts.len() == 201 && texts.concat().contains("hunter2"));
}

#[test]
fn add_stores_the_vectors_that_context_and_search_use() {
    let ((flag, seen), folder) = (model(), Folder::new());
    run(&folder, &format!("add chat.db {flag}"), "hush-hush");
    assert_eq!(seen.lock().unwrap().len(), 201);
    assert!(recalls(&run(&folder, &format!("context chat.db {POLICY} {flag}"), "hush-hush")));
    assert!(run(&folder, &format!("search chat.db dogs {flag}"), "hush-hush").out.contains(FACT));
    assert_eq!(seen.lock().unwrap()[201..], ["dogs"]);
}

#[test]
fn a_model_that_refuses_or_hangs_is_only_a_warning() {
    let hanging = serve(Router::new().fallback(std::future::pending::<()>));
    let hanging = format!("--embedding-url {hanging}/v1 --embedding-timeout 0.05");
    for (flags, why) in [(model().0, "wrong key"), (hanging, "did not finish in time")] {
        let folder = Folder::new();
        for command in [
            "compact --auto --max 1k",
            "replay - --auto --max 1k",
            "add chat.db",
            "context chat.db --auto --max 1k",
            "search chat.db dog",
        ] {
            let ran = run(&folder, &format!("{command} {flags}"), "mistyped-key");
            assert!(ran.err.contains(why) && !format!("{ran:?}").contains("mistyped"), "{ran:?}");
        }
    }
}

#[test]
fn flags_that_would_do_nothing_are_refused() {
    let folder = Folder::new();
    let refused = |args, words| folder.run(args).fails(2, &[words]);
    refused("compact --embedding-url http://127.0.0.1/v1", "--embedding-url needs --auto");
    refused("add chat.db --embedding-model m", "--embedding-model needs --embedding-url");
    refused("add chat.db --embedding-url localhost", "http");
    assert_eq!(folder.names(), ["sample.json"]);
}
