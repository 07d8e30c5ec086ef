//! A provider that answers as a test tells it to, and a proxy in front of it.

use std::sync::{Arc, Mutex};

use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use history_proxy::agent::{Compactor, Document};
use history_proxy::{Proxy, ProxyServer, Upstream};
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub const CHAT: &str = "/v1/chat/completions";

#[derive(Clone)]
pub struct Seen {
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Seen {
    pub fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    pub fn tokens(&self) -> u64 {
        self.body.len() as u64 / 4
    }
}

pub struct Provider {
    pub url: String,
    seen: Arc<Mutex<Vec<Seen>>>,
}

impl Provider {
    pub async fn new(answer: impl Fn(&Seen) -> Response + Send + Sync + 'static) -> Self {
        Self::slow(move |seen| std::future::ready(answer(&seen))).await
    }

    pub async fn slow<F: Future<Output = Response> + Send + 'static>(
        answer: impl Fn(Seen) -> F + Send + Sync + 'static,
    ) -> Self {
        let (listener, url) = listen().await;
        let (seen, answer) = (Arc::<Mutex<Vec<Seen>>>::default(), Arc::new(answer));
        let noted = Arc::clone(&seen);
        let handler = move |uri, headers, body| {
            let seen = Seen { uri, headers, body };
            noted.lock().unwrap().push(seen.clone());
            answer(seen)
        };
        let router = axum::Router::new().fallback(handler).layer(DefaultBodyLimit::disable());
        tokio::spawn(axum::serve(listener, router).into_future());
        Self { url, seen }
    }

    /// Accepts all, and reports no usage.
    pub async fn willing() -> Self {
        Self::new(|_| reply("Noted.", Value::Null)).await
    }

    pub fn seen(&self) -> Vec<Seen> {
        self.seen.lock().unwrap().clone()
    }

    pub fn last(&self) -> Seen {
        self.seen.lock().unwrap().last().unwrap().clone()
    }
}

pub fn reply_json(text: &str, usage: Value) -> Value {
    let message = json!({"role": "assistant", "content": text});
    let choices = [json!({"index": 0, "message": message, "finish_reason": "stop"})];
    json!({"id": "r", "object": "chat.completion", "created": 1, "model": "m", "choices": choices, "usage": usage})
}

pub fn reply(text: &str, usage: Value) -> Response {
    axum::Json(reply_json(text, usage)).into_response()
}

pub fn error(status: u16, message: &str) -> Response {
    let body = axum::Json(json!({"error": {"message": message}}));
    (StatusCode::from_u16(status).unwrap(), body).into_response()
}

pub async fn listen() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    (listener, url)
}

pub struct Running {
    pub url: String,
    pub proxy: Proxy,
    pub client: reqwest::Client,
    warnings: Arc<Mutex<Vec<String>>>,
}

impl Running {
    pub async fn new(proxy: Proxy, upstream: &str) -> Self {
        let warnings = Arc::<Mutex<Vec<String>>>::default();
        let noted = Arc::clone(&warnings);
        let proxy = proxy.with_warnings(move |it| noted.lock().unwrap().push(it.into()));
        let (listener, url) = listen().await;
        let server = ProxyServer::new(proxy.clone(), Upstream::new(upstream).unwrap());
        tokio::spawn(server.serve(listener, std::future::pending()));
        Self { url, proxy, client: client(), warnings }
    }

    pub async fn at(max: u64, provider: &Provider) -> Self {
        Self::new(Proxy::new(auto(max)), &provider.url).await
    }

    pub fn post(&self, path: &str, body: impl Into<reqwest::Body>) -> reqwest::RequestBuilder {
        self.client.post(format!("{}{path}", self.url)).body(body)
    }

    pub async fn get(&self, path: &str) -> reqwest::Response {
        self.client.get(format!("{}{path}", self.url)).send().await.unwrap()
    }

    /// Sends a Chat request that has to succeed, and returns what the proxy says that it did.
    pub async fn ask(&self, body: &str) -> String {
        self.ask_as("made-up", body).await
    }

    pub async fn ask_as(&self, key: &str, body: &str) -> String {
        let response = self.post(CHAT, body.to_owned()).bearer_auth(key).send().await.unwrap();
        let (status, outcome) = (response.status(), outcome(&response));
        let text = response.text().await.unwrap();
        assert_eq!(status, 200, "{outcome}: {text}");
        outcome
    }

    pub fn warnings(&self) -> Vec<String> {
        self.warnings.lock().unwrap().clone()
    }
}

pub fn client() -> reqwest::Client {
    let builder = reqwest::Client::builder().no_proxy().tls_certs_only([]);
    builder.redirect(reqwest::redirect::Policy::none()).build().unwrap()
}

pub fn outcome(response: &reqwest::Response) -> String {
    response.headers()["x-history"].to_str().unwrap().into()
}

pub fn auto(max: u64) -> Compactor {
    Compactor::auto().with_max(max)
}

/// The messages of a talk about `topic` up to its question number `turns`, of about 170 tokens each.
pub fn messages(topic: &str, turns: usize) -> Vec<Value> {
    let turn = |n: usize| {
        let question =
            format!("Question {n} on {topic}. {}", "Tell me more of it, please. ".repeat(20));
        [
            json!({"role": "user", "content": question}),
            json!({"role": "assistant", "content": "Noted."}),
        ]
    };
    let system = json!({"role": "system", "content": "Be brief."});
    [system].into_iter().chain((1..=turns).flat_map(turn)).take(2 * turns).collect()
}

pub fn request(messages: &[Value]) -> String {
    json!({"model": "house-model", "messages": messages}).to_string()
}

pub fn talk(topic: &str, turns: usize) -> String {
    request(&messages(topic, turns))
}

/// The prompt that follows from the history alone.
pub async fn stable(compactor: Compactor, body: &str) -> String {
    let compacted = compactor.stable().compact(Document::parse(body).unwrap()).await.unwrap();
    compacted.to_json().trim_end().into()
}
