//! Reads from real servers and libraries. `cargo xtask interop` sets them up and runs these.
#![allow(clippy::unwrap_used, clippy::panic)]

mod datasette;
mod ogx;
mod sessions;
mod synapse;

use std::{cell::Cell, sync::Arc};

use history_source::{Loader, Order, PageSource, Record};
use reqwest::{Method, RequestBuilder};
use serde_json::Value;
use tokio::sync::Notify;

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: use `cargo xtask interop`"))
}

/// `path` on the server under test.
fn url(path: &str) -> String {
    setting("INTEROP_URL") + path
}

fn client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().build().unwrap()
}

fn request(client: &reqwest::Client, method: Method, path: &str, body: &Value) -> RequestBuilder {
    let request = client.request(method, url(path));
    request.header("content-type", "application/json").body(body.to_string())
}

async fn send(request: RequestBuilder) -> Value {
    let response = request.send().await.unwrap();
    let (status, body) = (response.status(), response.text().await.unwrap());
    assert!(status.is_success(), "{status}: {body}");
    serde_json::from_str(&body).unwrap()
}

fn values(records: &[Record]) -> Vec<Value> {
    records.iter().map(|record| serde_json::from_str(&record.json).unwrap()).collect()
}

/// Reads again and again in both orders while a writer appends, then checks what the ends cost.
///
/// `source` has five messages a page, and so far holds one, whose content is `0`.
async fn reads_while_written(source: impl PageSource + 'static, mut append: impl AsyncFnMut(&str)) {
    const TOTAL: usize = 120;
    // Each page read sets off a write, so the two overlap however fast either is.
    let page_read = Arc::new(Notify::new());
    let signal = page_read.clone();
    let loader = Loader::new(source).on_progress(move |_| signal.notify_one());
    let stored = Cell::new(1);
    let check = |records: &[Record], existed: usize| {
        let contents = values(records).into_iter().map(|message| message["content"].clone());
        let expected = (0..records.len().max(existed)).map(|n| Value::from(n.to_string()));
        assert_eq!(contents.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
    };
    let writer = async {
        while stored.get() < TOTAL {
            page_read.notified().await;
            append(&stored.get().to_string()).await;
            stored.set(stored.get() + 1);
        }
    };
    let reader = async {
        let (mut overtaken, mut caught_up) = (0, loader.load().await.unwrap());
        let mut all = caught_up.records;
        while stored.get() < TOTAL {
            let existed = stored.get();
            check(&loader.load().await.unwrap().records, existed);

            let (mut newest_first, mut records) = (loader.reader(Order::NewestFirst), Vec::new());
            while let Some(record) = newest_first.next().await.unwrap() {
                records.insert(0, record);
            }
            check(&records, existed);

            caught_up = loader.resume(caught_up.bookmark).await.unwrap();
            all.append(&mut caught_up.records);
            check(&all, existed);
            overtaken += usize::from(stored.get() > existed);
        }
        assert!(overtaken > 0, "the writer never wrote during a read");
    };
    tokio::join!(writer, reader);
    check(&loader.load().await.unwrap().records, TOTAL);

    let mut ends = loader.ends();
    while ends.tail().len() < 20 {
        ends.grow_tail().await.unwrap();
    }
    ends.grow_head().await.unwrap();
    check(ends.head(), 5);
    assert_eq!(values(ends.tail())[19]["content"], (TOTAL - 1).to_string());
    assert_eq!(ends.pages(), 5);
}
