//! Several writers at once, and futures that are dropped half way.

use std::pin::{Pin, pin};
use std::{future::poll_fn, task::Poll};

use history_agent::format::{Overflow, Usage};
use history_agent::source::{Loader, MemorySource, Record};
use history_agent::store::Store;
use history_agent::{Context, Conversation, Recall, Request};
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::common::*;

/// Starts a context, and waits until its summarizer is at work.
async fn held_up(store: &Watched, scribe: &Scribe) -> JoinHandle<Context> {
    let chat = open(store, summarizing(scribe.clone())).await;
    let task = tokio::spawn(async move { context(&chat).await });
    scribe.entered.acquire().await.unwrap().forget();
    task
}

#[tokio::test]
async fn messages_pushed_while_the_model_summarizes_are_all_there_in_order() {
    let scribe = Scribe::held(Ok("Orders were tracked."));
    let (chat, store) = start(compactor(9_000, 9_000), rounds(0..20)).await;
    let early = context(&chat).await;
    let task = held_up(&store, &scribe).await;
    let meanwhile = [user("One."), assistant("Two."), user("Three.")];
    for message in &meanwhile {
        chat.push(message).await.unwrap();
    }
    // This saves a checkpoint too, but not one that makes the summary useless.
    chat.record_usage(&early, Usage::parse(r#"{"prompt_tokens":2000}"#).unwrap()).await.unwrap();
    scribe.gate.add_permits(1);

    let context = task.await.unwrap();
    assert!(context.messages()[0].json.contains("Orders were tracked."));
    assert!(sent(&context).ends_with(&[&rounds([19])[..], &meanwhile].concat()));
    assert_eq!(
        (context.report().compactions, context.report().whole, scribe.calls()),
        (1, true, 1)
    );
}

#[tokio::test]
async fn of_two_compactions_the_slower_takes_the_others() {
    let slow = Scribe::held(Ok("The slow one."));
    let (fast, store) = start(summarizing(Scribe::new(Ok("The fast one."))), rounds(0..20)).await;
    let task = held_up(&store, &slow).await;
    let (won, state) = (context(&fast).await, store.now().await);
    slow.gate.add_permits(1);
    assert_eq!(task.await.unwrap().to_json(), won.to_json());
    assert_eq!((store.now().await, slow.calls()), (state, 1));
}

#[tokio::test]
async fn a_summary_of_a_deleted_conversation_does_not_reach_its_successor() {
    let scribe = Scribe::held(Ok("A secret."));
    let (chat, store) = start(compactor(600, 300), rounds(0..20)).await;
    let task = held_up(&store, &scribe).await;
    chat.delete().await.unwrap();
    chat.push(user("Hello.")).await.unwrap();
    scribe.gate.add_permits(1);
    assert_eq!(sent(&task.await.unwrap()), [user("Hello.")]);
    assert_eq!(store.now().await.checkpoint, None);
}

#[tokio::test(flavor = "multi_thread")]
async fn eight_writers_that_each_compact_agree_in_the_end() {
    let scribe = Scribe::new(Ok("Orders were tracked."));
    let (chat, store) = start(summarizing(scribe), Vec::new()).await;
    let writer = |writer: usize| {
        let chat = chat.clone();
        tokio::spawn(async move {
            for n in writer * 10..writer * 10 + 10 {
                chat.push_all(rounds([n]), None).await.unwrap();
                assert!(context(&chat).await.report().tokens <= 600);
            }
        })
    };
    for task in Vec::from_iter((0..8).map(writer)) {
        task.await.unwrap();
    }
    let stored = store.read("c1", 1..=999).await.unwrap();
    let stored = Vec::from_iter(stored.iter().map(|it| it.json.parse::<Value>().unwrap()));
    assert_eq!(stored.len(), 320);
    assert!(stored.ends_with(&sent(&context(&chat).await)[1..]));
}

#[tokio::test]
async fn a_first_push_that_a_clone_overtakes_at_any_await_is_stored() {
    for polls in 1.. {
        let (chat, store) = start(compactor(9_000, 9_000), Vec::new()).await;
        let (clone, mut slow) = (chat.clone(), pin!(chat.push(user("Slow."))));
        if poll_at_most(polls, slow.as_mut()).await {
            assert!(polls > 4);
            break;
        }
        clone.push(user("Quick.")).await.unwrap();
        slow.await.unwrap();
        assert_eq!(store.now().await.messages, 2, "{polls}");
    }
}

/// Tells whether `future` finished within so many polls.
async fn poll_at_most(mut polls: usize, mut future: Pin<&mut impl Future>) -> bool {
    poll_fn(|cx| match future.as_mut().poll(cx) {
        Poll::Pending if polls > 1 => {
            polls -= 1;
            Poll::Pending
        }
        polled => Poll::Ready(polled.is_ready()),
    })
    .await
}

/// Catches up, pushes, compacts and takes a reply. All of it can be repeated.
async fn turn(chat: &Conversation, loader: &Loader) -> Context {
    chat.catch_up("old", loader).await.unwrap();
    chat.push_all(rounds([20]), Some("batch")).await.unwrap();
    chat.push(json!({"id": "q", "role": "user", "content": "And now?"})).await.unwrap();
    let first = context(chat).await;
    if first.messages().last().unwrap().id.as_deref() == Some("q") {
        let response =
            json!({"choices": [{"message": assistant("Done.")}], "usage": {"prompt_tokens": 310}});
        chat.push_response(&first, &response.to_string()).await.unwrap();
    }
    context(chat).await
}

#[tokio::test]
async fn a_future_dropped_at_any_await_loses_nothing() {
    let records = rounds(0..20).into_iter().map(|it| Record::new(None, it.to_string()));
    let loader = Loader::new(MemorySource::new(records).with_page_size(30));
    let fresh = || start(summarizing(Scribe::new(Ok("Orders were tracked."))), Vec::new());
    let (chat, store) = fresh().await;
    // Each run has the times and uids of its own appends.
    let stored = async |store: &Watched| {
        let all = store.read("c1", 1..=999).await.unwrap();
        Vec::from_iter(
            all.into_iter().map(|stored| (stored.position, stored.id, stored.json, stored.format)),
        )
    };
    let expected = (turn(&chat, &loader).await.to_json(), stored(&store).await);

    for polls in 1.. {
        let (chat, store) = fresh().await;
        let finished = poll_at_most(polls, pin!(turn(&chat, &loader))).await;
        let prompt = turn(&chat, &loader).await.to_json();
        assert_eq!((prompt, stored(&store).await), expected, "{polls}");
        if finished {
            assert!(polls > 40);
            break;
        }
    }
}

#[allow(dead_code, reason = "it only has to compile")]
fn futures_are_send(chat: &Conversation, context: &Context, loader: &Loader, overflow: Overflow) {
    fn send(_: impl Send) {}
    let request = Request::default();
    send(Conversation::open(Watched::default(), "c1", compactor(1, 1)));
    send((chat.push(""), chat.push_all([""], None), chat.push_response(context, "")));
    send((chat.context(&request), chat.record_overflow(context, overflow), chat.reset()));
    send((chat.page(None, 1), chat.versions(), chat.redact(""), chat.set_title(None)));
    send((chat.catch_up("", loader), chat.fork("", None), chat.delete(), chat.get("")));
    send((chat.search("", 1), Recall::new(chat).run("")));
}
