//! One owner's conversations, their labels and their pages.

use history_agent::store::{Batch, Entry, Listing, Store, StoreError};
use history_agent::{Compactor, Conversation, Error, Format, Found, Owner, Recall, Request, time};
use serde_json::{Value, json};
use tokio::task::yield_now;

use crate::common::*;

async fn chat_of(store: &Watched, owner: &str, name: &str, said: &[Value]) -> Conversation {
    let owner = Owner::new(store.clone(), owner).unwrap();
    let chat = owner.open(name, compactor(6_000, 3_000)).await.unwrap();
    chat.push_all(said, None).await.unwrap();
    chat
}

async fn look_up(recall: &Recall, query: &str) -> String {
    recall.run(&json!({ "query": query }).to_string()).await.unwrap()
}

fn places(found: Vec<Found>) -> Vec<String> {
    found.iter().map(|it| format!("{}/{}", it.conversation, it.id)).collect()
}

#[tokio::test]
async fn a_handle_that_was_opened_early_can_do_nothing_with_anothers_conversation() {
    let store = Watched::default();
    let bobs = chat_of(&store, "bob", "c1", &[]).await;
    let anns = chat_of(&store, "ann", "c1", &[user("My PIN is 4711.")]).await;
    let before = (store.now().await, anns.info().await.unwrap());
    let outcomes = [
        bobs.push(user("Mine now.")).await.map(drop),
        bobs.context(&Request::default()).await.map(drop),
        bobs.get("h1").await.map(drop),
        bobs.page(None, 9).await.map(drop),
        bobs.search("PIN", 9).await.map(drop),
        bobs.info().await.map(drop),
        bobs.versions().await.map(drop),
        Recall::new(&bobs).run(r#"{"query":"h1"}"#).await.map(drop),
        Recall::new(&bobs).across_conversations().run(r#"{"query":"PIN"}"#).await.map(drop),
        bobs.push_response_after(Some("h1"), "{}").await.map(drop),
        bobs.set_title(Some("Mine")).await,
        bobs.set_owner("bob").await,
        bobs.set_message_metadata("h1", Some("1")).await,
        bobs.fork("copy", None).await.map(drop),
        bobs.undo("h1").await.map(drop),
        bobs.redact("h1").await.map(drop),
        bobs.reset().await,
        bobs.delete().await.map(drop),
        Owner::new(store.clone(), "bob").unwrap().open("c1", Compactor::default()).await.map(drop),
    ];
    for (number, outcome) in outcomes.iter().enumerate() {
        assert!(
            matches!(outcome, Err(Error::Store(StoreError::OtherOwner(_)))),
            "{number}: {outcome:?}"
        );
    }
    assert_eq!((store.now().await, anns.info().await.unwrap()), before);
}

#[tokio::test]
async fn an_owner_lists_searches_and_erases_only_its_own() {
    let store = Watched::default();
    let trip =
        chat_of(&store, "ann", "trip", &[user("The red suitcase is lost."), assistant("Oh.")])
            .await;
    chat_of(&store, "ann", "shop", &round(Format::Gemini, 1)).await;
    chat_of(&store, "ann", "more", &[user("I bought a suitcase.")]).await;
    chat_of(&store, "bob", "bobs", &[user("A red suitcase, and parcel P1Q.")]).await;
    trip.fork("trip 2", Some("h2")).await.unwrap();

    let ann = Owner::new(store.clone(), "ann").unwrap();
    let names = ann.list(&Listing::first(3)).await.unwrap().into_iter().map(|info| info.name);
    assert_eq!(Vec::from_iter(names), ["trip 2", "more", "shop"]);
    assert_eq!(places(ann.search("red suitcases", 9).await.unwrap()), ["trip 2/h1", "more/h1"]);
    assert_eq!(places(ann.search("P1Q", 9).await.unwrap()), ["shop/h3"]);

    assert_eq!(ann.erase().await.unwrap(), 4);
    assert!(matches!(trip.push(user("Late.")).await, Err(Error::Deleted { .. })));
    assert_eq!(ann.search("suitcase", 9).await.unwrap(), []);
    assert_eq!(store.list("", 9).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_look_up_reads_the_owners_other_conversations_only_if_it_is_let() {
    let store = Watched::default();
    chat_of(&store, "ann", "a/b-1", &[user("My locker is QX7741."), assistant("Noted.")]).await;
    chat_of(&store, "bob", "bobs", &[user("My locker is BB1111.")]).await;
    let chat = chat_of(&store, "ann", "c1", &[]).await;
    let asked = time::parse("2026-02-10T09:30Z").unwrap();
    chat.push_with_time(user("Which locker?"), asked).await.unwrap();

    for query in ["locker", "a/b-1/h1"] {
        assert!(!look_up(&Recall::new(&chat), query).await.contains("QX7741"));
    }
    let across = Recall::new(&chat).across_conversations();
    let answer = look_up(&across, "locker").await;
    assert!(answer.contains("\na/b-1/h1 user: My locker is QX7741."), "{answer}");
    assert!(answer.contains("\nh1 user: Which locker?") && !answer.contains("BB1111"), "{answer}");
    for (query, end) in [
        ("a/b-1/h1 13", "a/b-1/h1 user: QX7741."),
        ("a/b-1/h1-a/b-1/h2", "a/b-1/h2 assistant: Noted."),
        ("h1", "h1 user: Which locker?"),
        ("2026-02-10", "h1 user: Which locker?"),
        ("bobs/h1", "Try other words."),
    ] {
        let answer = look_up(&across, query).await;
        assert!(answer.ends_with(end), "{query}: {answer}");
    }

    // Conversations without an owner are not one user's.
    let mut ownerless = Vec::new();
    for (name, text) in [("x", "My locker is XX2222."), ("y", "Hello.")] {
        let chat = Conversation::open(store.clone(), name, compactor(600, 300)).await.unwrap();
        chat.push(user(text)).await.unwrap();
        ownerless.push(Recall::new(&chat).across_conversations());
    }
    assert!(look_up(&ownerless[1], "locker").await.ends_with("Try other words."));
}

#[tokio::test]
async fn nothing_shows_a_conversation_whose_name_another_owner_takes_meanwhile() {
    for delay in 0..40 {
        let store = Watched::default();
        let chat = chat_of(&store, "ann", "c1", &[user("My locker is QX7741.")]).await;
        let take = async {
            for _ in 0..delay {
                yield_now().await;
            }
            store.delete("c1").await.unwrap();
            let bobs = Entry::new(user("My locker is BB1111.").to_string()).with_text("locker");
            store.append("c1", Batch::new([bobs]).with_owner("bob")).await.unwrap();
        };
        let ann = Owner::new(store.clone(), "ann").unwrap();
        let recall = Recall::new(&chat);
        let within =
            async { (chat.search("locker", 9).await, recall.run(r#"{"query":"h1"}"#).await) };
        let (across, within, page, ()) =
            tokio::join!(ann.search("locker", 9), within, chat.page(None, 9), take);
        let shown = format!("{:?} {within:?} {page:?}", across.unwrap());
        assert!(!shown.contains("BB1111"), "after {delay}: {shown}");
    }
}

#[tokio::test]
async fn a_redaction_reaches_what_look_ups_quoted_in_other_conversations() {
    let store = Watched::default();
    let first = chat_of(&store, "ann", "first", &[user("My locker is QX7741.")]).await;
    // The third quotes only the second's answer, and is read before it.
    for (name, query) in [("second", "locker"), ("third", "second/h3")] {
        let chat = chat_of(&store, "ann", name, &[user("Remind me.")]).await;
        let answer = look_up(&Recall::new(&chat).across_conversations(), query).await;
        assert!(answer.contains("QX7741"), "{answer}");
        chat.push_all([call("r", Recall::NAME, "{}"), result("r", &answer)], None).await.unwrap();
        chat.fork(format!("{name} fork"), None).await.unwrap();
    }
    assert_eq!(first.redact("h1").await.unwrap(), ["h1"]);
    for listed in store.list("", 9).await.unwrap() {
        let all = format!("{:?}", store.read(&listed.name, 1..=9).await.unwrap());
        assert!(
            !all.contains("QX7741") && (listed.name == "first" || all.contains("Remind")),
            "{all}"
        );
    }
}

#[tokio::test]
async fn a_redaction_reaches_an_answer_that_cites_a_deleted_fork() {
    let store = Watched::default();
    let first = chat_of(&store, "ann", "first", &[user("My locker is QX7741.")]).await;
    let fork = first.fork("fork", None).await.unwrap();
    chat_of(&store, "ann", "other", &[user("My bicycle is green.")]).await;
    let chat = chat_of(&store, "ann", "asking", &[user("Remind me.")]).await;
    for (id, query) in [("a", "fork/h1"), ("b", "other/h1")] {
        let answer = look_up(&Recall::new(&chat).across_conversations(), query).await;
        chat.push_all([call(id, Recall::NAME, "{}"), result(id, &answer)], None).await.unwrap();
    }
    let stored = async || format!("{:?}", store.read("asking", 1..=9).await.unwrap());
    assert!(stored().await.contains("QX7741"));
    fork.delete().await.unwrap();
    first.redact("h1").await.unwrap();
    assert!(!stored().await.contains("QX7741") && stored().await.contains("green"));
}

#[tokio::test]
async fn metadata_is_kept_and_is_in_no_prompt_or_look_up() {
    for format in PROVIDERS {
        let mut said = Vec::from_iter((0..12).flat_map(|n| round(format, n)));
        said.iter_mut().for_each(|message| message["metadata"] = json!({"note": "fraud"}));
        let (chat, store) = start(summarizing(history_agent::policy::Digest), said.clone()).await;
        let unreadable = Entry::new(r#"{"event":"joined","metadata":"fraud"}"#);
        store.append("c1", Batch::new([unreadable])).await.unwrap();
        chat.set_title(Some("fraud")).await.unwrap();
        chat.set_metadata(Some(r#""fraud""#)).await.unwrap();
        chat.set_message_metadata("h48", Some(r#"["fraud"]"#)).await.unwrap();

        let prompt = context(&chat).await.to_json();
        assert!(prompt.contains("joined") && !prompt.contains("fraud"), "{prompt}");
        for query in ["h45-h49", "fraud"] {
            assert!(!look_up(&Recall::new(&chat), query).await.contains("fraud"));
        }
        let page = chat.page(Some("h49"), 2).await.unwrap();
        let metadata = Vec::from_iter(page.iter().filter_map(|it| it.metadata.as_deref()));
        assert_eq!(metadata, [r#"{"note":"fraud"}"#, r#"["fraud"]"#]);
        assert_eq!(page[1].json, said[47].to_string());
        chat.redact("h48").await.unwrap();
        assert_eq!(chat.get("h48").await.unwrap().unwrap().metadata, None);
    }
}

#[tokio::test]
async fn a_label_needs_its_conversation_and_message() {
    let chat = open(&Watched::default(), compactor(600, 300)).await;
    let early = chat.set_title(Some("Early")).await;
    assert!(matches!(early, Err(Error::Store(StoreError::UnknownConversation(_)))));
    chat.push(user("Hello.")).await.unwrap();
    let absent = chat.set_message_metadata("h2", Some("1")).await;
    assert!(matches!(absent, Err(Error::UnknownMessage { .. })));
    let wrong = chat.set_message_metadata("h1", Some("{")).await;
    assert!(matches!(wrong, Err(Error::Store(StoreError::Invalid(_)))));
}

#[tokio::test]
async fn pages_go_backwards_and_read_only_their_own_messages() {
    let (chat, store) = start(compactor(600, 300), rounds(0..2)).await;
    let mut page = chat.page(None, 3).await.unwrap();
    let mut pages = Vec::new();
    while let Some(first) = page.first() {
        pages.push(Vec::from_iter(page.iter().map(|it| &*it.id)).join(" "));
        chat.push(user("Meanwhile.")).await.unwrap();
        store.take_reads();
        page = chat.page(Some(&first.id), 3).await.unwrap();
        assert_eq!(store.take_reads().len(), page.len());
    }
    assert_eq!(pages, ["h6 h7 h8", "h3 h4 h5", "h1 h2"]);
    assert_eq!(chat.page(None, u64::MAX).await.unwrap().len(), 11);
    assert!(matches!(chat.page(Some("h99"), 3).await, Err(Error::UnknownMessage { .. })));
}
