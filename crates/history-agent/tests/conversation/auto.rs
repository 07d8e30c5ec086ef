//! `auto` in a store and in a session.

use history_agent::{Compactor, Request};
use serde_json::{Value, json};

use crate::common::*;

fn auto(max: u64) -> Compactor {
    Compactor::auto().with_max(max).with_counter(quarter)
}

#[tokio::test]
async fn a_store_and_a_session_recall_the_same_passage_in_any_language() {
    let cases = [
        ("The spare key is behind the third flowerpot.", "Which flowerpot hides the spare key?"),
        ("Запасной ключ лежит под красным горшком.", "Где лежит запасной ключ?"),
        ("合鍵は赤い植木鉢の下にあります。", "合鍵はどの植木鉢の下ですか？"),
    ];
    for (fact, question) in cases {
        // A result with no exact value in it is the first thing that a summary lets go of.
        let told = vec![user("Read my notes."), call("n", "notes", "{}"), result("n", fact)];
        let history = [told, vec![assistant("Done.")], rounds(0..150)].concat();
        let (chat, store) = start(auto(1_500).stable(), history.clone()).await;
        // Compacting now leaves room for the turns below.
        assert!(!chat.compact_now(&Request::default()).await.unwrap().to_json().contains(fact));

        chat.push(user(question).to_string()).await.unwrap();
        let stored = context(&chat).await;
        let request = json!([history, vec![user(question)]].concat()).to_string();
        let followed = auto(1_500).session().advance(request).await.unwrap();
        for messages in [stored.messages(), followed.messages()] {
            let last: Value = messages.last().unwrap().json.parse().unwrap();
            let text = last["content"].as_str().unwrap();
            assert!(text.contains(fact) && text.ends_with(question), "{text}");
        }

        // The passage stays where it is on later turns, and after a restart.
        chat.push(assistant("There.").to_string()).await.unwrap();
        let later = context(&open(&store, auto(1_500).stable()).await).await;
        assert!(sent(&later).starts_with(&sent(&stored)));
    }
}

#[tokio::test]
async fn a_session_of_large_summaries_remembers_fewer() {
    let page =
        |n: usize| (0..400).map(|line| format!("entry_{n}_{line} = f(x)\n")).collect::<String>();
    let step = |n| [assistant("Go on."), user(&page(n))];
    let history = Vec::from_iter([user("Read it all.")].into_iter().chain((0..200).flat_map(step)));
    let mut session = auto(40_000).session();
    let prompt = session.advance(json!(history).to_string()).await.unwrap();

    let saved = session.checkpoint();
    let points = saved.parse::<Value>().unwrap()["points"].as_array().unwrap().len();
    assert!(points < prompt.report().compactions.min(32), "{points}");
    assert!(saved.len() < 4_200_000, "{}", saved.len());
}

#[tokio::test]
async fn a_repaired_message_that_is_in_the_prompt_is_not_recalled() {
    let (chat, _) = start(auto(1_500), rounds(0..150)).await;
    context(&chat).await;
    let broken = r#"{"role":"user","content":"The flowerpot hides the spare key. \ud83d"}"#;
    chat.push(broken).await.unwrap();
    context(&chat).await;

    let next = vec![assistant("Noted."), user("Which flowerpot hides the spare key?")];
    chat.push_all(next, None).await.unwrap();
    let prompt = context(&chat).await.to_json();
    assert_eq!(prompt.matches("The flowerpot hides").count(), 1, "{prompt}");
}
