//! Clients and stores that would take all of the proxy's memory, threads or time.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};

use flate2::{Compression, write::GzEncoder};
use history_proxy::agent::store::{SqliteStore, Store};
use history_proxy::agent::{Compactor, Options};
use history_proxy::{Exchange, Proxy, ProxyServer, Upstream, http};
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{Duration, Instant, sleep};

use crate::common::*;

/// A request whose body the proxy is waiting for.
struct Upload(BufReader<TcpStream>);

impl Upload {
    async fn start(url: &str, path: &str, key: &str, length: usize) -> Self {
        let stream = TcpStream::connect(url.trim_start_matches("http://")).await.unwrap();
        let mut upload = Self(BufReader::new(stream));
        let head = format!("POST {path} HTTP/1.1\r\nhost: h\r\nauthorization: Bearer {key}\r\n");
        upload
            .send(&format!("{head}expect: 100-continue\r\ncontent-length: {length}\r\n\r\n"))
            .await;
        assert_eq!(upload.status().await, 100);
        upload
    }

    async fn send(&mut self, text: &str) {
        self.0.write_all(text.as_bytes()).await.unwrap();
    }

    async fn status(&mut self) -> u16 {
        let mut lines = (&mut self.0).lines();
        loop {
            if let Some(rest) = lines.next_line().await.unwrap().unwrap().strip_prefix("HTTP/1.1 ")
            {
                return rest[..3].parse().unwrap();
            }
        }
    }
}

#[tokio::test]
async fn an_upload_that_stalls_is_refused() {
    let provider = Provider::willing().await;
    let proxy = Running::at(2000, &provider).await;
    let mut upload = Upload::start(&proxy.url, CHAT, "a", 999).await;
    tokio::time::pause();
    sleep(Duration::from_secs(21)).await;
    tokio::time::resume();
    assert_eq!(upload.status().await, 408);
    assert!(proxy.warnings()[0].contains("did not arrive in time"));
}

#[tokio::test]
async fn no_unfinished_request_keeps_the_server_from_stopping() {
    let (provider, (listener, url)) = (Provider::willing().await, listen().await);
    let server = ProxyServer::new(Proxy::new(auto(2000)), Upstream::new(&provider.url).unwrap());
    let (stop, stopped) = oneshot::channel();
    let serving = tokio::spawn(server.serve(listener, async { stopped.await.unwrap() }));
    let mut half_a_head = TcpStream::connect(url.trim_start_matches("http://")).await.unwrap();
    half_a_head.write_all(b"POST /v1/mess").await.unwrap();
    let _uploads = [
        Upload::start(&url, CHAT, "a", 999).await,
        Upload::start(&url, "/v1/files", "a", 999).await,
    ];

    // The clock is simulated from here on, and jumps to whatever the server waits for.
    tokio::time::pause();
    let start = Instant::now();
    stop.send(()).unwrap();
    serving.await.unwrap();
    assert!(start.elapsed() < Duration::from_secs(600), "it ended only by giving up");
}

#[tokio::test]
async fn the_bodies_under_way_are_bounded_for_each_key_and_for_all() {
    let (arrived, release) = (Arc::new(Semaphore::new(0)), Arc::new(Semaphore::new(0)));
    let (arrive, released) = (Arc::clone(&arrived), Arc::clone(&release));
    let provider = Provider::slow(move |_| {
        arrive.add_permits(1);
        let released = Arc::clone(&released);
        async move {
            drop(released.acquire().await);
            reply("Noted.", json!(null))
        }
    });
    let (provider, body) = (provider.await, talk("tides", 5));
    let proxy = Proxy::new(auto(2000)).with_max_body(body.len()).with_memory(1);
    let proxy = Running::new(proxy, &provider.url).await;
    let send = |key: &str| tokio::spawn(proxy.post(CHAT, body.clone()).bearer_auth(key).send());

    let mut held = Vec::new();
    for (admitted, refused) in [("a", "a"), ("b", "c")] {
        held.push(send(admitted));
        arrived.acquire().await.unwrap().forget();
        let response = send(refused).await.unwrap().unwrap();
        assert_eq!(response.status(), 503);
        assert!(response.headers().contains_key("retry-after"));
    }
    release.add_permits(1);
    for request in held {
        assert_eq!(request.await.unwrap().unwrap().status(), 200);
    }
    proxy.ask_as("a", &body).await;
}

#[tokio::test]
async fn a_small_body_that_would_take_much_memory_is_refused() {
    let provider = Provider::willing().await;
    let proxy = Running::new(Proxy::new(auto(2000)).with_max_body(400_000), &provider.url).await;
    let dense = |value: &str| vec![value; 100_001].join(",");
    for (body, cause) in [
        (format!(r#"{{"messages":[{}]}}"#, dense("{}")), "100000 JSON values"),
        (format!(r#"{{"messages":[{{"role":"user","content":[{}]}}]}}"#, dense("1")), "values"),
        (request(&vec![json!({"role": "user"}); 10_001]), "10000 messages"),
        (" ".repeat(400_001), "400000 bytes"),
    ] {
        let mut packed = GzEncoder::new(Vec::new(), Compression::fast());
        packed.write_all(body.as_bytes()).unwrap();
        let packed = proxy.post(CHAT, packed.finish().unwrap()).header("content-encoding", "gzip");
        for request in [packed, proxy.post(CHAT, body)] {
            let response = request.send().await.unwrap();
            assert_eq!(response.status(), 413);
            assert!(response.text().await.unwrap().contains(cause));
        }
    }
    assert!(provider.seen().is_empty());
}

#[tokio::test]
async fn a_small_body_that_unpacks_to_a_huge_message_is_refused() {
    let provider = Provider::willing().await;
    let proxy = Running::at(4_000, &provider).await;
    let mut packed = GzEncoder::new(Vec::new(), Compression::default());
    packed
        .write_all(request(&[json!({"role": "user", "content": "a".repeat(6 << 20)})]).as_bytes())
        .unwrap();
    let packed = proxy.post(CHAT, packed.finish().unwrap()).header("content-encoding", "gzip");
    assert_eq!(packed.send().await.unwrap().status(), 413);
}

async fn exchange(proxy: Proxy, key: &str, body: String) -> Exchange {
    let head = http::Request::post(CHAT).header("authorization", key).body(()).unwrap();
    proxy.exchange(&head.into_parts().0, body.into()).await
}

/// A compactor whose counting of any text about "tides" waits until the gate is dropped.
struct Gated {
    compactor: Compactor,
    gate: mpsc::Sender<()>,
    /// Has a permit for each count that has reached the gate.
    entered: Arc<Semaphore>,
}

fn gated() -> Gated {
    let ((gate, opened), entered) = (mpsc::channel(), Arc::new(Semaphore::new(0)));
    let (opened, enter) = (Mutex::new(opened), Arc::clone(&entered));
    let count = move |text: &str| {
        if text.contains("tides") {
            enter.add_permits(1);
            opened.lock().unwrap().recv().ok();
        }
        text.len() as u64 / 4
    };
    Gated { compactor: auto(2000).with_counter(count), gate, entered }
}

#[tokio::test]
async fn one_keys_retries_hold_up_no_other_key_and_end_with_their_clients() {
    let Gated { compactor, gate, entered } = gated();
    let (proxy, turns) = (Proxy::new(compactor), 300);
    let threads = std::thread::available_parallelism().unwrap().get() + 14;
    let retry = |_| tokio::spawn(exchange(proxy.clone(), "a", talk("tides", turns)));
    let retries = Vec::from_iter((0..threads).map(retry));
    entered.acquire_many(threads as u32 / 2).await.unwrap().forget();

    let other = exchange(proxy.clone(), "b", talk("reefs", 1)).await;
    assert!(other.outcome().starts_with("unchanged"));

    for retry in retries {
        retry.abort();
        assert!(retry.await.unwrap_err().is_cancelled());
    }
    drop(gate);
    // This waits for one of the key's threads, and leaves the others the time to go on if they do.
    exchange(proxy.clone(), "a", talk("reefs", turns)).await;
    assert_eq!(entered.available_permits(), 0, "a message was counted for a client that had gone");
}

#[tokio::test]
async fn one_conversation_too_many_makes_no_compaction_again_and_is_warned_of() {
    let (provider, counted) = (Provider::willing().await, Arc::new(Mutex::new(Vec::new())));
    let noted = Arc::clone(&counted);
    let compactor = auto(2000).with_counter(move |text: &str| {
        noted.lock().unwrap().extend(text.starts_with("Question 1 on").then(|| text.to_owned()));
        text.len() as u64 / 4
    });
    let ample = Running::new(Proxy::new(compactor.clone()), &provider.url).await;
    let topics = ["tides", "reefs", "gulls", "seals"];
    for topic in &topics[1..] {
        ample.ask_as("only to measure", &talk(topic, 64)).await;
    }
    let memory = ample.proxy.totals().memory_bytes as usize * 5 / 4;
    let tight = Running::new(Proxy::new(compactor).with_memory(memory), &provider.url).await;

    for turns in 60..65 {
        for topic in topics {
            let expected = ample.ask(&talk(topic, turns)).await;
            let prompt = provider.last().body;
            counted.lock().unwrap().clear();
            let outcome = tight.ask(&talk(topic, turns)).await;
            assert_eq!(provider.last().body, prompt);
            assert!(tight.proxy.totals().memory_bytes <= memory as u64);
            if turns > 60 {
                assert_eq!(outcome, expected);
                assert_eq!(*counted.lock().unwrap(), [""; 0], "{topic} was started anew");
            }
        }
    }
    let warnings = tight.warnings();
    assert_eq!(warnings.iter().filter(|it| it.contains("--memory")).count(), 1, "{warnings:?}");
}

#[tokio::test]
async fn a_locked_store_is_left_alone_until_it_answers_again() {
    let (folder, provider) = (tempfile::tempdir().unwrap(), Provider::willing().await);
    let path = folder.path().join("proxy.db");
    let store = SqliteStore::open(&path).await.unwrap();
    let proxy = Running::new(Proxy::new(auto(2000)).with_store(store.clone()), &provider.url).await;
    let lock = rusqlite::Connection::open(&path).unwrap();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();

    // The first save waits for the lock, and the loads of later requests wait behind it.
    let keys = AtomicUsize::new(0);
    let ask =
        async || proxy.ask_as(&keys.fetch_add(1, SeqCst).to_string(), &talk("tides", 14)).await;
    while proxy.warnings().is_empty() {
        ask().await;
    }
    for _ in 0..20 {
        ask().await;
    }
    assert_eq!(proxy.warnings().len(), 1, "a later request waited too: {:?}", proxy.warnings());

    drop(lock);
    let stored = async || store.list("", 999).await.unwrap().len();
    let before = stored().await;
    while stored().await == before {
        ask().await;
        proxy.proxy.flush().await;
    }
}

#[tokio::test]
async fn options_turn_auto_on_unless_they_say_otherwise() {
    for (options, has_summary) in
        [(json!({"max": 2000}), true), (json!({"max": 2000, "no_auto": true}), false)]
    {
        let proxy = Proxy::from_options(&serde_json::from_value::<Options>(options).unwrap());
        let exchange = exchange(proxy.unwrap(), "a", talk("tides", 30)).await;
        let prompt = str::from_utf8(exchange.body().unwrap()).unwrap();
        assert_eq!(prompt.contains("Question 1 on tides"), has_summary);
    }
}
