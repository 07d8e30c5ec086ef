//! One question to an OpenAI-compatible chat endpoint.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{error::Error, fmt, net::IpAddr, time::Duration};

use reqwest::{Client, Url, header::CONTENT_TYPE, redirect};
use serde_json::{Value, json};

use crate::text;

const MOST_REPLY_BYTES: usize = 16 << 20;

/// The waits before asking a busy server again. They are short, as the agent is waiting too.
const WAITS: [Duration; 2] = [Duration::from_millis(400), Duration::from_millis(1_600)];

/// Why a [`Model`](crate::Model) gave no summary. It never holds the key or the URL.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// The base URL is not one.
    #[error("the summary URL must be an http or https URL, such as http://127.0.0.1:8080/v1")]
    Url,
    /// The request did not get through.
    #[error("the request failed: {0}")]
    Transport(String),
    /// No whole reply came in time.
    #[error("the request timed out after {0:?}")]
    Timeout(Duration),
    /// The server refused.
    #[error("the server answered {status}: {reason}")]
    #[non_exhaustive]
    Refused {
        /// The HTTP status.
        status: u16,
        /// What it said.
        reason: String,
    },
    /// The reply was no chat completion with text in it.
    #[error("its reply had no text")]
    NoText,
}

impl ModelError {
    pub(super) fn is_too_long(&self) -> bool {
        let signs = ["context", "too long", "too large", "maximum number of tokens"];
        matches!(self, Self::Refused { status: 413, .. })
            || signs.iter().any(|sign| self.is_bad_request_about(sign))
    }

    fn is_bad_request_about(&self, subject: &str) -> bool {
        matches!(self, Self::Refused { status: 400 | 422, reason } if reason.to_lowercase().contains(subject))
    }
}

pub(super) struct Endpoint {
    client: Client,
    url: Url,
    pub model: String,
    pub key: Option<String>,
    pub timeout: Duration,
    /// Most servers know only `max_tokens`, which OpenAI's reasoning models refuse.
    refuses_max_tokens: AtomicBool,
}

impl Endpoint {
    pub fn new(base: &str, model: String) -> Result<Self, ModelError> {
        let mut url = Url::parse(base).map_err(|_| ModelError::Url)?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(ModelError::Url);
        }
        url.set_path(&format!("{}/chat/completions", url.path().trim_end_matches('/')));

        // A redirect would send the conversation to a place that the user did not name.
        let mut client = Client::builder().redirect(redirect::Policy::none());
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        if host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback()) {
            client = client.no_proxy();
        }
        let client = client.build().map_err(transport)?;
        let timeout = Duration::from_secs(60);
        Ok(Self { client, url, model, key: None, timeout, refuses_max_tokens: false.into() })
    }

    pub async fn ask(&self, system: &str, user: &str, tokens: u64) -> Result<String, ModelError> {
        let messages =
            json!([{"role": "system", "content": system}, {"role": "user", "content": user}]);
        let mut body = json!({"model": self.model, "messages": messages});
        if !self.refuses_max_tokens.load(Relaxed) {
            let mut limited = body.clone();
            limited["max_tokens"] = tokens.into();
            match self.post(&limited).await {
                Err(error) if error.is_bad_request_about("max_completion_tokens") => {}
                done => return done,
            }
            self.refuses_max_tokens.store(true, Relaxed);
        }
        // This limit covers reasoning too, and one that is used up leaves a reply without text.
        body["max_completion_tokens"] = tokens.saturating_add(8_000).into();
        self.post(&body).await
    }

    async fn post(&self, body: &Value) -> Result<String, ModelError> {
        for wait in WAITS {
            match self.post_once(body).await {
                Err(ModelError::Refused { status: 429 | 502..=504 | 529, .. }) => {
                    futures_timer::Delay::new(wait).await;
                }
                done => return done,
            }
        }
        self.post_once(body).await
    }

    async fn post_once(&self, body: &Value) -> Result<String, ModelError> {
        let failed = |error: reqwest::Error| match error.is_timeout() {
            true => ModelError::Timeout(self.timeout),
            false => transport(error),
        };
        let mut request = self.client.post(self.url.clone()).timeout(self.timeout);
        if let Some(key) = &self.key {
            request = request.bearer_auth(key);
        }
        let request = request.header(CONTENT_TYPE, "application/json").body(body.to_string());
        let mut response = request.send().await.map_err(failed)?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            bytes.extend_from_slice(&chunk);
            if bytes.len() > MOST_REPLY_BYTES {
                return Err(ModelError::Transport("the reply is larger than 16 MiB".into()));
            }
        }

        let reply: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        if !response.status().is_success() || !reply["error"].is_null() {
            let whole = String::from_utf8_lossy(&bytes);
            let reason = self.redact(reply["error"]["message"].as_str().unwrap_or(&whole));
            let reason = text::clip(&text::one_line(&reason), 300).into();
            return Err(ModelError::Refused { status: response.status().as_u16(), reason });
        }
        let text = match &reply["choices"][0]["message"]["content"] {
            Value::Array(parts) => parts.iter().filter_map(|part| part["text"].as_str()).collect(),
            content => content.as_str().unwrap_or_default().to_owned(),
        };
        // Some servers leave a model's thinking in the text.
        let text = match text.trim_start().strip_prefix("<think>") {
            Some(thinking) => thinking.split_once("</think>").map_or("", |(_, answer)| answer),
            None => &text,
        };
        let more = if reply["choices"][0]["finish_reason"] == "length" { "…" } else { "" };
        let text = Some(text.trim()).filter(|text| !text.is_empty());
        text.map(|text| format!("{text}{more}")).ok_or(ModelError::NoText)
    }

    /// Servers quote a wrong key back.
    fn redact(&self, reason: &str) -> String {
        let query = self.url.query_pairs().map(|(_, value)| value).filter(|value| value.len() >= 8);
        let secrets = [self.key.as_deref(), self.url.password()].into_iter().flatten();
        let secrets = secrets.map(Into::into).chain(query).filter(|secret| !secret.is_empty());
        secrets.fold(reason.into(), |reason: String, secret| reason.replace(&*secret, "[secret]"))
    }
}

fn transport(error: reqwest::Error) -> ModelError {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |cause| (*cause).source());
    ModelError::Transport(causes.last().map(ToString::to_string).unwrap_or_default())
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Endpoint").field("model", &self.model).finish_non_exhaustive()
    }
}
