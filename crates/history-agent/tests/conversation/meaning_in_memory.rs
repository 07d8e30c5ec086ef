//! Finding messages by meaning in a session, a single compaction and a playback.

use std::{collections::HashSet, time::Duration};

use history_agent::{Compacted, Document, EmbeddingError, Session};
use serde_json::{Value, json};

use crate::common::{assistant, user};
use crate::embedders::*;

fn asking(question: &str) -> Vec<Value> {
    [long_chat(), vec![user(question)]].concat()
}

async fn turn(session: &mut Session, history: &[Value]) -> Compacted {
    session.advance(json!(history).to_string()).await.unwrap()
}

fn document(history: &[Value]) -> Document {
    Document::parse(json!(history).to_string()).unwrap()
}

fn recalls(prompt: &Compacted, fact: &str) -> bool {
    prompt.messages().last().unwrap().json.contains(fact)
}

#[tokio::test]
async fn a_question_in_other_words_finds_its_answer_only_with_an_embedder() {
    let history = asking(QUESTION);
    assert!(!turn(&mut by_words().session(), &history).await.to_json().contains(FACT));

    let compactor = Topics::new(Fault::None).compactor();
    let mut session = compactor.session();
    let prompt = turn(&mut session, &history).await;
    assert!(recalls(&prompt, FACT) && !recalls(&prompt, OTHER_FACT));
    assert_eq!(prompt.report().warnings, [""; 0]);
    assert!(session.recall(r#"{"query":"car model"}"#).await.contains(OTHER_FACT));

    let stable = compactor.stable().compact(document(&history)).await.unwrap();
    assert_eq!(stable.to_json(), prompt.to_json());
}

#[tokio::test]
async fn each_message_is_embedded_once_through_edits_branches_and_shrinking() {
    let (embedder, mut history) = (Topics::new(Fault::None), small_talk(0..60));
    let mut session = embedder.compactor().session();
    for end in (1..history.len()).step_by(2) {
        turn(&mut session, &history[..end]).await;
    }
    history[3] = assistant("An edit.");
    history.push(user(QUESTION));
    turn(&mut session.clone(), &history).await;
    session.shrink();
    turn(&mut session, &history).await;

    let texts = embedder.take_calls().concat();
    assert_eq!(texts.len(), history.len() + 1);
    assert_eq!(HashSet::<&String>::from_iter(&texts).len(), texts.len());
}

#[tokio::test]
async fn playing_every_turn_takes_only_full_batches_and_finds_no_later_message() {
    let embedder = Topics::new(Fault::None);
    let early = [small_talk(200..260), vec![user(QUESTION), assistant("No idea.")]].concat();
    let history = [early, asking(QUESTION), vec![assistant("A beagle.")]].concat();
    let compactor = embedder.compactor();
    let first = compactor.play(document(&history)).unwrap();
    for mut playback in [first.again(&compactor), first] {
        let mut found = Vec::new();
        while let Some(turn) = playback.next_turn().await.unwrap() {
            let request = &turn.view().messages().last().unwrap().json;
            if request.ends_with(&format!("{QUESTION}\",\"role\":\"user\"}}")) {
                found.push(request.contains(FACT));
            }
        }
        assert_eq!(found, [false, true]);
    }
    assert_eq!(embedder.take_calls().len(), history.len().div_ceil(32));
}

#[tokio::test]
async fn a_faulty_embedder_leaves_the_turn_to_words_and_is_tried_again() {
    let history = asking(QUESTION);
    let expected = turn(&mut by_words().session(), &history).await.to_json();
    for (fault, why) in [
        (Fault::Fails, "it is out of order"),
        (Fault::GivesTooFew, "one vector of finite numbers for each text"),
        (Fault::GivesNan, "one vector of finite numbers for each text"),
        (Fault::Panics, "ended early"),
    ] {
        let embedder = Topics::new(fault);
        let mut session = embedder.compactor().session();
        let prompt = turn(&mut session, &history).await;
        assert_eq!(prompt.to_json(), expected);
        let warnings = prompt.report().warnings.join("\n");
        assert!(warnings.contains("go by words") && warnings.contains(why), "{warnings}");
        assert!(embedder.take_calls().len() <= 2);

        embedder.set(Fault::None);
        let later = [history.clone(), vec![assistant("No idea."), user(OTHER_QUESTION)]].concat();
        let prompt = turn(&mut session, &later).await;
        assert!(recalls(&prompt, OTHER_FACT) && prompt.report().warnings.is_empty());
    }
}

#[tokio::test]
async fn no_call_waits_for_ever_for_an_embedder_that_hangs() {
    let compactor = Topics::new(Fault::Hangs).compactor();
    let compactor = compactor.with_embedding_timeout(Duration::from_millis(20));
    let history = asking(QUESTION);
    let once = compactor.compact(document(&history)).await.unwrap();
    for prompt in [once, turn(&mut compactor.session(), &history).await] {
        assert_eq!(prompt.report().embedding_error, Some(EmbeddingError::Late));
    }
}

#[tokio::test]
async fn a_turn_that_searches_nothing_does_not_wait_but_is_embedded_afterwards() {
    let embedder = Topics::new(Fault::Hangs);
    let mut session = embedder.compactor().session();
    assert!(turn(&mut session, &[user("My password=hunter2hunter2")]).await.is_unchanged());
    embedder.entered.acquire().await.unwrap().forget();
    let texts = embedder.take_calls().concat();
    assert!(texts[0].starts_with("My password") && !texts[0].contains("hunter2"), "{texts:?}");
}

#[tokio::test]
async fn what_was_sent_stays_whatever_the_embedder_does_later() {
    for (before, after) in [(Fault::None, Fault::Fails), (Fault::Fails, Fault::None)] {
        let (embedder, mut history) = (Topics::new(before), asking(QUESTION));
        let mut session = embedder.compactor().session();
        // With room to spare, no compaction follows that could change the prompt.
        session.compact_now(json!(history[..history.len() - 2]).to_string()).await.unwrap();
        let first = turn(&mut session, &history).await;
        assert_eq!(recalls(&first, FACT), before == Fault::None);

        embedder.set(after);
        history.extend([assistant("I see."), user("Thanks.")]);
        let saved = session.checkpoint();
        session.shrink();
        let resumed = [embedder.compactor(), by_words()].map(|it| it.resume(&saved).unwrap());
        for mut session in resumed.into_iter().chain([session]) {
            assert!(turn(&mut session, &history).await.messages().starts_with(first.messages()));
            // An edit of the latest request has the earlier turns made again.
            let edited = [&history[..history.len() - 1], &[user("Thank you.")]].concat();
            assert!(turn(&mut session, &edited).await.messages().starts_with(first.messages()));
        }
    }
}

#[tokio::test]
async fn vectors_of_another_dimension_are_replaced() {
    let (embedder, mut history) = (Topics::new(Fault::None), asking(QUESTION));
    let mut session = embedder.compactor().session();
    turn(&mut session, &history).await;

    // In the new dimension a dog has the place that a car had in the old.
    embedder.set(Fault::Widens);
    history.extend([assistant("Rex."), user(OTHER_QUESTION)]);
    let prompt = turn(&mut session, &history).await;
    assert!(recalls(&prompt, OTHER_FACT) && !recalls(&prompt, FACT));
}

#[tokio::test]
async fn a_look_up_of_one_day_finds_its_message_however_many_later_ones_are_as_near() {
    let first_day = [vec![user("[2026-02-10] Hello."), assistant(FACT)], small_talk(0..5)];
    let later = (0..80).flat_map(|_| [user("[2026-03-02] Walk the dog."), assistant("Done.")]);
    let messages = json!([first_day.concat(), later.collect()].concat());
    let mut session = Topics::new(Fault::None).compactor().session();
    session.advance(messages.to_string()).await.unwrap();
    let answer = session.recall(r#"{"query":"2026-02-10 dog"}"#).await;
    assert!(answer.contains(FACT) && !answer.contains("Walk"), "{answer}");
}
