//! The descriptions, against servers that answer as each service's documentation says.

use std::sync::{Arc, Mutex};

use axum::response::{IntoResponse, Response};
use axum::{Json, http::StatusCode};
use history_source::http::{Api, HttpSource, Mapping, Paging, Reading};
use history_source::{Loader, Order, conformance};
use serde_json::{Value, json};

use crate::server::{Request, Server};
use crate::{jsons, load, pages_for_a_window, told};

/// Answers a request from the texts of the messages, whose ids count from 1.
type Service = fn(&Request, &[String]) -> Option<Response>;

fn example(name: &str) -> Api {
    let path = format!("{}/apis/{name}.toml", env!("CARGO_MANIFEST_DIR"));
    Api::from_toml(&std::fs::read_to_string(path).unwrap()).unwrap()
}

async fn serve(
    api: Api,
    query: &str,
    service: Service,
    texts: Arc<Mutex<Vec<String>>>,
) -> HttpSource {
    let answer = move |request: &Request| {
        service(request, &texts.lock().unwrap()).ok_or(StatusCode::BAD_REQUEST)
    };
    let url = format!("{}/?{query}", Server::start(answer).await.url);
    HttpSource::with_secrets(&url, None, api, |_| Some("k".into())).unwrap()
}

/// The number in a query parameter, or `default` without one. `None` if it is no number.
fn number_or(request: &Request, name: &str, default: usize) -> Option<usize> {
    request.query(name).map_or(Some(default), |number| number.parse().ok())
}

/// The ids on a page that goes on from the id in `cursor`, and the last of them if more follow.
fn after(
    request: &Request,
    [cursor, limit]: [&str; 2],
    ascending: bool,
    len: usize,
) -> Option<(Vec<usize>, Option<usize>)> {
    let limit = request.number(limit)?;
    let ids: Vec<_> = match ascending {
        true => (number_or(request, cursor, 0)? + 1..=len).take(limit).collect(),
        false => (1..number_or(request, cursor, len + 1)?).rev().take(limit).collect(),
    };
    let last = ids.last().copied().filter(|id| *id != if ascending { len } else { 1 });
    Some((ids, last))
}

fn items(ids: &[usize], texts: &[String], item: fn(usize, &str, bool) -> Value) -> Vec<Value> {
    ids.iter().map(|id| item(*id, &texts[id - 1], id % 2 == 0)).collect()
}

fn plain(id: usize, text: &str, bot: bool) -> Value {
    json!({ "id": id, "role": if bot { "assistant" } else { "user" }, "content": text })
}

fn reply(body: Value) -> Option<Response> {
    Some(Json(body).into_response())
}

fn authorized(request: &Request, as_who: &str) -> Option<()> {
    (request.header("authorization")? == as_who).then_some(())
}

fn pages(request: &Request, texts: &[String]) -> Option<Response> {
    let ids = Vec::from_iter((1..=texts.len()).skip(request.number("page")? * 3).take(3));
    reply(items(&ids, texts, plain).into())
}

fn cursor(request: &Request, texts: &[String]) -> Option<Response> {
    let (ids, last) = after(request, ["cursor", "limit"], true, texts.len())?;
    reply(json!({ "messages": items(&ids, texts, plain), "next_cursor": last }))
}

fn openai(request: &Request, texts: &[String]) -> Option<Response> {
    authorized(request, "Bearer k")?;
    let asks = |field| {
        request.uri.query().is_some_and(|it| it.contains(&format!("include%5B%5D={field}")))
    };
    (asks("reasoning.encrypted_content") && asks("message.input_image.image_url")).then_some(())?;
    let ascending = request.query("order")? == "asc";
    let (ids, last) = after(request, ["after", "limit"], ascending, texts.len())?;
    reply(
        json!({ "data": items(&ids, texts, plain), "last_id": ids.last(), "has_more": last.is_some() }),
    )
}

fn matrix(request: &Request, texts: &[String]) -> Option<Response> {
    authorized(request, "Bearer k")?;
    let (ids, _) = after(request, ["from", "limit"], request.query("dir")? == "f", texts.len())?;
    let chunk = items(&ids, texts, |id, text, bot| {
        let sender = if bot { "@agent:localhost" } else { "@guest:localhost" };
        json!({ "event_id": id.to_string(), "sender": sender, "content": { "body": text } })
    });
    reply(json!({ "chunk": chunk, "end": ids.last() }))
}

fn datasette(request: &Request, texts: &[String]) -> Option<Response> {
    let ascending = request.query("_sort_desc").is_none();
    let (ids, last) = after(request, ["_next", "_size"], ascending, texts.len())?;
    let query = request.uri.query()?.split("&_next").next()?;
    let next = last.map(|last| format!("/?{query}&_next={last}"));
    reply(json!({ "rows": items(&ids, texts, plain), "next_url": next }))
}

fn slack(request: &Request, texts: &[String]) -> Option<Response> {
    authorized(request, "Bearer k")?;
    let Some((ids, last)) = after(request, ["cursor", "limit"], false, texts.len()) else {
        return reply(json!({ "ok": false, "error": "invalid_cursor" }));
    };
    let mut messages = items(&ids, texts, |id, text, bot| match bot {
        true => json!({ "ts": id.to_string(), "text": text, "user": "U2", "bot_id": "B1" }),
        false => json!({ "ts": id.to_string(), "text": text, "user": "U1" }),
    });
    messages.extend(last.is_none().then(|| json!({ "ts": "0", "subtype": "channel_join" })));
    let next = json!({ "next_cursor": last.map(|id| id.to_string()).unwrap_or_default() });
    reply(json!({ "ok": true, "messages": messages, "response_metadata": next }))
}

fn discord(request: &Request, texts: &[String]) -> Option<Response> {
    authorized(request, "Bot k")?;
    let ascending = request.query("after").is_some();
    let param = if ascending { "after" } else { "before" };
    let (mut ids, _) = after(request, [param, "limit"], ascending, texts.len())?;
    ids.sort_by(|a, b| b.cmp(a));
    let messages = items(&ids, texts, |id, text, bot| {
        let author = if bot { json!({ "id": "2", "bot": true }) } else { json!({ "id": "1" }) };
        json!({ "id": id.to_string(), "content": text, "author": author })
    });
    reply(messages.into())
}

fn github(request: &Request, texts: &[String]) -> Option<Response> {
    authorized(request, "Bearer k")?;
    let (page, size) = (number_or(request, "page", 1)?, request.number("per_page")?);
    let ids = Vec::from_iter((1..=texts.len()).skip((page - 1) * size).take(size));
    let comments = items(
        &ids,
        texts,
        |id, text, bot| json!({ "id": id, "body": text, "user": { "type": if bot { "Bot" } else { "User" } } }),
    );
    let link = format!("</?per_page={size}&page={}>; rel=\"next\"", page + 1);
    let link = (page * size < texts.len()).then_some([("link", link)]);
    Some((link, Json(comments)).into_response())
}

#[tokio::test]
async fn every_description_conforms_and_gives_the_roles() {
    let services: [(&str, &str, Service); 8] = [
        ("pages", "", pages),
        ("cursor", "limit=4", cursor),
        ("openai", "limit=4", openai),
        ("matrix", "limit=4", matrix),
        ("datasette", "_size=4", datasette),
        ("slack", "limit=4", slack),
        ("discord", "limit=4", discord),
        ("github", "per_page=4", github),
    ];
    for (name, query, service) in services {
        let texts = Arc::<Mutex<Vec<String>>>::default();
        let source = Arc::new(serve(example(name), query, service, texts.clone()).await);
        let append = async |text: &str| texts.lock().unwrap().push(text.to_owned());
        conformance::run(source.clone(), append).await.unwrap_or_else(|e| panic!("{name}: {e}"));

        for (record, role) in load(source).await.iter().zip(["user", "assistant"]) {
            assert_eq!(
                serde_json::from_str::<Value>(&record.json).unwrap()["role"],
                role,
                "{name}"
            );
        }
    }
}

#[tokio::test]
async fn a_window_costs_its_pages_and_two() {
    let texts = Arc::new(Mutex::new(vec![String::new(); 100_000]));
    let services: [(&str, Service); 4] =
        [("openai", openai), ("matrix", matrix), ("datasette", datasette), ("discord", discord)];
    for (name, service) in services {
        let source = serve(example(name), "", service, texts.clone()).await;
        assert_eq!(pages_for_a_window(source).await, 4 + 2, "{name}");
    }
}

#[tokio::test]
async fn slacks_errors_come_with_status_200() {
    let service: Service = |_, _| reply(json!({ "ok": false, "error": "channel_not_found" }));
    let source = serve(example("slack"), "", service, Arc::default()).await;
    let error = Loader::new(source).load().await.unwrap_err();
    assert_eq!(told(&error), "page 1: the server answered 200: channel_not_found");
}

/// Pages run newest first, each is oldest first, and an item is a question with its answer.
#[tokio::test]
async fn difys_shape_can_be_described() {
    let api = Api::new(Paging::item("first_id").more("has_more"))
        .items("data")
        .newest_first(Reading::new().within(Order::OldestFirst))
        .message(Mapping::content("query").role("user"))
        .message(Mapping::content("answer").role("assistant").tokens("used"));
    let service: Service = |request, _| {
        let item = |id: &str| json!({ "id": id, "query": "q", "answer": "a", "used": 7 });
        reply(match request.query("first_id").as_deref() {
            None => json!({ "data": [item("y"), item("z")], "has_more": true }),
            Some("y") => json!({ "data": [item("x")], "has_more": false }),
            Some(_) => return None,
        })
    };
    let expected = ["x", "y", "z"].map(|id| {
        [
            format!(r#"{{"id":"{id}:1","role":"user","content":"q"}}"#),
            format!(r#"{{"id":"{id}:2","role":"assistant","content":"a","token_count":7}}"#),
        ]
    });
    assert_eq!(jsons(load(serve(api, "", service, Arc::default()).await).await), expected.concat());
}
