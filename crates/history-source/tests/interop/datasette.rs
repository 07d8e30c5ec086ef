//! The Datasette description, and the other two ways to page Datasette.

use std::path::Path;

use history_source::http::{Api, HttpSource, Paging, Reading};
use history_source::{Loader, conformance};
use rusqlite::Connection;

use crate::{reads_while_written, setting, url};

fn database() -> Connection {
    let database = Connection::open(Path::new(&setting("INTEROP_FOLDER")).join("chat.db")).unwrap();
    let table = "messages (id INTEGER PRIMARY KEY, conv TEXT, role TEXT, content TEXT)";
    database.execute(&format!("CREATE TABLE IF NOT EXISTS {table}"), []).unwrap();
    database
}

fn say(database: &Connection, conversation: &str, text: &str) {
    let sql = "INSERT INTO messages (conv, role, content) VALUES (?, 'user', ?)";
    database.execute(sql, [conversation, text]).unwrap();
}

fn example() -> Api {
    Api::from_toml(include_str!("../../apis/datasette.toml")).unwrap()
}

fn source(conversation: &str, size: u32, api: Api) -> HttpSource {
    let url = url(&format!("/chat/messages.json?conv={{conversation}}&_size={size}"));
    HttpSource::new(&url, Some(conversation), api).unwrap()
}

fn paged_by(paging: Paging) -> Api {
    (Api::new(paging).items("rows").query("_shape", "objects"))
        .oldest_first(Reading::new())
        .newest_first(Reading::new().query("_sort_desc", "id"))
}

#[tokio::test]
#[ignore = "needs Datasette"]
async fn conforms() {
    let database = database();
    for (name, api) in [("a & b=ü", example()), ("link", paged_by(Paging::link()))] {
        let append = async |text: &str| say(&database, name, text);
        conformance::run(source(name, 5, api), append).await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs Datasette"]
async fn reads_while_a_writer_appends() {
    let database = database();
    for (name, api) in [("url", example()), ("token", paged_by(Paging::cursor("_next", "next")))] {
        say(&database, name, "0");
        reads_while_written(source(name, 5, api), async |text| say(&database, name, text)).await;
    }
}

#[tokio::test]
#[ignore = "needs Datasette"]
async fn too_large_a_page_fails_with_the_servers_reason() {
    database();
    let error = Loader::new(source("any", 1001, example())).load().await.unwrap_err();
    assert_eq!(error.to_string(), "page 1: the server answered 400: _size must be <= 1000");
}
