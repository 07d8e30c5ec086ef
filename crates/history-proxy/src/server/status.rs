//! Decides who may see the status page and the metrics.

use std::net::IpAddr;

use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, HOST};
use http::{HeaderValue, Request, Response, StatusCode, uri::Authority};

use super::{metrics, page};
use crate::{Body, Proxy, refusal::refusal};

/// The rest of `path`, if it is the proxy's own and never the upstream's.
pub(super) fn page_of(path: &str) -> Option<&str> {
    path.strip_prefix("/_history").filter(|rest| rest.is_empty() || rest.starts_with('/'))
}

pub(super) fn answer<B>(
    proxy: &Proxy,
    hosts: &[String],
    listens_on_loopback: bool,
    request: &Request<B>,
    page: &str,
) -> Response<Body> {
    if !listens_on_loopback && hosts.is_empty() {
        return refusal(StatusCode::NOT_FOUND, "the status page is off beyond loopback");
    }
    // A web site can point its own name at this machine, and would then be let read the page.
    let host = request.headers().get(HOST).and_then(|it| Authority::try_from(it.as_bytes()).ok());
    if !host.is_some_and(|host| is_ours(host.host(), hosts)) {
        return refusal(
            StatusCode::FORBIDDEN,
            "the status page is not served under this host name",
        );
    }
    let (kind, text) = match page.trim_end_matches('/') {
        "" => ("text/html; charset=utf-8", page::render(proxy)),
        "/metrics" => {
            ("text/plain; version=0.0.4; charset=utf-8", metrics::render(&proxy.totals()))
        }
        _ => return refusal(StatusCode::NOT_FOUND, "there are /_history and /_history/metrics"),
    };
    let mut response = Response::new(Body::full(text));
    let policy =
        "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'";
    let headers =
        [(CONTENT_TYPE, kind), (CACHE_CONTROL, "no-store"), (CONTENT_SECURITY_POLICY, policy)];
    response.headers_mut().extend(headers.map(|(name, it)| (name, HeaderValue::from_static(it))));
    response
}

fn is_ours(host: &str, named: &[String]) -> bool {
    let bare = |host: &str| host.trim_matches(['[', ']']).to_ascii_lowercase();
    let host = bare(host);
    host == "localhost"
        || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
        || named.iter().any(|name| {
            bare(name.parse::<Authority>().as_ref().map_or(name, |it| it.host())) == host
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn beyond_loopback_the_pages_are_off_unless_a_host_is_named() {
        let proxy = Proxy::new(history_agent::Compactor::default());
        let status = |hosts: &[String], host, page| {
            let request = Request::builder().header(HOST, host).body(()).unwrap();
            answer(&proxy, hosts, false, &request, page).status().as_u16()
        };
        let named = ["proxy.example:80".to_owned()];
        for page in ["", "/metrics"] {
            assert_eq!(status(&[], "localhost", page), 404);
            assert_eq!(status(&named, "proxy.example:8787", page), 200);
            assert_eq!(status(&named, "other.example", page), 403);
        }
    }
}
