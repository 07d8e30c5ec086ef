//! Databases and paginated APIs.

use std::{collections::HashMap, future::pending};

use axum::extract::{Path, Query};
use axum::http::{HeaderMap, StatusCode};
use axum::{Json, Router, routing::get};
use serde_json::{Value, json};

use crate::common::{Folder, Ran};
use crate::{ids, plain, serve};

type Params = Query<HashMap<String, String>>;

fn history() -> Vec<Value> {
    plain(&[10; 25]).as_array().unwrap().clone()
}

fn page(messages: &[Value], number: usize) -> Value {
    messages.chunks(10).nth(number).unwrap_or_default().into()
}

fn api() -> String {
    let number = |query: &Params, name: &str| query.get(name).map_or(0, |n| n.parse().unwrap());
    let pages = move |Path(name): Path<String>, query: Params| async move {
        let mut history = history();
        match (&*name, number(&query, "page")) {
            ("a/b", _) => {}
            ("backwards", _) => history.reverse(),
            ("stuck", _) => return Ok(Json(page(&history, 0))),
            ("broken", 1) => return Err((StatusCode::SERVICE_UNAVAILABLE, "try later")),
            ("broken", _) => {}
            _ => return Err((StatusCode::NOT_FOUND, "no such conversation")),
        }
        Ok(Json(page(&history, number(&query, "page"))))
    };
    let cursor = move |query: Params| async move {
        let at = number(&query, "cursor");
        let next = (at < 2).then(|| (at + 1).to_string());
        Json(json!({"messages": page(&history(), at), "next_cursor": next}))
    };
    let private = |headers: HeaderMap| async move {
        match headers["x-key"].to_str().unwrap() {
            "right-key" => Ok(Json(json!({"rows": history()}))),
            key => Err((StatusCode::UNAUTHORIZED, format!("{key} has expired"))),
        }
    };
    let routes = Router::new().route("/pages/{name}", get(pages)).route("/cursor", get(cursor));
    serve(routes.route("/private", get(private)).route("/silent", get(pending::<()>)))
}

#[test]
fn every_page_is_fetched_oldest_first() {
    let (folder, url) = (Folder::new(), api());
    for args in [
        format!("{url}/pages/{{conversation}} --conversation a/b"),
        format!("{url}/pages/backwards --newest-first"),
        format!("{url}/cursor --api cursor"),
    ] {
        assert_eq!(folder.run(&format!("fetch {args}")).json(), json!(history()), "{args}");
        let ran = folder.run(&format!("compact {args} --max 30"));
        assert!(ids(&ran.json()) == "m22 m23 m24" && ran.err.contains(" pages"), "{ran:?}");
    }
}

#[test]
fn a_failed_load_names_the_page_and_writes_nothing() {
    let (folder, url) = (Folder::new(), api());
    let fetch = |args: &str| folder.run(&format!("fetch {url}/{args} -o out.json"));
    fetch("pages/broken --attempts 2").fails(1, &["page", "503", "try later"]);
    fetch("silent --timeout 0.05 --attempts 3").fails(1, &["3 attempts", "within 50.0ms"]);
    fetch("pages/nobody").fails(1, &["404", "no such conversation"]);
    fetch("pages/stuck").fails(1, &["page"]);
    fetch("cursor --api cursor --max-pages 2").fails(1, &["2 pages"]);
    fetch("cursor --api nonesuch").fails(2, &["nonesuch", "openai"]);
    assert_eq!(folder.names(), ["sample.json"]);
}

#[test]
fn a_repair_in_a_source_that_was_read_in_part_says_how_it_is_numbered() {
    let mut history = plain(&[10; 500]).as_array().unwrap().clone();
    let call = json!({"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}});
    history[497]["tool_calls"] = json!([call]);
    let pages = move |query: Params| async move {
        if query["order"] == "desc" {
            history.reverse();
        }
        let after =
            history.iter().position(|it| query.get("after").is_some_and(|id| it["id"] == *id));
        let rest = &history[after.map_or(0, |at| at + 1)..];
        let last = rest.iter().take(10).next_back().map(|it| &it["id"]);
        Json(json!({"data": page(rest, 0), "last_id": last, "has_more": rest.len() > 10}))
    };
    let args = format!("compact {} --api openai --max 50", serve(Router::new().fallback(pages)));
    let part = Folder::new().run(&args).err;
    assert!(part.contains("repaired message") && part.contains("only the messages read"), "{part}");
    let whole = Folder::new().run(&format!("{args} --whole")).err;
    assert!(whole.contains("repaired message 498") && !whole.contains("only the"), "{whole}");
}

#[test]
fn secrets_reach_the_server_and_nobody_else() {
    let description = "items = 'rows'\ncredentials = [{ env = 'CHAT_KEY', header = 'X-Key' }]\npaging.style = 'single'";
    let (folder, url) = (Folder::new().with("api.toml", description), api());
    let args = format!("fetch {url}/private --api api.toml");
    let with_key = |key| Ran::of(folder.command(&args).env("CHAT_KEY", key), "");
    assert_eq!(with_key("right-key").json(), json!(history()));
    folder.run(&args).fails(1, &["CHAT_KEY"]);

    let in_url = url.replace("//", "//me:hush-hush@") + "/pages/nobody?token=hush-hush";
    for (ran, why) in
        [(with_key("hush-hush"), "has expired"), (folder.run(&format!("fetch {in_url}")), "404")]
    {
        ran.fails(1, &[why]);
        assert!(!ran.err.contains("hush-hush"), "{}", ran.err);
    }
}

#[test]
fn another_programs_database_is_read_from_its_end_and_left_unchanged() {
    let folder = Folder::new();
    let database = rusqlite::Connection::open(folder.path("chat.db")).unwrap();
    let fill = "CREATE TABLE log (n INTEGER PRIMARY KEY, room, who, body, size);
        CREATE INDEX by_room ON log (room, n);
        WITH RECURSIVE row (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM row WHERE n < 20000)
        INSERT INTO log SELECT n, iif(n = 1, 'hall', 'it''s'), 'user', 'Hi.', 10 FROM row";
    database.execute_batch(fill).unwrap();
    drop(database);
    let before = std::fs::read(folder.path("chat.db")).unwrap();

    let args = "chat.db --columns table=log,conversation=room,role=who,content=body,tokens=size";
    folder.run(&format!("fetch {args}")).fails(1, &["hall", "it's"]);
    folder.run(&format!("fetch {args} --conversation attic")).fails(1, &["attic"]);
    assert_eq!(ids(&folder.run(&format!("fetch {args} --conversation hall")).json()), "1");
    let ran = folder.run(&format!("compact {args} --conversation it's --max 20"));
    assert!(ids(&ran.json()) == "19999 20000" && ran.err.contains("read 2 pages"), "{ran:?}");
    assert_eq!(std::fs::read(folder.path("chat.db")).unwrap(), before);
}

#[cfg(unix)]
#[test]
fn a_store_in_a_read_only_folder_can_be_read() {
    use std::fs;
    use std::os::unix::{fs::MetadataExt, fs::PermissionsExt, process::CommandExt};

    let folder = Folder::new();
    assert_eq!(
        folder.pipe("add a.db", r#"{"id":"m1","role":"user","content":"Valves?"}"#).status,
        0
    );
    // Permissions do not hold for root, and another user may not reach the program where it is.
    let is_root = folder.path("a.db").metadata().unwrap().uid() == 0;
    let copy =
        folder.command_of("cp", "").args([env!("CARGO_BIN_EXE_history-cli"), "program"]).status();
    assert!(copy.unwrap().success());
    let set_mode = |name, mode| {
        fs::set_permissions(folder.path(name), PermissionsExt::from_mode(mode)).unwrap()
    };
    set_mode("a.db", 0o444);
    set_mode("", 0o555);
    for (args, shown) in
        [("list a.db", "default"), ("search a.db valves", "m1"), ("get a.db m1", "Valves?")]
    {
        let mut command = folder.command_of("env", &format!("./program {args}"));
        if is_root {
            command.uid(65_534);
        }
        let ran = crate::common::Ran::of(&mut command, "");
        assert!(ran.status == 0 && ran.out.contains(shown), "{ran:?}");
    }
    set_mode("", 0o700);
}
