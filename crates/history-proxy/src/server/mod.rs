//! The HTTP server around a proxy and its upstream.

mod metrics;
mod page;
mod status;
mod upstream;

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use http::{Method, Request, Response, StatusCode, header::UPGRADE};
use hyper::{body::Incoming, server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::{TcpListener, TcpStream};
use tower_layer::Layer;
use tower_service::Service;

use crate::refusal::{Cause, refusal};
use crate::{Body, Proxy};
pub use upstream::{Upstream, UpstreamError};

/// A connection on which no request begins for this long is closed. Clients close theirs sooner.
const MOST_IDLE: Duration = Duration::from_secs(900);

/// Serves a [`Proxy`] in front of an [`Upstream`], with a status page at `/_history`.
///
/// ```no_run
/// use history_proxy::{Proxy, ProxyServer, Upstream, agent::Compactor};
///
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let listener = tokio::net::TcpListener::bind("127.0.0.1:8787").await?;
/// let server = ProxyServer::new(Proxy::new(Compactor::auto()), Upstream::new("http://127.0.0.1:8080")?);
/// server.serve(listener, std::future::pending()).await;
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct ProxyServer {
    proxy: Proxy,
    upstream: Upstream,
    status_hosts: Vec<String>,
}

impl ProxyServer {
    /// Sends all that `proxy` hands on to `upstream`.
    pub fn new(proxy: Proxy, upstream: Upstream) -> Self {
        Self { proxy, upstream, status_hosts: Vec::new() }
    }

    /// Shows the status page to whoever asks for it under this name or address, at any port.
    /// Without one, the page is there only on a loopback listener, under a loopback name.
    #[must_use]
    pub fn with_status_host(mut self, host: impl Into<String>) -> Self {
        self.status_hosts.push(host.into());
        self
    }

    /// Serves until `stop` completes. It then takes no more requests, and returns once those under
    /// way have ended and their checkpoints are stored.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) {
        let is_loopback = listener.local_addr().is_ok_and(|it| it.ip().is_loopback());
        let (server, connections, mut stop) = (Arc::new(self), GracefulShutdown::new(), pin!(stop));
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept() => accepted,
                () = &mut stop => break,
            };
            match accepted {
                Ok((stream, _)) => Arc::clone(&server).take(stream, &connections, is_loopback),
                // As a rule there are no file descriptors left, and some will soon be free.
                Err(error) => {
                    server.proxy.warn(format_args!("cannot accept a connection: {error}"));
                    tokio::time::sleep(Duration::from_millis(250)).await;
                }
            }
        }
        drop(listener);
        connections.shutdown().await;
        server.proxy.flush().await;
    }

    /// Answers the requests of one connection, in a task of its own.
    fn take(self: Arc<Self>, stream: TcpStream, connections: &GracefulShutdown, is_loopback: bool) {
        // Or each event of a stream would wait for the one before to be acknowledged.
        stream.set_nodelay(true).ok();
        let mut http = http1::Builder::new();
        http.auto_date_header(false).timer(TokioTimer::new()).header_read_timeout(MOST_IDLE);
        let answer = service_fn(move |it| Arc::clone(&self).answer(it, is_loopback));
        tokio::spawn(connections.watch(http.serve_connection(TokioIo::new(stream), answer)));
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
        is_loopback: bool,
    ) -> Result<Response<Body>, Infallible> {
        let upgrade = request.headers().get(UPGRADE);
        Ok(if let Some(page) = status::page_of(request.uri().path()) {
            status::answer(&self.proxy, &self.status_hosts, is_loopback, &request, page)
        } else if upgrade.is_some_and(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket")) {
            // A history sent that way could not be compacted. This status makes Codex use HTTP.
            refusal(StatusCode::UPGRADE_REQUIRED, "WebSocket is not supported; use HTTP")
        } else if request.method() == Method::CONNECT {
            refusal(StatusCode::METHOD_NOT_ALLOWED, "set the client's base URL, not its HTTP proxy")
        } else {
            let response = self.proxy.layer(self.upstream.clone()).call(request).await?;
            if let Some(Cause(cause)) = response.extensions().get() {
                self.proxy.warn(format_args!("a client got {}: {cause}", response.status()));
            }
            response
        })
    }
}
