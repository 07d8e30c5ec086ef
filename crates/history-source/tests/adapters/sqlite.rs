//! Other programs' SQLite files.

use std::{fs, path::PathBuf};

use history_source::sqlite::{self, SqliteError, SqliteOptions, SqliteSource};
use history_source::{Loader, Order, conformance};
use rusqlite::Connection;
use tempfile::TempDir;

use crate::{ids, jsons, load, pages_for_a_window, told};

const AGENTS: &str = "CREATE TABLE agent_messages (
        id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT NOT NULL, message_data TEXT NOT NULL);
    CREATE INDEX by_session ON agent_messages (session_id, id);";
const LANGCHAIN: &str = "CREATE TABLE message_store (
    id INTEGER NOT NULL, session_id TEXT, message TEXT, PRIMARY KEY (id));";

struct Database {
    writer: Connection,
    path: PathBuf,
    _folder: TempDir,
}

impl Database {
    fn new(sql: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("chat ?#%.db");
        let writer = Connection::open(&path).unwrap();
        writer.execute_batch(&format!("PRAGMA synchronous = OFF; {sql}")).unwrap();
        Self { writer, path, _folder: folder }
    }

    /// Two rows a page. An empty `columns` or `chosen` is none.
    async fn open(&self, columns: &str, chosen: &str) -> Result<SqliteSource, SqliteError> {
        let mut options = SqliteOptions::new().with_page_size(2);
        if !columns.is_empty() {
            options = options.with_columns(columns.parse()?);
        }
        let options = if chosen.is_empty() { options } else { options.with_conversation(chosen) };
        SqliteSource::open(&self.path, options).await
    }
}

#[tokio::test]
async fn every_kind_of_table_conforms_with_all_its_timestamps_equal() {
    let columns = "role DEFAULT 'user', content, n DEFAULT 0, at";
    let cases = [
        (format!("CREATE TABLE t ({columns}); PRAGMA journal_mode = WAL"), "table=t"),
        (format!("CREATE TABLE t ({columns} DEFAULT '2026-01-01')"), "order=at"),
        (format!("CREATE TABLE t ({columns} DEFAULT 0.1, rowid)"), "order=at"),
        (format!("CREATE TABLE t ({columns} DEFAULT x'00ff')"), "order=AT"),
        (
            format!("CREATE TABLE t ({columns} DEFAULT 'a', PRIMARY KEY (at, n)) WITHOUT ROWID"),
            "table=t",
        ),
        (
            format!("CREATE TABLE t ({columns}); CREATE VIEW v AS SELECT * FROM t"),
            "table=v,order=n",
        ),
    ];
    for (sql, columns) in cases {
        let database = Database::new(&sql);
        let insert = "INSERT INTO t (content, n) SELECT ?, count(*) FROM t";
        let append = async |text: &str| assert_eq!(database.writer.execute(insert, [text]), Ok(1));
        let source = database.open(columns, "").await.unwrap();
        conformance::run(source, append).await.unwrap_or_else(|error| panic!("{sql}: {error}"));
    }
}

#[tokio::test]
async fn a_mapping_gives_plain_messages_and_names_stay_names() {
    let database = Database::new(
        r#"CREATE TABLE other (a);
        CREATE TABLE "my `msgs""" (uuid TEXT PRIMARY KEY, "order", who, body, chat, used);
        INSERT INTO "my `msgs""" VALUES
            ('b', 2, 'ai', NULL, 7, NULL), ('a', 1, 'human', 'say "hi"', 7, '3'),
            ('c', 3, 'human', 12, 'x'' OR 1 --', NULL)"#,
    );
    let columns = "order=order, role=who, content=body, conversation=chat, tokens=used";
    let expected = [
        r#"{"id":"a","role":"human","content":"say \"hi\"","token_count":3}"#,
        r#"{"id":"b","role":"ai","content":""}"#,
    ];
    assert_eq!(jsons(load(database.open(columns, "7").await.unwrap()).await), expected);
    assert_eq!(ids(&load(database.open(columns, "x' OR 1 --").await.unwrap()).await), "c");
}

#[tokio::test]
async fn conversations_are_listed_unless_there_is_one() {
    let database = Database::new(AGENTS);
    assert_eq!(load(database.open("", "").await.unwrap()).await, []);

    let insert = |session| {
        let sql = r#"INSERT INTO agent_messages VALUES (NULL, ?, '{"id": "same", "n": 1.0}')"#;
        database.writer.execute(sql, [session]).unwrap();
    };
    ["a", "a"].into_iter().for_each(insert);
    let only = database.open("", "").await.unwrap();
    insert("b\n");
    assert_eq!(jsons(load(only).await), [r#"{"id": "same", "n": 1.0}"#; 2]);

    let listing = r#""a" (2 messages), "b\n" (1 message)"#;
    let error = database.open("", "").await.unwrap_err().to_string();
    assert_eq!(error, format!("there are 2 conversations and none was chosen: {listing}"));
    let error = database.open("", "c").await.unwrap_err().to_string();
    assert_eq!(error, format!(r#"there is no conversation "c"; the conversations are: {listing}"#));

    database.writer.execute("ALTER TABLE agent_messages RENAME TO mine", []).unwrap();
    assert_eq!(ids(&load(database.open("table=mine", "b\n").await.unwrap()).await), "3");
}

#[tokio::test]
async fn langchains_rarer_messages_become_chat_messages() {
    let cases = [
        (r#""AIMessageChunk","data":{"content":"a"}"#, r#"{"role":"assistant","content":"a"}"#),
        (r#""chat","data":{"content":"a","role":"critic"}"#, r#"{"role":"critic","content":"a"}"#),
        (
            r#""function","data":{"content":"a","name":"f"}"#,
            r#"{"role":"function","content":"a","name":"f"}"#,
        ),
        (
            r#""ai","data":{"content":"","invalid_tool_calls":[{"id":"c","name":"f","args":"{x"}]}"#,
            concat!(
                r#"{"role":"assistant","content":"","tool_calls":"#,
                r#"[{"id":"c","type":"function","function":{"name":"f","arguments":"{x"}}]}"#
            ),
        ),
    ];
    for (stored, expected) in cases {
        let insert = format!(r#"INSERT INTO message_store VALUES (1, 's', '{{"type":{stored}}}')"#);
        let database = Database::new(&format!("{LANGCHAIN} {insert}"));
        assert_eq!(jsons(load(database.open("", "").await.unwrap()).await), [expected]);
    }
}

#[tokio::test]
async fn a_row_that_cannot_be_read_is_named_in_either_order() {
    let stored = |json| format!("{LANGCHAIN} INSERT INTO message_store VALUES (4, 's', {json})");
    let plain = |row| {
        let good = ["(1, 'user', 'a', 1)"; 3].join(",");
        format!("CREATE TABLE t (at, role, content, n); INSERT INTO t VALUES {good}, {row}")
    };
    let cases = [
        (stored("'{\"type\":'"), "", r#""message" is not JSON: EOF"#),
        (stored("'[]'"), "", r#""message" is not an object"#),
        (stored("NULL"), "", r#""message" is NULL"#),
        (stored("'{}'"), "", "it is no LangChain message: missing field `type`"),
        (
            stored(r#"'{"type":"remove","data":{"content":""}}'"#),
            "",
            r#"a message of type "remove""#,
        ),
        (plain("(NULL, 'user', 'a', 1)"), "order=at", "its place in the order is NULL"),
        (plain("(2, NULL, 'a', 1)"), "order=at", r#""role" is NULL"#),
        (plain("(2, 'user', x'ff', 1)"), "order=at", r#""content" is not UTF-8 text"#),
        (plain("(2, 'user', 'a', -1)"), "tokens=n", r#""n" is no count"#),
    ];
    for (sql, columns, expected) in cases {
        let database = Database::new(&sql);
        let loader = Loader::new(database.open(columns, "").await.unwrap());
        for order in [Order::OldestFirst, Order::NewestFirst] {
            let all = futures_util::TryStreamExt::try_collect::<Vec<_>>(loader.stream(order));
            let error = told(&all.await.unwrap_err());
            assert!(error.contains(&format!("\", row 4: {expected}")), "{error}");
        }
    }
}

#[tokio::test]
async fn a_mapping_that_does_not_fit_says_what_is_there() {
    let database = Database::new(
        "CREATE TABLE t (role, content); CREATE VIEW v AS SELECT * FROM t;
         INSERT INTO t VALUES ('user', 'a'), ('user', 'b')",
    );
    let cases = [
        (
            "",
            "",
            r#"no table is recognized, so a column mapping is needed; the tables are: "t", "v""#,
        ),
        ("table=x", "", r#"there is no table "x"; the tables are: "t", "v""#),
        ("table=t,role=x", "", r#"the table "t" has no column "x"; its columns are: "role", "#),
        ("role=role", "", "several tables have those columns"),
        ("json=x", "", "no table has those columns"),
        ("table=v", "", r#""v" has no key, so `order` must name a column with no ties"#),
        ("table=v,order=role", "", r#""v" has no key"#),
        ("table=t", "c", "a conversation was chosen, but the mapping has no `conversation`"),
        ("json=a,role=b", "", "`json` cannot go with `role`"),
        ("tabel=t", "", r#""tabel=t" has an unknown key; the keys are table, order"#),
        ("table", "", r#""table" is not of the form key=name"#),
        ("id=a,id=b", "", r#""id=b" sets a key a second time"#),
    ];
    for (columns, chosen, expected) in cases {
        let error = database.open(columns, chosen).await.unwrap_err().to_string();
        assert!(error.starts_with(expected), "{error}");
    }
}

#[tokio::test]
async fn no_file_is_made_or_changed() {
    let sql = format!("{AGENTS} INSERT INTO agent_messages VALUES (1, 's', '{{}}')");
    let database = Database::new(&sql);
    let before = fs::read(&database.path).unwrap();
    assert!(sqlite::is_database(&database.path));
    assert_eq!(ids(&load(database.open("", "").await.unwrap()).await), "1");
    assert_eq!(fs::read(&database.path).unwrap(), before);

    let other = database.path.with_file_name("other");
    let missing = SqliteSource::open(&other, SqliteOptions::new()).await.unwrap_err();
    assert!(matches!(missing, SqliteError::Open(_)) && !other.exists());
    fs::write(&other, "[] is JSON, however long it goes on").unwrap();
    assert!(!sqlite::is_database(&other));
    let error = SqliteSource::open(&other, SqliteOptions::new()).await.unwrap_err();
    assert!(error.to_string().starts_with("file is not a database"), "{error}");
}

#[tokio::test]
async fn a_read_waits_for_a_writer_without_blocking_the_runtime() {
    let database = Database::new(AGENTS.replace(" NOT NULL", "").as_str());
    let source = database.open("json=message_data", "").await.unwrap();
    let begin = "BEGIN EXCLUSIVE; INSERT INTO agent_messages VALUES (1, 's', '{}')";
    database.writer.execute_batch(begin).unwrap();
    let commit = async {
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        database.writer.execute_batch("COMMIT").unwrap();
    };
    let (records, ()) = tokio::join!(load(source), commit);
    assert_eq!(ids(&records), "1");
}

#[tokio::test]
async fn a_window_costs_its_pages_and_two() {
    let database = Database::new(&format!(
        "{AGENTS} WITH RECURSIVE n (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n LIMIT 100000)
         INSERT INTO agent_messages SELECT i, 's', '{{}}' FROM n"
    ));
    let options = SqliteOptions::new().with_conversation("s").with_page_size(100);
    let source = SqliteSource::open(&database.path, options).await.unwrap();
    assert_eq!(pages_for_a_window(source).await, 4 + 2);
}

#[tokio::test]
async fn pages_are_large_where_each_needs_a_sort() {
    let database = Database::new(
        "CREATE TABLE t (at, role, content);
         WITH RECURSIVE n (i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n LIMIT 1000)
         INSERT INTO t SELECT i, 'user', '' FROM n",
    );
    let pages = async || {
        let options = SqliteOptions::new().with_columns("order=at".parse().unwrap());
        let source = SqliteSource::open(&database.path, options).await.unwrap();
        Loader::new(source).load().await.unwrap().pages
    };
    assert_eq!(pages().await, 1);
    database.writer.execute("CREATE INDEX by_time ON t (at)", []).unwrap();
    assert_eq!(pages().await, 4);
}

#[tokio::test]
async fn langchains_blocks_become_chats_parts_calls_and_results() {
    use serde_json::{Value, json};

    let call = json!({"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}});
    let image = json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,AA"}});
    let (text, used) = (
        json!({"type": "text", "text": "So."}),
        json!({"type": "tool_use", "id": "c", "name": "f", "input": {}}),
    );
    let thinking = json!({"type": "thinking", "thinking": "Hm.", "signature": "c2ln"});
    let result = json!({"type": "tool_result", "tool_use_id": "c", "content": [text]});
    let images = json!([
        {"type": "image", "base64": "AA", "mime_type": "image/png"},
        {"type": "image", "source_type": "base64", "data": "AA", "mime_type": "image/png"},
        {"type": "image", "source": {"type": "base64", "data": "AA", "media_type": "image/png"}},
    ]);
    let rows = [
        (
            "ai",
            json!({"content": [thinking, text, used], "tool_calls": [{"id": "c", "name": "f", "args": {}}]}),
        ),
        ("human", json!({"content": [result, "And?"]})),
        ("ai", json!({"content": [used]})),
        ("human", json!({"content": images})),
    ];
    let insert = |(kind, data)| {
        let stored = json!({"type": kind, "data": data});
        format!("INSERT INTO message_store VALUES (NULL, 's', '{stored}');")
    };
    let database = Database::new(&format!("{LANGCHAIN} {}", rows.map(insert).concat()));
    let messages = jsons(load(database.open("", "").await.unwrap()).await);
    let expected = json!([
        {"role": "assistant", "content": "So.", "reasoning_content": "Hm.", "tool_calls": [call]},
        {"role": "tool", "content": "So.", "tool_call_id": "c"},
        {"role": "user", "content": "And?"},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "user", "content": [image, image, image]},
    ]);
    assert_eq!(Value::from_iter(messages.iter().map(|it| it.parse::<Value>().unwrap())), expected);
}

#[tokio::test]
async fn one_branch_of_a_session_is_read() {
    let database = Database::new(&format!(
        "{AGENTS} CREATE TABLE message_structure (session_id, message_id REFERENCES agent_messages, branch_id);
         INSERT INTO agent_messages VALUES (1, 's', '{{}}'), (2, 's', '{{}}'), (3, 's', '{{}}'), (4, 'a@b', '{{}}');
         INSERT INTO message_structure VALUES ('s', 1, 'main'), ('s', 2, 'main'), ('s', 1, 'retry'), ('s', 3, 'retry')"
    ));
    for (chosen, expected) in [("s", "1 2"), ("s@retry", "1 3"), ("a@b", "4")] {
        let loaded = Loader::new(database.open("", chosen).await.unwrap()).load().await.unwrap();
        assert_eq!(
            Vec::from_iter(loaded.records.into_iter().filter_map(|it| it.id)).join(" "),
            expected
        );
    }
    let error = database.open("", "s@other").await.unwrap_err().to_string();
    assert!(error.contains(r#""main", "retry""#), "{error}");
}
