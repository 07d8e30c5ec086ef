//! One request and its response, decided without any I/O: what to send, and whether to try again.

use bytes::Bytes;
use history_agent::Compacted;
use history_agent::format::{Format, Overflow, Reply, ReplyError, Route, Usage, refuses_thinking};
use http::{HeaderMap, Method, StatusCode, request::Parts};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::conversations::Scope;
use crate::failure::OverLimit;
use crate::turn::{Incoming, Rollback, Turn, read_history};
use crate::uploads::Reservation;
use crate::{Proxy, Tap, encoding::Encoding, failure::Failure, lock};

/// How often a request is sent again after an overflow or a refused signature.
const MOST_RETRIES: u32 = 4;

/// One request on its way through a [`Proxy`], for a caller that does the sending itself.
///
/// 1. Send the request, with [`body`](Self::body) if there is one.
/// 2. If it [`inspects`](Self::inspects) the response's status, read the body and ask what is
///    [`next`](Self::next), which may be to send again.
/// 3. Hand the response to the client, and its bytes to the [`tap`](Self::tap).
///
/// Nothing here fails: a request that cannot be read or compacted goes on as it came.
#[derive(derive_more::Debug)]
#[debug("Exchange {{ outcome: {:?}, .. }}", self.outcome())]
pub struct Exchange {
    proxy: Proxy,
    /// Whose share of the threads its work takes.
    key: Scope,
    only_counts: bool,
    state: Result<Fitted, Failure>,
    retries: u32,
    rollback: Option<Rollback>,
    /// Dropping it tells the thread that makes the prompt that nobody waits any more.
    _cancel: DropGuard,
    /// The memory that unpacking added to the body.
    _reservation: Option<Reservation>,
}

struct Fitted {
    incoming: Incoming,
    turn: Turn,
    body: Option<Bytes>,
}

/// What to do with a response that refuses a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Next {
    /// Hand it to the client.
    Deliver,
    /// Send the request again, with the [`body`](Exchange::body) that there is now.
    Resend,
    /// Hand the client the response before this one, which tells the cause better.
    DeliverPrevious,
}

impl Proxy {
    /// Whether a request with this `head` is one to a model, whose body is to be read. A request to
    /// count tokens is too.
    pub fn reads(&self, head: &Parts) -> bool {
        route(head).is_some()
    }

    /// Takes a request as the client would have sent it. The headers and the query tell whose it
    /// is, and how `body` is compressed. Dropping the future ends the work on the prompt.
    pub async fn exchange(&self, head: &Parts, body: Bytes) -> Exchange {
        let exchange = self.begin(head, body).await;
        exchange.note_if_passed();
        exchange
    }

    /// As [`exchange`](Self::exchange), but the caller has yet to decide whether the request goes on.
    pub(crate) async fn begin(&self, head: &Parts, body: Bytes) -> Exchange {
        self.start_expiry();
        let cancellation = CancellationToken::new();
        let _cancel = cancellation.clone().drop_guard();
        let (proxy, encoding) = (self.clone(), Encoding::of(&head.headers));
        let counted = Route::counted_at(head.uri.path());
        let credentials = Scope::of(head, counted.as_deref().unwrap_or(head.uri.path()));
        let (route, only_counts) = (route(head), counted.is_some());
        let key = Scope::of_key(head);
        let state = self.workers.run(key, move || {
            let route = route.ok_or(Failure::NoHistory)?;
            let mut reservation = proxy.reserve(key);
            let body = proxy.unpack(body, encoding, &mut reservation)?;
            let part = match only_counts.then(|| str::from_utf8(&body)) {
                Some(Ok(text)) => Route::counted_part(text),
                _ => 0..body.len(),
            };
            let history = read_history(&proxy, &route, credentials, &body[part.clone()])?;
            let bytes = part.len();
            let incoming =
                Incoming { route, credentials, history, bytes, only_counts, cancellation };
            let mut fitted = Fitted::new(Turn::make(&proxy, &incoming)?, incoming);
            if part.len() < body.len() {
                fitted.body = fitted
                    .body
                    .map(|new| [&body[..part.start], &new, &body[part.end..]].concat().into());
            }
            Ok((fitted, reservation))
        });
        let (state, _reservation) = match state.await {
            Ok((fitted, reservation)) => (Ok(fitted), Some(reservation)),
            Err(failure) => (Err(failure), None),
        };
        Exchange {
            proxy: self.clone(),
            key,
            only_counts,
            state,
            retries: 0,
            rollback: None,
            _cancel,
            _reservation,
        }
    }

    fn note_passed(&self, failure: &Failure) {
        lock(&self.ledger).totals.passed += 1;
        if !matches!(failure, Failure::NoHistory) {
            self.warn(format_args!("a request went on as it came: {failure}"));
        }
    }
}

impl Exchange {
    /// The name of the response header that the layer puts the [`outcome`](Self::outcome) in.
    pub const HEADER: &str = "x-history";

    /// The JSON to send in place of the client's body. It is not compressed, so the request's
    /// `Content-Encoding` and `Content-Length` no longer hold. `None` means that the request goes
    /// on as it came.
    pub fn body(&self) -> Option<&Bytes> {
        self.state.as_ref().ok()?.body.as_ref()
    }

    /// The prompt that [`body`](Self::body) holds, with its report. `None` means that the request
    /// goes on as it came.
    pub fn prompt(&self) -> Option<&Compacted> {
        self.state.as_ref().ok().filter(|it| it.body.is_some()).map(|it| &it.turn.prompt)
    }

    /// How the request was fitted, also if it goes on as it came. `None` means that it could not be.
    pub fn report(&self) -> Option<&history_agent::Report> {
        self.state.as_ref().ok().map(|it| it.turn.prompt.report())
    }

    /// Whether a response with this `status` may be worth another try, so that [`next`](Self::next)
    /// needs its body. Local servers and gateways report an overflow as their own failure.
    pub fn inspects(&self, status: StatusCode) -> bool {
        let is_fallback = matches!(self.state, Err(Failure::Refused));
        (self.may_resend() || is_fallback) && matches!(status.as_u16(), 400 | 413 | 422 | 500)
    }

    /// The limit on a body that the request has passed, if that is why it has no prompt.
    pub(crate) fn passed_limit(&self) -> Option<&OverLimit> {
        if let Err(Failure::OverLimit(limit)) = &self.state { Some(limit) } else { None }
    }

    /// Counts the request, and warns, if it goes on as it came.
    pub(crate) fn note_if_passed(&self) {
        if let Some(failure) = self.state.as_ref().err().filter(|_| !self.only_counts) {
            self.proxy.note_passed(failure);
        }
    }

    pub(crate) fn may_resend(&self) -> bool {
        self.state.is_ok() && !self.proxy.settings.observes
    }

    /// Decides about a response that it [`inspects`](Self::inspects), or about the start of a
    /// successful one, which may report an overflow too. It asks to resend at most four times. If
    /// the future is dropped, send nothing more.
    pub async fn next(&mut self, status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Next {
        if !(self.inspects(status) || status.is_success() && self.may_resend()) {
            return Next::Deliver;
        }
        let Ok(refused) = &self.state else { return Next::DeliverPrevious };
        let body = Encoding::of(headers).decode(body, 1 << 20).unwrap_or_default();
        let is_of_thinking =
            !status.is_success() && refuses_thinking(&String::from_utf8_lossy(&body));
        match overflow(refused.incoming.route.format, status, &body) {
            // A count changes nothing in its conversation, so it can only fall back.
            Some(_) if refused.incoming.only_counts => Next::Deliver,
            None if is_of_thinking
                && !refused.incoming.only_counts
                && self.retries < MOST_RETRIES =>
            {
                self.remove_thinking().await
            }
            Some(overflow) if self.retries < MOST_RETRIES => self.shorten(overflow).await,
            Some(_) => self.give_up(),
            // The fault may lie in what we changed, so the client's own request gets its chance.
            None if refused.body.is_some() && self.retries == 0 && status.is_client_error() => {
                refused.turn.note_unsent();
                self.state = Err(Failure::Refused);
                Next::Resend
            }
            None => Next::Deliver,
        }
    }

    fn give_up(&mut self) -> Next {
        if let Some(rollback) = self.rollback.take() {
            rollback.restore();
        }
        Next::Deliver
    }

    async fn shorten(&mut self, overflow: Overflow) -> Next {
        let Ok(refused) = std::mem::replace(&mut self.state, Err(Failure::TooLarge)) else {
            return Next::Deliver;
        };
        self.rollback = self.rollback.take().or_else(|| refused.turn.rollback());
        // A step takes off at least a quarter. With no limit to aim at, each try takes one more.
        let steps = if overflow.limit.is_some() { 1 } else { self.retries + 1 };
        self.state =
            self.proxy.workers.run(self.key, move || refused.shorten(overflow, steps)).await;
        if let Err(failure) = &self.state {
            self.proxy.warn(format_args!("the upstream found a request too long, and {failure}"));
            return self.give_up();
        }
        self.retry()
    }

    async fn remove_thinking(&mut self) -> Next {
        let Ok(Fitted { turn, incoming, .. }) =
            std::mem::replace(&mut self.state, Err(Failure::Thinking))
        else {
            return Next::Deliver;
        };
        let again = move || Ok(Fitted::new(turn.without_thinking(&incoming)?, incoming));
        self.state = self.proxy.workers.run(self.key, again).await;
        if self.state.is_ok() { self.retry() } else { Next::Deliver }
    }

    fn retry(&mut self) -> Next {
        self.retries += 1;
        lock(&self.proxy.ledger).totals.retries += 1;
        Next::Resend
    }

    /// What was done, such as `compacted; received=51200; sent=19800`. It starts with `unchanged`,
    /// `extended`, `compacted`, `counted`, `observed` or `passed`.
    pub fn outcome(&self) -> String {
        let Fitted { turn, body, incoming } = match &self.state {
            Ok(fitted) => fitted,
            Err(failure) => return format!("passed; reason={}", failure.word()),
        };
        let done = match body {
            _ if self.proxy.settings.observes => "observed",
            None => "unchanged",
            Some(_) if incoming.only_counts => "counted",
            Some(_) if turn.has_compacted => "compacted",
            Some(_) => "extended",
        };
        let retries = (self.retries > 0).then(|| format!("; retries={}", self.retries));
        let (received, sent) = (turn.sizes.whole, turn.sizes.sent);
        let over = Some(turn.prompt.report().over_by)
            .filter(|it| *it > 0)
            .map(|it| format!("; over={it}"));
        let more = String::from_iter(retries.into_iter().chain(over));
        format!("{done}; received={received}; sent={sent}{more}")
    }

    /// Ends the exchange with the response that the client gets.
    pub fn tap(self, status: StatusCode, headers: &HeaderMap) -> Tap {
        let turn = if status.is_success() { self.accepted_turn() } else { None };
        Tap::new(turn, Encoding::of(headers))
    }

    /// Ends the exchange in place of [`tap`](Self::tap), for a caller whose SDK has read the reply.
    /// It says that the provider accepted the request, and what `usage` it reported.
    pub fn accept(self, usage: Option<Usage>) {
        if let Some(turn) = self.accepted_turn() {
            turn.note_reply(usage);
        }
    }

    fn accepted_turn(self) -> Option<Turn> {
        // The provider has accepted the client's own request, so the fault was ours.
        if matches!(self.state, Err(Failure::Refused)) {
            self.proxy.note_passed(&Failure::Refused);
        }
        self.state.ok().filter(|_| !self.only_counts).map(|fitted| fitted.turn)
    }
}

impl Fitted {
    fn new(turn: Turn, incoming: Incoming) -> Self {
        let changes = !turn.proxy.settings.observes && !turn.prompt.is_unchanged();
        Self { body: changes.then(|| turn.prompt.to_json().into()), turn, incoming }
    }

    fn shorten(self, overflow: Overflow, steps: u32) -> Result<Self, Failure> {
        let mut turn = self.turn.shorten(&self.incoming, overflow)?;
        // The conversation starts anew when a limit is first named, and may come to the same prompt.
        if turn.sizes.sent >= self.turn.sizes.sent {
            turn = turn.shorten(&self.incoming, overflow)?;
        }
        for _ in 1..steps {
            match turn.shorten(&self.incoming, Overflow::new(None, None)) {
                Ok(shorter) => turn = shorter,
                Err(_) => break,
            }
        }
        Ok(Self::new(turn, self.incoming))
    }
}

fn overflow(format: Format, status: StatusCode, body: &[u8]) -> Option<Overflow> {
    if !status.is_success() {
        let too_large = status == StatusCode::PAYLOAD_TOO_LARGE;
        let said = Overflow::parse(&String::from_utf8_lossy(body));
        return said.or(too_large.then(|| Overflow::new(None, None)));
    }
    // A reply may well talk about overflows, so it has to be read as a reply.
    match Reply::parse(format, body) {
        Err(ReplyError::Overflow(overflow)) => Some(overflow),
        _ => None,
    }
}

fn route(head: &Parts) -> Option<Route> {
    let counted = Route::counted_at(head.uri.path());
    let route = Route::of(counted.as_deref().unwrap_or(head.uri.path()))
        .filter(|_| head.method == Method::POST)?;
    let note = |route: Route, (name, value): (&http::HeaderName, &http::HeaderValue)| {
        route.with_header(name.as_str(), value.as_bytes())
    };
    Some(head.headers.iter().fold(route, note))
}
