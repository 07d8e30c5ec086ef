//! What comes back beside a request in a long chat, and what stays away.

use serde_json::json;

use super::runs::*;
use super::*;

const OLD: &str = "My delivery address is 12 Mill Lane, Leeds.";
const QUESTION: &str = "What is my delivery address?";

/// `turns` turns on nothing in particular.
fn small_talk(seed: usize, turns: usize) -> Vec<Value> {
    let turn = |at: usize| {
        let name = String::from_iter(words(at, 4));
        let request = format!("Tell me of {name} and {}.", words(at + 1, 12).join(" "));
        [user(&request), reply(&format!("{}.", words(at + 2, 30).join(" ")))]
    };
    (seed..seed + turns).flat_map(turn).collect()
}

/// A chat in which the user makes these `statements` some turns apart, and asks 500 turns later.
fn chat(statements: &[&str], question: &str) -> Vec<Value> {
    let mut messages = vec![reply("Ready.")];
    for (at, statement) in statements.iter().enumerate() {
        messages.extend(small_talk(1_000 * at, 20));
        messages.extend([user(statement), reply("Noted.")]);
    }
    [messages, small_talk(50_000, 500), vec![user(question)]].concat()
}

/// The passages beside the last request of `messages`.
async fn recalled_with(mut options: Value, messages: Vec<Value>) -> String {
    (options["max"], options["stable"]) = (4_000.into(), false.into());
    // A larger record would keep the few statements that are no small talk.
    options["summary_tokens"] = 100.into();
    let prompt = sent(&prompt_with(options, messages).await);
    let newest =
        prompt["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap();
    newest.split_once("</recalled_messages>").map_or("", |(passages, _)| passages).into()
}

async fn recalled(messages: Vec<Value>) -> String {
    recalled_with(json!({}), messages).await
}

#[track_caller]
fn assert_in_order(text: &str, pieces: &[&str]) {
    assert_has(text, pieces);
    assert!(pieces.iter().map(|piece| text.find(piece)).is_sorted(), "{text}");
}

#[tokio::test]
async fn a_correction_follows_the_statement_that_it_changes() {
    for (old, new, question) in [
        (OLD, "We moved. Send things to 9 Harbour Road.", QUESTION),
        ("Reach me on 0113-496-0000.", "Use 0117-496-0999 instead.", "How do you reach me?"),
        (
            "Invoices go to kim@example.com.",
            "Actually, make it ap@example.org.",
            "Who gets invoices?",
        ),
        (
            "My dentist is in Mill Lane.",
            "The place in Mill Lane has closed.",
            "Where is my dentist?",
        ),
        ("Я живу на улице Садовой.", "С улицы Садовой мы уехали.", "Где я живу?"),
    ] {
        assert_in_order(&recalled(chat(&[old, new], question)).await, &[old, new]);
    }
}

#[tokio::test]
async fn the_new_address_is_the_last_word_after_a_chat_turn_by_turn() {
    let messages = chat(&[OLD, "We moved. Send things to 9 Harbour Road."], QUESTION);
    let prompt = text_with(json!({"max": 8_000}), messages).await;
    assert!(prompt.rfind("9 Harbour Road") > prompt.rfind("12 Mill Lane"), "{prompt}");
}

#[tokio::test]
async fn the_latest_of_many_corrections_is_shown() {
    let moves = Vec::from_iter((1..9).map(|at| format!("We moved again, to {at} Harbour Road.")));
    let statements = Vec::from_iter([OLD].into_iter().chain(moves.iter().map(|it| &**it)));
    assert_in_order(&recalled(chat(&statements, QUESTION)).await, &[OLD, "8 Harbour Road"]);
}

#[tokio::test]
async fn a_change_of_something_else_is_no_correction() {
    let passages = recalled(chat(&[OLD, "I switched to green tea."], QUESTION)).await;
    assert!(passages.contains(OLD) && !passages.contains("tea"), "{passages}");
}

#[tokio::test]
async fn a_statement_does_not_come_back_without_its_correction() {
    let messages = chat(&[OLD, "We moved. Send things to 9 Harbour Road."], QUESTION);
    let mut shown = Vec::new();
    for tokens in (50..130).step_by(8) {
        let passages = recalled_with(json!({"recall_tokens": tokens}), messages.clone()).await;
        shown.push((passages.contains("Harbour"), passages.contains("Mill")));
    }
    shown.dedup();
    assert_eq!(shown, [(false, false), (true, false), (true, true)]);
}

#[tokio::test]
async fn a_look_up_gives_the_correction_too() {
    let messages = chat(&[OLD, "We moved. Send things to 9 Harbour Road."], "Hello.");
    let mut session = Compactor::auto().with_max(4_000).session();
    session.advance(json!(messages[1..]).to_string()).await.unwrap();
    let answer = session.recall(r#"{"query":"delivery address"}"#).await;
    assert_in_order(&answer, &[OLD, "9 Harbour Road"]);
}

#[tokio::test]
async fn an_answer_is_found_by_other_forms_of_the_words_of_its_question() {
    let told = [user("Guess what."), reply("Are you adopting a greyhound?"), user("Yes, in May!")];
    let mut messages = chat(&[], "When did I adopt the greyhounds?");
    messages.splice(41..41, told.into_iter().chain([reply("Lovely.")]));
    assert_in_order(&recalled(messages).await, &["adopting a greyhound", "Yes, in May!"]);
}

#[tokio::test]
async fn small_talk_that_touches_a_subject_recalls_nothing() {
    let request = "Lovely weather today, so my sister and I walked along the coast until sunset, \
                   past some delivery vans. And you?";
    assert_eq!(recalled(chat(&[OLD], request)).await, "");
}

#[tokio::test]
async fn recall_can_be_turned_off() {
    let messages = chat(&[OLD], QUESTION);
    assert!(recalled(messages.clone()).await.contains(OLD));
    assert_eq!(recalled_with(json!({"recall_tokens": 0}), messages).await, "");
}

#[tokio::test]
async fn passages_stand_under_their_dates() {
    let [first, same_day, later] = [
        "[2026-02-10 09:30] I bought a green suitcase.",
        "[2026-02-10 18:00] The suitcase has a broken wheel.",
        "[2026-03-02 10:00] I returned the suitcase.",
    ];
    let passages = recalled(chat(&[first, same_day, later], "What about my suitcase?")).await;
    assert_in_order(
        &passages,
        &["- On Tue 2026-02-10:", first, same_day, "- On Mon 2026-03-02:", later],
    );
    assert_eq!(passages.matches("- On Tue").count(), 1, "{passages}");
}
