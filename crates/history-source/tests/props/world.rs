//! A simulated chat service, in every paging style, behind the real HTTP source.
//!
//! The loader runs on a paused clock. Requests cross a real loopback socket on another runtime, and
//! the paused clock stands still while they do.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use axum::extract::{Path, Query};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, routing::get};
use fastrand::Rng;
use history_source::http::{Api, HttpSource, Paging, Reading};
use history_source::{Order, Page, PageSource, SourceError, async_trait};
use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    Cursor,
    /// A cursor even on the last page, and a flag that says whether to follow it.
    CursorAndFlag,
    /// A cursor that is an offset.
    ShiftingCursor,
    Item,
    Url,
    Link,
    /// A link with a page number in it.
    NumberedLink,
    Number,
    Offset,
    Single,
}
use Style::*;

#[derive(Clone, Debug)]
pub struct Service {
    pub style: Style,
    pub only: Option<Order>,
    pub within: Order,
    pub page_size: usize,
    pub messages: usize,
    /// How many more may arrive.
    pub arrivals: usize,
    /// The chance of each kind of trouble at a request.
    pub trouble: f64,
    pub seed: u64,
}

pub fn orders() -> impl Strategy<Value = Order> {
    select(&[Order::OldestFirst, Order::NewestFirst])
}

prop_compose! {
    pub fn services()(
        style in select(&[
            Cursor, CursorAndFlag, ShiftingCursor, Item, Url, Link, NumberedLink, Number, Offset,
            Single,
        ]),
        (only, within) in (prop::option::of(orders()), orders()),
        (page_size, messages, arrivals) in (1..6usize, 0..30usize, 0..40usize),
        (trouble, seed) in (select(&[0.0, 0.03, 0.1]), any::<u64>()),
    ) -> Service {
        Service { style, only, within, page_size, messages, arrivals, trouble, seed }
    }
}

struct State {
    service: Service,
    rng: Rng,
    requests: usize,
}

/// The source of a running service, whose message `n` has the id `n`.
#[derive(Clone)]
pub struct World(Arc<HttpSource>, Arc<Mutex<State>>);

static WORLDS: Mutex<Vec<Arc<Mutex<State>>>> = Mutex::new(Vec::new());

static SERVER: LazyLock<(Runtime, String)> = LazyLock::new(|| {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder.worker_threads(1).enable_all().build().unwrap();
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let url = format!("http://{}/{{conversation}}", listener.local_addr().unwrap());
    let serve = async |Path(world): Path<usize>, Query(query): Query<HashMap<String, String>>| {
        let state = WORLDS.lock().unwrap()[world].clone();
        state.lock().unwrap().answer(&query)
    };
    let routes = Router::new().route("/{world}", get(serve));
    runtime.spawn(async {
        axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), routes).await
    });
    (runtime, url)
});

impl World {
    pub fn start(service: Service) -> Self {
        let (api, rng) = (service.description(), Rng::with_seed(service.seed));
        let state = Arc::new(Mutex::new(State { service, rng, requests: 0 }));
        let mut worlds = WORLDS.lock().unwrap();
        let source = HttpSource::new(&SERVER.1, Some(&worlds.len().to_string()), api).unwrap();
        worlds.push(state.clone());
        Self(Arc::new(source), state)
    }

    pub fn messages(&self) -> usize {
        self.1.lock().unwrap().service.messages
    }
}

#[async_trait]
impl PageSource for World {
    fn offers(&self, order: Order) -> bool {
        self.0.offers(order)
    }

    async fn page(&self, order: Order, cursor: Option<&str>) -> Result<Page, SourceError> {
        if self.1.lock().unwrap().unlucky() {
            std::future::pending::<()>().await;
        }
        let (source, cursor) = (self.0.clone(), cursor.map(str::to_owned));
        let request = SERVER.0.spawn(async move { source.page(order, cursor.as_deref()).await });
        tokio::task::spawn_blocking(|| SERVER.0.block_on(request)).await.unwrap().unwrap()
    }
}

impl Service {
    fn description(&self) -> Api {
        let paging = match self.style {
            Cursor => Paging::cursor("at", "next"),
            CursorAndFlag => Paging::cursor("at", "always").more("more"),
            ShiftingCursor => Paging::cursor("at", "next").shifts(),
            Item => Paging::item("at"),
            Url => Paging::url("url"),
            Link | NumberedLink => Paging::link(),
            Number => Paging::number("page", 1),
            Offset => Paging::offset("at"),
            Single => Paging::single(),
        };
        let api = Api::new(paging).items("items");
        let reading = |order| Reading::new().query("order", order).within(self.within);
        match self.only {
            Some(Order::OldestFirst) => api.oldest_first(reading("asc")),
            Some(Order::NewestFirst) => api.newest_first(reading("desc")),
            None => api.oldest_first(reading("asc")).newest_first(reading("desc")),
        }
    }
}

impl State {
    fn unlucky(&mut self) -> bool {
        self.rng.f64() < self.service.trouble
    }

    fn answer(&mut self, query: &HashMap<String, String>) -> Response {
        self.requests += 1;
        let Service { page_size, arrivals, .. } = self.service;
        let choices = [0, 0, 0, 1, 2, page_size, 2 * page_size, 3 * page_size + 1];
        let arrived = self.rng.choice(choices).unwrap().min(arrivals);
        self.service.arrivals -= arrived;
        self.service.messages += arrived;

        if self.unlucky() {
            return match self.rng.u8(..3) {
                0 => StatusCode::SERVICE_UNAVAILABLE.into_response(),
                1 => (StatusCode::TOO_MANY_REQUESTS, [("retry-after", "20")]).into_response(),
                _ => (StatusCode::BAD_REQUEST, "bad cursor").into_response(),
            };
        }
        self.page(query)
    }

    fn page(&mut self, query: &HashMap<String, String>) -> Response {
        let Service { style, within, page_size, messages, .. } = self.service;
        let (order, sent) = (&query["order"], query.get("at").or(query.get("page")));
        let part = |index| Some(sent?.split('-').nth(index)?.parse::<usize>().unwrap());
        let at = part(0);
        // A place is a count from the oldest end, so new messages do not move it.
        let flip = |count: usize| if order == "desc" { messages - count } else { count };
        let by_place = matches!(style, Cursor | CursorAndFlag | Url | Link);
        let skip = match (style, at) {
            (_, None) => 0,
            (Number | NumberedLink, Some(page)) => (page - 1) * page_size,
            (Offset | ShiftingCursor, Some(offset)) => offset,
            (Item, Some(id)) => flip(id + usize::from(order == "asc")),
            (_, Some(place)) => flip(place),
        };
        let size = match style {
            Single => messages,
            Number | NumberedLink => page_size,
            _ if by_place && self.unlucky() => 0,
            _ if self.unlucky() => self.rng.usize(1..=page_size),
            _ => page_size,
        };
        let overlap = if by_place && self.unlucky() { self.rng.usize(..4) } else { 0 };
        let reached = (skip + size).min(messages);

        let id = |count| if order == "desc" { messages - 1 - count } else { count };
        let mut ids = Vec::from_iter((skip.saturating_sub(overlap)..reached).map(id));
        ids.sort_by_key(|id| if within == Order::OldestFirst { *id } else { !id });
        let items: Vec<Value> = ids.iter().map(|id| json!({ "id": id, "text": "same" })).collect();

        let (start, nonce) = (part(1).unwrap_or(flip(0)), self.requests);
        let place = |count| format!("{}-{start}-{nonce}", flip(count));
        let token = match style {
            NumberedLink => (at.unwrap_or(1) + 1).to_string(),
            ShiftingCursor => reached.to_string(),
            // Bad cursors: the one that was sent, and one that leads back over what was read.
            _ if sent.is_some() && self.unlucky() => sent.unwrap().clone(),
            _ if flip(start) < reached && self.unlucky() => {
                place(self.rng.usize(flip(start) + 1..=reached).max(reached.saturating_sub(6)))
            }
            _ => place(reached),
        };
        let more = reached < messages;
        let param = if style == NumberedLink { "page" } else { "at" };
        let url = more.then(|| format!("?order={order}&{param}={token}"));
        let link = url.as_ref().map(|url| [("link", format!("<{url}>; rel=\"next\""))]);
        let next = more.then_some(&token);
        let body =
            json!({ "items": items, "next": next, "always": token, "more": more, "url": url });
        (link, Json(body)).into_response()
    }
}
