//! What the proxy need not touch passes as it came.

use std::io::{self, Write};
use std::sync::Mutex;

use axum::{body::Body, response::IntoResponse};
use flate2::{Compression, write::GzEncoder, write::ZlibEncoder};
use futures_util::stream;
use history_proxy::{Proxy, ProxyServer, Upstream};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use crate::common::*;

type Chunks = mpsc::UnboundedSender<io::Result<&'static str>>;

/// A provider whose one reply is a stream of whatever is sent to it.
async fn streaming() -> (Provider, Chunks) {
    let (sender, chunks) = mpsc::unbounded_channel();
    let chunks = Mutex::new(Some(chunks));
    let provider = Provider::new(move |_| {
        let mut chunks = chunks.lock().unwrap().take().unwrap();
        Body::from_stream(stream::poll_fn(move |cx| chunks.poll_recv(cx))).into_response()
    });
    (provider.await, sender)
}

#[tokio::test]
async fn a_path_and_query_are_appended_and_headers_go_on() {
    let provider = Provider::willing().await;
    let proxy = Running::new(Proxy::new(auto(2000)), &format!("{}/base/", provider.url)).await;
    let request = proxy.post("/v1/files?a=%20b&a=2", vec![0xFF, 0x00]).header("x-own", "1");
    let response = request.header("connection", "x-hop").header("x-hop", "1").send().await.unwrap();
    assert!(!response.headers().contains_key("x-history"));

    let Seen { uri, headers, body } = provider.last();
    assert_eq!((uri.to_string(), &body[..]), ("/base/v1/files?a=%20b&a=2".into(), &[0xFF, 0][..]));
    assert_eq!(headers["host"], provider.url.trim_start_matches("http://"));
    assert_eq!((headers.contains_key("x-own"), headers.contains_key("x-hop")), (true, false));

    proxy.get("/v1/models").await;
    assert!(!provider.last().headers.contains_key("transfer-encoding"));
}

#[tokio::test]
async fn each_event_arrives_before_the_next_is_sent_and_a_break_shows() {
    let (provider, chunks) = streaming().await;
    let proxy = Running::at(2000, &provider).await;
    let mut response = proxy.post(CHAT, talk("tides", 30)).send().await.unwrap();
    for event in [": alive\n\n", "data: {\"choices\":[{\"delta\":{\"con", "tent\":\"Hi\"}}]}\n\n"] {
        chunks.send(Ok(event)).unwrap();
        assert_eq!(response.chunk().await.unwrap().unwrap(), event);
    }
    chunks.send(Err(io::Error::other("gone"))).unwrap();
    assert!(response.chunk().await.is_err());
}

#[tokio::test]
async fn a_client_that_hangs_up_ends_the_upstream_request() {
    let (provider, chunks) = streaming().await;
    let proxy = Running::at(2000, &provider).await;
    drop(proxy.post(CHAT, talk("tides", 1)).send().await.unwrap());
    chunks.closed().await;

    // The same before there is any response.
    let (arrived, mut arrivals) = mpsc::unbounded_channel();
    let silent = Provider::slow(move |_| {
        let (waiting, ended) = oneshot::channel::<()>();
        arrived.send(ended).unwrap();
        async move {
            let _waiting = waiting;
            std::future::pending().await
        }
    });
    let proxy = Running::at(2000, &silent.await).await;
    let client = tokio::spawn(proxy.post(CHAT, talk("tides", 1)).send());
    let ended = arrivals.recv().await.unwrap();
    client.abort();
    ended.await.unwrap_err();
}

#[tokio::test]
async fn stopping_lets_a_stream_finish_and_takes_no_new_one() {
    let (provider, chunks) = streaming().await;
    let ((listener, url), (stop, stopped)) = (listen().await, oneshot::channel::<()>());
    let server = ProxyServer::new(Proxy::new(auto(2000)), Upstream::new(&provider.url).unwrap());
    let serving = tokio::spawn(server.serve(listener, async { stopped.await.unwrap() }));
    let response = client().post(format!("{url}{CHAT}")).body(talk("tides", 1)).send().await;

    stop.send(()).unwrap();
    while client().get(format!("{url}/_history")).send().await.is_ok() {}
    assert!(!serving.is_finished());
    chunks.send(Ok("data: [DONE]\n\n")).unwrap();
    drop(chunks);
    assert_eq!(response.unwrap().text().await.unwrap(), "data: [DONE]\n\n");
    serving.await.unwrap();
}

#[tokio::test]
async fn what_cannot_be_read_goes_on_with_a_warning_that_quotes_nothing() {
    let provider = Provider::willing().await;
    let proxy = Running::at(2000, &provider).await;
    let bodies = [r#"{"messages":[{"role":"user","content":"SECRET"#, r#"{"messages":["SECRET"]}"#];
    for body in bodies {
        assert_eq!(proxy.ask(body).await, "passed; reason=unreadable");
        assert_eq!(provider.last().text(), body);
    }
    let damaged = proxy.post(CHAT, "SECRET").header("content-encoding", "gzip").send().await;
    assert_eq!(outcome(&damaged.unwrap()), "passed; reason=unreadable");
    assert_eq!(proxy.warnings().len(), 3);
    assert!(!proxy.warnings().concat().contains("SECRET"));
}

#[tokio::test]
async fn a_history_that_the_provider_keeps_is_left_alone() {
    let provider = Provider::willing().await;
    let proxy = Running::at(2000, &provider).await;
    let body = json!({"previous_response_id": "r1", "input": messages("tides", 30)}).to_string();
    let response = proxy.post("/v1/responses", body.clone()).send().await.unwrap();
    assert_eq!(outcome(&response), "passed; reason=no-history");
    assert_eq!((provider.last().text(), proxy.warnings().len()), (&*body, 0));
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn packed(text: &str) -> [(&'static str, Vec<u8>); 4] {
    let mut deflate = ZlibEncoder::new(Vec::new(), Compression::fast());
    deflate.write_all(text.as_bytes()).unwrap();
    // Brotli's header for one block that is stored as it is, and its mark for the end.
    let header = (u32::try_from(text.len() - 1).unwrap() << 4 | 1 << 20).to_le_bytes();
    [
        ("gzip", gzip(text)),
        ("deflate", deflate.finish().unwrap()),
        ("zstd", compress_to_vec(text.as_bytes(), CompressionLevel::Fastest)),
        ("br", [&header[..3], text.as_bytes(), &[3]].concat()),
    ]
}

#[tokio::test]
async fn compressed_requests_are_read_and_compressed_replies_pass() {
    let answer = gzip(&reply_json("Noted.", json!({"prompt_tokens": 100})).to_string());
    let sent = answer.clone();
    let provider =
        Provider::new(move |_| ([("content-encoding", "gzip")], sent.clone()).into_response());
    let provider = provider.await;
    let proxy = Running::at(2000, &provider).await;
    let send = async |encoding, body: &Vec<u8>| {
        let request = proxy.post(CHAT, body.clone()).header("content-encoding", encoding);
        assert_eq!(request.send().await.unwrap().bytes().await.unwrap(), answer);
        provider.last()
    };
    for (encoding, body) in packed(&talk("tides", 2)) {
        let seen = send(encoding, &body).await;
        assert_eq!(
            (&seen.body[..], &seen.headers["content-encoding"]),
            (&body[..], &encoding.parse().unwrap())
        );
    }
    for (encoding, body) in packed(&talk("tides", 30)) {
        let seen = send(encoding, &body).await;
        assert_eq!(seen.text().trim_end(), stable(auto(2000), &talk("tides", 30)).await);
        assert!(!seen.headers.contains_key("content-encoding"));
    }
    assert_eq!(proxy.proxy.totals().tokens_reported, 800);
}

#[tokio::test]
async fn a_websocket_is_declined() {
    let provider = Provider::willing().await;
    let proxy = Running::at(2000, &provider).await;
    let request = proxy.client.get(format!("{}/v1/responses", proxy.url));
    let request = request.header("connection", "upgrade").header("upgrade", "WebSocket");
    assert_eq!((request.send().await.unwrap().status().as_u16(), provider.seen().len()), (426, 0));
}

#[tokio::test]
async fn an_upstream_that_gives_no_response_is_a_502_without_the_url() {
    let (listener, url) = listen().await;
    tokio::spawn(async move { while listener.accept().await.is_ok() {} });
    let proxy = Running::new(Proxy::new(auto(2000)), &url).await;
    let response =
        proxy.post(&format!("{CHAT}?key=SECRET"), talk("tides", 1)).send().await.unwrap();
    assert_eq!(response.status(), 502);
    let text = response.text().await.unwrap();
    assert!(text.contains("the upstream gave no response") && !text.contains("SECRET"), "{text}");
}

#[tokio::test]
async fn a_version_that_the_upstream_has_too_is_sent_once() {
    let provider = Provider::willing().await;
    let proxy = Running::new(Proxy::new(auto(2000)), &format!("{}/v1", provider.url)).await;
    for path in [CHAT, "/chat/completions"] {
        proxy.post(path, talk("tides", 1)).send().await.unwrap();
        assert_eq!(provider.last().uri, CHAT);
    }
}

#[tokio::test]
async fn the_operator_hears_of_a_response_that_is_the_proxys_own() {
    let provider = Provider::willing().await;
    let proxy = Running::new(Proxy::new(auto(2000)).with_max_body(100), &provider.url).await;
    assert_eq!(proxy.post(CHAT, talk("tides", 1)).send().await.unwrap().status(), 413);
    assert!(proxy.warnings()[0].contains("passes the limit of 100 bytes"));
}
