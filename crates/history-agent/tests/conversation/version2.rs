//! A store with a version 2 checkpoint. The fixture is never made again: later builds must read it.

use std::{fs, path::Path};

use history_agent::store::SqliteStore;
use history_agent::{Compactor, Conversation};
use serde_json::json;

use crate::common::*;

async fn open_file(path: &Path) -> Conversation {
    let compactor = Compactor::auto().with_max(16_000).with_counter(quarter);
    Conversation::open(SqliteStore::open(path).await.unwrap(), "c1", compactor).await.unwrap()
}

#[tokio::test]
async fn version_2_gives_its_recorded_prompt_and_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("v2.db");
    fs::write(&path, include_bytes!("../fixtures/v2.db")).unwrap();
    let chat = open_file(&path).await;

    let first = context(&chat).await;
    let prompt = first.to_json();
    assert_eq!(prompt, include_str!("../fixtures/v2.prompt.json").trim_end());
    assert_eq!(first.report().compactions, 0);
    for mark in ["Files changed", "Latest plan", "Part of the", "<recalled_messages>"] {
        assert!(prompt.contains(mark), "{mark}");
    }

    // The summarizer reads its old state, or it would warn and lose the lists.
    chat.push_all([vec![assistant("There.")], rounds(0..400)].concat(), None).await.unwrap();
    let next = context(&chat).await;
    assert!(next.report().compactions > 0);
    assert_eq!(next.report().warnings, [""; 0]);
    assert!(next.to_json().contains("Files changed:\\n  src/fees.py"));
}

#[tokio::test]
#[ignore = "no check: it shows how the fixture was made, and writes its like to target/tmp/fixture2"]
async fn make_the_fixture() {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("fixture2");
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    let chat = open_file(&folder.join("v2.db")).await;
    let step = |name, arguments: serde_json::Value, text: &str| {
        vec![call("c", name, &arguments.to_string()), result("c", text)]
    };
    // The summary keeps the ends of a result, so its middle has to be recalled.
    let notes = "Garden\nThe spare key is behind the third flowerpot.\nWater\nWeed\nSweep";
    let code = "def late_fee(days_late):\n    return DAILY_FEE * days_late\n";
    let plan = json!({"todos": [{"content": "Cap the fee", "status": "pending"}, {"content": "Test it", "status": "pending"}]});
    let start = [
        vec![user("Cap late_fee in src/fees.py.")],
        step("notes", json!({}), notes),
        step("plan", plan, "Saved."),
        step("write", json!({"path": "src/fees.py", "content": code}), "Written."),
        vec![assistant("Done.")],
    ];
    chat.push_all(start.concat(), None).await.unwrap();
    let filler = |_| [user("Go on."), assistant(&"Nothing new. ".repeat(400))];
    chat.push_all((0..13).flat_map(filler).collect::<Vec<_>>(), None).await.unwrap();
    context(&chat).await;
    let end = [
        step("stock", json!({}), "\u{1b}[32mAll in stock.\u{1b}[0m"),
        vec![assistant("Fine."), user("Which flowerpot hides the spare key?")],
    ];
    chat.push_all(end.concat(), None).await.unwrap();
    fs::write(folder.join("v2.prompt.json"), context(&chat).await.to_json() + "\n").unwrap();
}
