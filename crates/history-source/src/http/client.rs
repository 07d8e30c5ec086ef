//! Sends one request, following redirects and bounding the reply.

use std::{error::Error, iter};

use reqwest::header::{ACCEPT, HeaderMap, HeaderValue, LOCATION};
use reqwest::{Url, redirect};

use super::target::{Target, shown};
use super::{ApiError, HttpError, reply::Reply};

const REDIRECTS: usize = 10;

pub(super) struct Client {
    inner: reqwest::Client,
    max_bytes: u64,
}

impl Client {
    pub fn new(target: &Target, max_bytes: u64) -> Result<Self, ApiError> {
        let accept = [(ACCEPT, HeaderValue::from_static("application/json"))];
        let builder = reqwest::Client::builder()
            .user_agent(concat!("history/", env!("CARGO_PKG_VERSION")))
            .default_headers(HeaderMap::from_iter(accept))
            // It would carry our own headers to other origins.
            .redirect(redirect::Policy::none());
        let builder = if target.is_loopback() { builder.no_proxy() } else { builder };
        let inner = builder.build().map_err(|error| ApiError::Client(root_cause(error)))?;
        Ok(Self { inner, max_bytes })
    }

    pub async fn get(&self, target: &Target, mut url: Url) -> Result<Reply, HttpError> {
        let mut trusted = true;
        for _ in 0..=REDIRECTS {
            let failed = |error| HttpError::Transport {
                url: shown(&url),
                cause: target.scrub(&root_cause(error)),
            };
            // Once another origin has chosen the way, it stays untrusted even if it leads home.
            trusted &= target.owns(&url);
            let (sent, headers) = if trusted {
                target.authorize(url.clone())
            } else {
                (url.clone(), HeaderMap::new())
            };
            let mut response =
                self.inner.get(sent).headers(headers).send().await.map_err(failed)?;

            let (status, headers) = (response.status(), response.headers().clone());
            if let Some(location) = headers.get(LOCATION).filter(|_| status.is_redirection()) {
                url = target.resolve(&url, &String::from_utf8_lossy(location.as_bytes()))?;
                continue;
            }
            let mut body = Vec::new();
            while let Some(chunk) = response.chunk().await.map_err(failed)? {
                if (body.len() + chunk.len()) as u64 > self.max_bytes {
                    return Err(HttpError::TooLarge(self.max_bytes));
                }
                body.extend_from_slice(&chunk);
            }
            return Ok(Reply { url, status, headers, body });
        }
        Err(HttpError::TooManyRedirects)
    }
}

/// The innermost cause says the most, and the outermost would show the URL.
fn root_cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = iter::successors(Some(&error as &dyn Error), |error| (*error).source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
