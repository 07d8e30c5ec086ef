//! SQLite files that the OpenAI Agents SDK and LangChain write, in another process.

use std::{path::Path, process::Stdio};

use history_source::Loader;
use history_source::sqlite::{SqliteError, SqliteOptions, SqliteSource};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdout, Command};

use crate::{reads_while_written, setting, values};

struct Writer(Child, Lines<BufReader<ChildStdout>>);

impl Writer {
    fn start(library: &str, file: &Path, conversation: &str) -> Self {
        let mut command = Command::new(setting("INTEROP_PYTHON"));
        command.args([&setting("INTEROP_WRITER"), library]).arg(file).arg(conversation);
        command.env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap()).lines();
        Self(child, replies)
    }

    async fn store(&mut self, messages: &Value) {
        let input = self.0.stdin.as_mut().unwrap();
        input.write_all(format!("{messages}\n").as_bytes()).await.unwrap();
        assert_eq!(self.1.next_line().await.unwrap().as_deref(), Some("stored"));
    }

    async fn say(&mut self, text: &str) {
        self.store(&json!([{ "role": "user", "content": text }])).await;
    }
}

/// What the library stores comes back as it was given, beside a conversation being written.
async fn check(library: &str, messages: Value) {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("sessions.db");
    let open = |options: SqliteOptions| SqliteSource::open(&file, options.with_page_size(5));

    Writer::start(library, &file, "tools").store(&messages).await;
    let loaded = Loader::new(open(SqliteOptions::new()).await.unwrap()).load().await.unwrap();
    assert_eq!(Value::from(values(&loaded.records)), messages);

    let mut writer = Writer::start(library, &file, "live");
    writer.say("0").await;
    let Err(SqliteError::SeveralConversations(listed)) = open(SqliteOptions::new()).await else {
        panic!("two conversations were not listed");
    };
    assert_eq!(Vec::from_iter(listed.iter().map(|one| &one.name)), ["live", "tools"]);

    let live = open(SqliteOptions::new().with_conversation("live")).await.unwrap();
    reads_while_written(live, async |text| writer.say(text).await).await;
}

#[tokio::test]
#[ignore = "needs openai-agents"]
async fn the_agents_sdk_gives_responses_items() {
    let answer = json!([{ "type": "output_text", "text": "4 °C", "annotations": [] }]);
    let items = json!([
        { "role": "user", "content": "Weather in Tromsø?" },
        { "type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2VhbGVk" },
        { "type": "function_call", "call_id": "c1", "name": "weather", "arguments": "{}" },
        { "type": "function_call_output", "call_id": "c1", "output": "4" },
        { "type": "message", "role": "assistant", "id": "msg_1", "content": answer },
    ]);
    check("agents", items).await;
}

#[tokio::test]
#[ignore = "needs langchain-community"]
async fn langchain_gives_chat_messages() {
    let function = json!({ "name": "weather", "arguments": r#"{"city": "Bergen", "days": 2}"# });
    let calls = json!([{ "id": "c1", "type": "function", "function": function }]);
    let messages = json!([
        { "role": "system", "content": "Be brief." },
        { "role": "developer", "content": "Use Celsius." },
        { "role": "user", "name": "guest", "content": [{ "type": "text", "text": "Tromsø?" }] },
        { "role": "assistant", "content": "", "tool_calls": calls },
        { "role": "tool", "content": "4", "tool_call_id": "c1" },
        { "role": "assistant", "content": "4 °C" },
    ]);
    check("langchain", messages).await;
}
