//! Recall by meaning with a real embedding model, all-MiniLM-L6-v2.

use std::time::Duration;

use history_agent::policy::EmbeddingModel;
use history_agent::{Compactor, Conversation, Document, Options, Request, store::SqliteStore};
use serde_json::{Value, json};

/// Its record is too small to keep anything by luck, so only recall can bring a message back.
fn by_words() -> Compactor {
    let options = json!({"auto": true, "max": 4_000, "summary_tokens": 60});
    serde_json::from_value::<Options>(options).unwrap().compactor().unwrap()
}

fn by_meaning() -> Compactor {
    let url = std::env::var("HISTORY_EMBEDDING_URL").unwrap();
    let model = EmbeddingModel::new(&url, "all-MiniLM-L6-v2").unwrap();
    // A turn would not wait for a whole chat to be embedded on a slow machine.
    by_words().with_embedder(model).with_embedding_timeout(Duration::from_secs(600))
}

fn turn(said: &str, reply: &str) -> Vec<Value> {
    vec![json!({"role": "user", "content": said}), json!({"role": "assistant", "content": reply})]
}

/// Turns on everyday things that none of the questions is about.
fn small_talk(numbers: std::ops::Range<usize>) -> Vec<Value> {
    let deeds = ["repaint", "clean", "sell", "repair", "photograph", "measure", "insure"];
    let things = ["bicycle", "piano", "bookshelf", "kayak", "telescope", "rug", "lamp", "fence"];
    let days = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"];
    let talk = |n: usize| {
        let (deed, thing, day) = (deeds[n % 7], things[n % 8], days[n % 5]);
        let said = format!("Remind me to {deed} the {thing} on {day} of week {}.", n / 5);
        turn(&said, &format!("I will remind you about the {thing} on {day}."))
    };
    numbers.flat_map(talk).collect()
}

/// The prompts for `question` after `history`, from a single compaction, a session and a store.
async fn prompts(compactor: Compactor, mut history: Vec<Value>, question: &str) -> [String; 3] {
    history.push(json!({"role": "user", "content": question}));
    let request = json!(history).to_string();
    let once = compactor.compact(Document::parse(&*request).unwrap()).await.unwrap();
    let in_session = compactor.session().advance(request).await.unwrap();

    let folder = tempfile::tempdir().unwrap();
    let store = SqliteStore::open(folder.path().join("chat.db")).await.unwrap();
    let chat = Conversation::open(store, "c1", compactor).await.unwrap();
    chat.push_all(history, None).await.unwrap();
    let stored = chat.context(&Request::default()).await.unwrap();

    for report in [once.report(), in_session.report(), stored.report()] {
        assert_eq!(report.warnings, [""; 0]);
    }
    [once.to_json(), in_session.to_json(), stored.to_json()]
}

#[tokio::test]
#[ignore = "needs an embedding server: cargo xtask interop minilm"]
async fn minilm_finds_the_answer_to_a_question_in_other_words() {
    let fact = "Peanuts make my throat swell up badly.";
    let history = [small_talk(0..60), turn(fact, "Noted."), small_talk(60..300)].concat();
    let question = "Do I have any food allergies?";
    for prompt in prompts(by_words(), history.clone(), question).await {
        assert!(!prompt.contains(fact), "{prompt}");
    }
    for prompt in prompts(by_meaning(), history, question).await {
        assert!(prompt.contains(fact), "{prompt}");
    }
}

#[tokio::test]
#[ignore = "needs an embedding server: cargo xtask interop minilm"]
async fn minilm_shows_a_new_address_after_the_old_one() {
    let history = [
        small_talk(0..20),
        turn("My delivery address is 14 Mill Lane.", "Got it."),
        small_talk(20..60),
        turn("We moved. Send things to 9 Harbour Road", "Will do."),
        small_talk(60..560),
    ];
    for prompt in prompts(by_meaning(), history.concat(), "What is my delivery address?").await {
        let (old, new) = (prompt.rfind("14 Mill Lane"), prompt.rfind("9 Harbour Road"));
        assert!(new.is_some() && old < new, "{prompt}");
    }
}
