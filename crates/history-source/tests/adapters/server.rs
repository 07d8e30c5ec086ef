//! A loopback server that answers as a test says, and remembers what it was asked.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::extract::Query;
use axum::http::{HeaderMap, Uri};
use axum::{Router, response::IntoResponse};

#[derive(Clone, Debug)]
pub struct Request {
    pub uri: Uri,
    pub headers: HeaderMap,
}

impl Request {
    pub fn query(&self, name: &str) -> Option<String> {
        Query::<HashMap<String, String>>::try_from_uri(&self.uri).unwrap().0.remove(name)
    }

    pub fn number(&self, name: &str) -> Option<usize> {
        self.query(name)?.parse().ok()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub async fn start<R: IntoResponse>(
        answer: impl Fn(&Request) -> R + Send + Sync + 'static,
    ) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Self { url, requests: Arc::default() };
        let (requests, answer) = (server.requests.clone(), Arc::new(answer));
        let routes = Router::new().fallback(move |uri, headers| {
            let request = Request { uri, headers };
            let response = answer(&request).into_response();
            requests.lock().unwrap().push(request);
            async { response }
        });
        tokio::spawn(async { axum::serve(listener, routes).await });
        server
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn uris(&self) -> Vec<String> {
        self.requests().iter().map(|request| request.uri.to_string()).collect()
    }
}
