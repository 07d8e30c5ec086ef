//! The command as a user meets it.
#![allow(clippy::unwrap_used)]

mod bills;
#[path = "../common/mod.rs"]
mod common;
mod compact;
mod convert;
mod files;
mod logs;
mod meaning;
#[cfg(unix)]
mod proxy;
mod replay;
mod replies;
mod sources;

use serde_json::{Value, json};

/// Plain messages `m0`, `m1`…, the user's and the model's in turn.
fn plain(counts: &[u64]) -> Value {
    let message = |(n, tokens): (usize, &u64)| {
        let role = ["user", "assistant"][n % 2];
        json!({"id": format!("m{n}"), "role": role, "content": "Hi.", "token_count": tokens})
    };
    counts.iter().enumerate().map(message).collect()
}

fn ids(messages: &Value) -> String {
    let ids = messages.as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap_or("?"));
    Vec::from_iter(ids).join(" ")
}

/// Serves `routes` on loopback until the tests end, and gives the base URL.
fn serve(routes: axum::Router) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(|| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), routes).await
        })
    });
    url
}
