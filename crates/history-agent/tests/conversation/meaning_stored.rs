//! Finding messages by meaning in a stored conversation.

use std::time::Duration;

use history_agent::store::{Store, Vector};
use history_agent::{Context, Conversation, EmbeddingError, Recall, Request};

use crate::common::{Watched, assistant, context, open, start, user};
use crate::embedders::*;

async fn ask(chat: &Conversation, question: &str) -> Context {
    chat.push(user(question)).await.unwrap();
    let context = context(chat).await;
    chat.push(assistant("I see.")).await.unwrap();
    context
}

fn recalls(context: &Context, fact: &str) -> bool {
    context.messages().last().unwrap().json.contains(fact)
}

async fn vectors(store: &Watched, name: &str) -> Vec<Vector> {
    store.vectors(name, 1..=u64::MAX).await.unwrap()
}

/// The long chat, with all its vectors stored.
async fn embedded() -> Watched {
    let (chat, store) = start(Topics::new(Fault::None).compactor(), long_chat()).await;
    chat.embed_missing().await.unwrap();
    store
}

#[tokio::test]
async fn stored_vectors_serve_recall_look_ups_and_search_in_another_process_and_a_fork() {
    let (store, embedder) = (embedded().await, Topics::new(Fault::None));
    let chat = open(&store, embedder.compactor()).await;
    let fork = chat.fork("c2", None).await.unwrap();
    for chat in [chat, fork] {
        let context = ask(&chat, QUESTION).await;
        assert!(recalls(&context, FACT) && context.report().warnings.is_empty());
        chat.embed_missing().await.unwrap();
        assert_eq!(embedder.take_calls().concat(), [QUESTION, "I see."]);

        let answer = Recall::new(&chat).run(r#"{"query":"car model"}"#).await.unwrap();
        assert!(answer.contains(OTHER_FACT), "{answer}");
        assert_eq!(chat.search("car model", 1).await.unwrap()[0].text, OTHER_FACT);
        embedder.take_calls();
    }
}

#[tokio::test]
async fn a_push_does_not_wait_and_its_late_vector_cannot_follow_a_removal() {
    for removal in ["redact", "undo", "delete"] {
        let embedder = Topics::new(Fault::Hangs);
        let (chat, store) = start(embedder.compactor(), vec![user(FACT)]).await;
        embedder.entered.acquire().await.unwrap().forget();

        let other = open(&store, by_words()).await;
        match removal {
            "redact" => drop(other.redact("h1").await.unwrap()),
            "undo" => drop(other.undo("h1").await.unwrap()),
            _ => drop(other.delete().await.unwrap()),
        }
        other.push(user(OTHER_FACT)).await.unwrap();
        embedder.gate.add_permits(1);
        chat.embed_missing().await.unwrap();

        // The store holds just what it would if the removed text had never been embedded.
        let copy = Vec::from_iter(store.read("c1", 1..=9).await.unwrap().into_iter());
        let copy = copy.iter().map(|stored| stored.json.parse().unwrap()).collect();
        let (fresh, fresh_store) = start(embedder.compactor(), copy).await;
        fresh.embed_missing().await.unwrap();
        assert_eq!(vectors(&store, "c1").await, vectors(&fresh_store, "c1").await, "{removal}");
    }
}

#[tokio::test]
async fn an_open_handle_forgets_the_meaning_of_what_another_has_redacted() {
    let store = embedded().await;
    let chat = open(&store, Topics::new(Fault::None).compactor()).await;
    let found = chat.search("dog", 1).await.unwrap().remove(0);
    assert_eq!(found.text, FACT);
    open(&store, by_words()).await.redact(&found.id).await.unwrap();
    assert!(chat.search("dog", 3).await.unwrap().iter().all(|it| it.id != found.id));
}

#[tokio::test]
async fn another_models_vectors_are_never_compared_and_are_replaced() {
    let (store, mut embedder) = (embedded().await, Topics::new(Fault::Hangs));
    embedder.name = "topics-2";
    let impatient = embedder.compactor().with_embedding_timeout(Duration::from_millis(20));
    let context = ask(&open(&store, impatient).await, QUESTION).await;
    assert!(!recalls(&context, FACT));
    assert!(context.report().warnings.join("").contains("go by words"));

    embedder.gate.add_permits(1);
    let chat = open(&store, embedder.compactor()).await;
    assert!(recalls(&ask(&chat, OTHER_QUESTION).await, OTHER_FACT));
    assert!(vectors(&store, "c1").await.iter().all(|vector| vector.model == "topics-2"));
}

#[tokio::test]
async fn a_new_dimension_under_the_same_name_is_noticed_by_a_query_alone() {
    let store = embedded().await;
    let before = vectors(&store, "c1").await;
    let chat = open(&store, Topics::new(Fault::Widens).compactor()).await;
    // The new vector of a dog has the place that a car's had.
    assert_eq!(chat.search("dog", 1).await.unwrap(), []);
    assert_eq!(chat.search("dog", 1).await.unwrap()[0].text, FACT);
    let after = vectors(&store, "c1").await;
    assert!(before.iter().zip(&after).all(|(old, new)| new.bytes.len() == old.bytes.len() + 1));
}

#[tokio::test]
async fn a_damaged_vector_is_made_again_and_a_failure_is_told() {
    let (store, embedder) = (embedded().await, Topics::new(Fault::Fails));
    let before = vectors(&store, "c1").await;
    let damaged = vec![Vector::new(7, "topics", vec![1, 2, 3])];
    store.save_vectors("c1", &store.now().await, damaged).await.unwrap();

    let chat = open(&store, embedder.compactor()).await;
    assert_eq!(
        chat.embed_missing().await,
        Err(EmbeddingError::Failed("it is out of order".into()))
    );
    embedder.set(Fault::None);
    chat.embed_missing().await.unwrap();
    assert_eq!(vectors(&store, "c1").await, before);
}

#[tokio::test]
async fn what_was_sent_stays_whatever_the_embedder_does_later() {
    for (before, after) in [(Fault::None, Fault::Fails), (Fault::Fails, Fault::None)] {
        for is_stable in [false, true] {
            let embedder = Topics::new(before);
            let compactor = embedder.compactor();
            let compactor = if is_stable { compactor.stable() } else { compactor };
            let (chat, store) = start(compactor.clone(), long_chat()).await;
            // With room to spare, no compaction follows that could change the prompt.
            chat.compact_now(&Request::default()).await.unwrap();
            let first = ask(&chat, QUESTION).await;
            assert_eq!(recalls(&first, FACT), before == Fault::None);

            embedder.set(after);
            let second = ask(&open(&store, compactor).await, "Thanks.").await;
            let jsons =
                |it: &Context| Vec::from_iter(it.messages().iter().map(|it| it.json.clone()));
            assert!(jsons(&second).starts_with(&jsons(&first)));
        }
    }
}
