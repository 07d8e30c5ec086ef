//! Requests, replies, refusals and credentials.

use std::time::Duration;

use axum::http::StatusCode;
use axum::response::{AppendHeaders, IntoResponse, Redirect};
use history_source::http::{Api, Credential, HttpError, HttpSource, Mapping, Paging, Reading};
use history_source::{Loader, Order, PageSource, Retry, SourceError};
use serde_json::json;

use crate::server::Server;
use crate::{ids, jsons, load, told};

fn preset(name: &str) -> Api {
    Api::preset(name).unwrap()
}

fn source(url: &str, api: Api) -> HttpSource {
    HttpSource::with_secrets(url, None, api, |name| Some(format!("s3cret/{name}"))).unwrap()
}

async fn first_failure(url: &str, api: Api) -> SourceError {
    source(url, api).page(Order::OldestFirst, None).await.unwrap_err()
}

/// Serves these bodies as pages 0, 1, 2…
async fn numbered(pages: &'static [&'static str]) -> Server {
    Server::start(|request| *pages.get(request.number("page").unwrap()).unwrap_or(&"[]")).await
}

#[tokio::test]
async fn items_come_out_byte_for_byte() {
    let server = numbered(&[
        "\u{feff}[ {\"z\":1.50, \"id\":12345678901234567890123,\n\"a\":\"\\u00e9\"} ]",
        r#"[{"id":"b"},{"id":null},{"id":""},{"id":""}]"#,
        "null",
    ]);
    let records = load(source(&server.await.url, preset("pages"))).await;
    assert_eq!(ids(&records), "12345678901234567890123 b - - -");
    assert_eq!(records[0].json, "{\"z\":1.50, \"id\":12345678901234567890123,\n\"a\":\"\\u00e9\"}");
}

#[tokio::test]
async fn the_two_orders_are_set_apart() {
    let within = |order| Reading::new().within(order);
    let cases: [(Api, &[&str]); 4] = [
        (preset("pages"), &[r#"[{"id":1},{"id":2}]"#, r#"[{"id":3}]"#]),
        (preset("pages").assume_newest_first(), &[r#"[{"id":3},{"id":2}]"#, r#"[{"id":1}]"#]),
        (
            preset("pages").oldest_first(within(Order::NewestFirst)),
            &[r#"[{"id":2},{"id":1}]"#, r#"[{"id":3}]"#],
        ),
        (
            preset("pages").newest_first(within(Order::OldestFirst)),
            &[r#"[{"id":2},{"id":3}]"#, r#"[{"id":1}]"#],
        ),
    ];
    for (api, pages) in cases {
        assert_eq!(ids(&load(source(&numbered(pages).await.url, api)).await), "1 2 3");
    }
    assert_eq!(preset("openai").assume_newest_first(), preset("openai"));
}

#[tokio::test]
async fn the_url_keeps_its_query_and_text_stays_text() {
    let server = Server::start(|request| match request.query("cursor").as_deref() {
        None => r#"{"messages":[],"next_cursor":"a&b=c d+"}"#,
        Some("a&b=c d+") => r#"{"messages":[],"next_cursor":7}"#,
        _ => r#"{"messages":[{"id":1}],"next_cursor":""}"#,
    })
    .await;
    let url = format!("{}/c/{{conversation}}?limit=5&x=a+b%2c&flag&cursor=old", server.url);
    let api = preset("cursor").query("limit", "100").query("v", "2");
    assert_eq!(ids(&load(HttpSource::new(&url, Some("../a b?#ü"), api).unwrap()).await), "1");
    let first = "/c/..%2Fa%20b%3F%23%C3%BC?limit=5&x=a+b%2c&flag&v=2";
    let rest = ["", "&cursor=a%26b%3Dc%20d%2B", "&cursor=7"];
    assert_eq!(server.uris(), rest.map(|rest| format!("{first}{rest}")));
}

#[tokio::test]
async fn a_reply_of_another_shape_is_never_an_empty_conversation() {
    let mapped = || preset("pages").message(Mapping::content("text").sender("who"));
    let cases = [
        (
            preset("pages"),
            "<html>\n\x1b[2JLog in",
            "; the server answered 200 OK: <html> [2JLog in",
        ),
        (preset("pages"), r#"[{"id":1},{"id"#, "the reply is not JSON (EOF"),
        (preset("pages"), "", "the reply is not JSON (EOF"),
        (preset("pages"), r#"{"messages":[]}"#, "there is no array at the top level"),
        (preset("cursor"), r#"{"data":[]}"#, "there is no array at `messages`"),
        (preset("openai"), r#"{"data":[],"has_more":true}"#, "there is more, but not where"),
        (preset("openai"), r#"{"data":[],"has_more":"soon"}"#, "`has_more` is not true or false"),
        (Api::new(Paging::item("after")), "[{}]", "the last item has no id"),
        (Api::new(Paging::url("1")).items("0"), r#"[[],"mailto:a"]"#, "leads to no HTTP URL"),
        (mapped(), r#"[{"who":"a","text":""},{"who":"a"}]"#, "item 2 has nothing at `text`"),
        (mapped(), r#"[{"text":""}]"#, "item 1 has nothing at `who`"),
        (preset("pages").max_page_bytes(3), "[{}]", "larger than the limit of 3 bytes"),
    ];
    for (api, body, expected) in cases {
        let error = first_failure(&Server::start(move |_| body).await.url, api).await;
        assert!(!error.is_transient() && told(&error).contains(expected), "{error}");
    }
}

#[tokio::test]
async fn an_item_may_hold_a_message_whole() {
    let server = numbered(&[r#"[{"m.x":{"a": 1}},{"m.x":"{\"b\": 2}"}]"#]).await;
    let records = load(source(&server.url, preset("pages").message(Mapping::json("/m.x")))).await;
    assert_eq!(jsons(records), [r#"{"a": 1}"#, r#"{"b": 2}"#]);
}

#[tokio::test]
async fn link_headers_are_parsed_as_the_standard_says() {
    let cases = [
        (r#"</a>; rel="next""#, Some("/a")),
        (r#"</z>; rel="last",</a?n=21,21>;rel=next"#, Some("/a?n=21,21")),
        (r#"</z>; title="x, \" <y>; rel=next"; rel="prev", </a>; REL="first Next""#, Some("/a")),
        (r#"</z>; rel="next-archive", <broken"#, None),
    ];
    for (link, expected) in cases {
        let server = Server::start(move |_| ([("link", link)], "[]")).await;
        let source = source(&server.url, Api::new(Paging::link()));
        let next = source.page(Order::OldestFirst, None).await.unwrap().next;
        assert_eq!(next, expected.map(|path| format!("{}{path}", server.url)));
    }
}

#[tokio::test]
async fn a_refusal_says_whether_and_when_to_ask_again() {
    const DATE: (&str, &str) = ("date", "Sun, 09 Sep 2001 01:46:40 GMT");
    const SPENT: (&str, &str) = ("x-ratelimit-remaining", "0");
    /// Status, headers, body, and the wait in milliseconds if it is worth a retry.
    type Case = (u16, &'static [(&'static str, &'static str)], &'static str, Option<u128>);
    let cases: [Case; 17] = [
        (401, &[], "", None),
        (404, &[("retry-after", "1")], "", None),
        (403, &[("x-ratelimit-remaining", "9"), ("x-ratelimit-reset", "1000000060")], "", None),
        (500, &[("x-should-retry", "false")], "", None),
        (501, &[], "", None),
        (408, &[], "", Some(0)),
        (503, &[("retry-after", "-1")], "", Some(0)),
        (503, &[("retry-after", "NaN")], "", Some(0)),
        (429, &[("retry-after", "7")], "", Some(7000)),
        (429, &[("retry-after", "1e99")], "", Some(Duration::MAX.as_millis())),
        (429, &[("retry-after", "7"), ("retry-after-ms", "250")], "", Some(250)),
        (503, &[DATE, ("retry-after", "Sun, 09 Sep 2001 01:47:10 GMT")], "", Some(30_000)),
        (503, &[("retry-after", "Sun, 09 Sep 2001 01:47:10 GMT")], "", Some(0)),
        (403, &[DATE, SPENT, ("x-ratelimit-reset", "1000000060")], "", Some(60_000)),
        (429, &[SPENT, ("x-ratelimit-reset-after", "1.5")], "", Some(1500)),
        (429, &[], r#"{"retry_after":0.25}"#, Some(250)),
        (429, &[], r#"{"retry_after_ms":500}"#, Some(500)),
    ];
    for (status, headers, body, expected) in cases {
        let status = StatusCode::from_u16(status).unwrap();
        let server = Server::start(move |_| (status, AppendHeaders(headers.to_vec()), body)).await;
        let error = first_failure(&server.url, preset("pages")).await;
        let wait = error.is_transient().then(|| error.wait().unwrap_or_default().as_millis());
        assert_eq!(wait, expected, "{status} {headers:?}");
    }
}

#[tokio::test]
async fn a_404_fails_at_once_with_the_servers_reason() {
    let bodies = [r#"{"error":{"message":"No such chat"}}"#, r#"{"detail":"No such chat"}"#];
    for body in bodies.into_iter().chain(["No such\r\nchat\n"]) {
        let server = Server::start(move |_| (StatusCode::NOT_FOUND, body)).await;
        let error = Loader::new(source(&server.url, preset("pages"))).load().await.unwrap_err();
        assert_eq!(told(&error), "page 1: the server answered 404: No such chat");
        assert_eq!(server.requests().len(), 1);
    }
}

fn guarded(paging: Paging) -> Api {
    (Api::new(paging).header("X-Team", "blue"))
        .credential(Credential::header("X-Api-Key", "A"))
        .credential(Credential::query("pass", "B"))
}

fn with_password(server: &Server) -> String {
    server.url.replace("//", "//me:s3cret%2FC@") + "/?access_token=s3cret&odd=s3cret-too"
}

#[tokio::test]
async fn credentials_stay_with_their_origin() {
    let elsewhere = Server::start(|_| r#"[{"id":2}]"#).await;
    for redirect in [true, false] {
        let away = elsewhere.url.clone();
        let home = Server::start(move |request| {
            // As servers do, it copies the query into the links that it makes.
            let away =
                format!("{away}/?{}", request.uri.query().unwrap().replace("odd=s3cret", ""));
            match request.uri.path() {
                "/" => Redirect::temporary("/moved").into_response(),
                _ if redirect => Redirect::temporary(&away).into_response(),
                _ => ([("link", format!("<{away}>; rel=next"))], "[]").into_response(),
            }
        })
        .await;
        assert_eq!(ids(&load(source(&with_password(&home), guarded(Paging::link()))).await), "2");
        assert_eq!(home.requests().len(), 2);
        for request in home.requests() {
            assert_eq!(request.header("authorization"), Some("Basic bWU6czNjcmV0L0M="));
            assert_eq!(request.header("x-api-key"), Some("s3cret/A"));
            assert_eq!(request.query("pass").unwrap(), "s3cret/B");
            assert_eq!(request.query("access_token").unwrap(), "s3cret");
        }
    }
    assert_eq!(elsewhere.requests().len(), 2);
    let seen = format!("{:?}", elsewhere.requests());
    assert!(["s3cret", "Basic", "blue"].iter().all(|it| !seen.contains(it)), "{seen}");
}

#[tokio::test]
async fn credentials_never_show() {
    let echo = |status| {
        Server::start(move |request| {
            let (basic, key) = (request.header("authorization"), request.header("x-api-key"));
            let echo = json!({ "got": [request.uri.to_string(), basic, key] }).to_string();
            (status, echo.clone() + &echo.replace('/', "\\/"))
        })
    };
    let looping = Server::start(|_| Redirect::temporary("/")).await;
    // It speaks no TLS, so the transport fails.
    let broken = with_password(&looping).replace("http:", "https:");
    let servers = [echo(StatusCode::UNAUTHORIZED).await, echo(StatusCode::OK).await, looping];
    for url in servers.iter().map(with_password).chain([broken]) {
        let source = source(&url, guarded(Paging::single()));
        let shown = format!("{source} {source:?}");
        let error = Loader::new(source)
            .with_retry(Retry::default().with_attempts(1))
            .load()
            .await
            .unwrap_err();
        let shown = format!("{shown} {error:?} {}", told(&error));
        assert!(!shown.contains("s3cret") && !shown.contains("bWU6"), "{shown}");
    }
    let error = first_failure(&servers[2].url, preset("pages")).await;
    assert_eq!(error.downcast_ref(), Some(&HttpError::TooManyRedirects));
}

/// Runs another test in a process whose proxy refuses everything.
#[tokio::test]
async fn loopback_needs_no_proxy_and_no_certificates() {
    let proxy = Server::start(|_| StatusCode::FORBIDDEN).await;
    let nothing = tempfile::tempdir().unwrap();
    let mut command = tokio::process::Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", "http::items_come_out_byte_for_byte"]);
    command.envs(["http_proxy", "HTTP_PROXY", "ALL_PROXY"].map(|name| (name, &proxy.url)));
    command.envs([("no_proxy", ""), ("NO_PROXY", "")]);
    command.env("SSL_CERT_DIR", nothing.path()).env_remove("SSL_CERT_FILE");
    let output = String::from_utf8(command.output().await.unwrap().stdout).unwrap();
    assert!(output.contains("1 passed") && proxy.requests().is_empty(), "{output}");
}

#[tokio::test]
async fn a_cursor_under_another_name_is_no_short_success() {
    let replies = [
        (r#"{"messages":[{"id":1}],"nextCursor":"b"}"#, Some("nextCursor")),
        (r#"{"messages":[{"id":1}],"meta":{"has_more":true}}"#, Some("has_more")),
        (r#"{"messages":[{"id":1,"next":"b"}],"has_more":false,"next":""}"#, None),
    ];
    for (reply, sign) in replies {
        let server = Server::start(move |_| reply).await;
        let page = source(&server.url, preset("cursor")).page(Order::OldestFirst, None).await;
        let error = page.err().map(|error| error.to_string());
        assert_eq!(error.is_some(), sign.is_some(), "{error:?}");
        assert!(error.zip(sign).is_none_or(|(error, sign)| error.contains(sign)));
    }
}
