//! What a chat application asks for: undo, redact and compact now.

use history_agent::format::{Codec, Reply, Usage, check};
use history_agent::policy::Digest;
use history_agent::store::Store;
use history_agent::{Error, Format, Recall, Request};
use tokio::task::yield_now;

use crate::common::*;

const SECRET: &str = "My locker code is QX7741.";

async fn everything(store: &Watched) -> String {
    format!("{:?} {:?}", store.now().await, store.read("c1", 1..=999).await.unwrap())
}

#[tokio::test]
async fn compacting_now_reaches_the_target_and_stays() {
    let (chat, store) = start(summarizing(Digest), rounds(0..6)).await;
    assert_eq!(context(&chat).await.report().compactions, 0);
    let compacted = chat.compact_now(&Request::default()).await.unwrap();
    assert!(compacted.report().tokens <= 300 && compacted.report().summary.is_some());

    let restarted = open(&store, summarizing(Digest)).await;
    restarted.push(user("More?")).await.unwrap();
    assert_eq!(sent(&context(&restarted).await), [sent(&compacted), vec![user("More?")]].concat());
}

#[tokio::test]
async fn an_undo_keeps_a_compaction_only_if_that_saw_none_of_the_messages() {
    let scribe = Scribe::new(Ok("Notes."));
    let (chat, _) = start(summarizing(scribe.clone()), rounds(0..12)).await;
    let compacted = context(&chat).await;
    let later = chat.push(user("One more.")).await.unwrap();
    assert_eq!(chat.undo(&later).await.unwrap(), 1);
    assert_eq!((sent(&context(&chat).await), scribe.calls()), (sent(&compacted), 1));

    assert_eq!(chat.undo("h5").await.unwrap(), 44);
    assert_eq!(sent(&context(&chat).await), rounds(0..1));
    assert!(matches!(chat.undo("h5").await, Err(Error::UnknownMessage { .. })));
}

#[tokio::test]
async fn no_id_is_given_twice_in_a_conversation_or_its_fork() {
    let (chat, _) = start(compactor(600, 300), rounds(0..1)).await;
    chat.undo("h1").await.unwrap();
    assert_eq!(chat.push(user("Again.")).await.unwrap(), "h5");
    chat.reset().await.unwrap();
    let fork = chat.fork("c2", None).await.unwrap();
    for chat in [chat, fork] {
        assert_eq!(chat.push(user("More.")).await.unwrap(), "h6");
    }
}

#[tokio::test]
async fn a_reply_to_what_was_undone_or_redacted_is_outdated_though_the_length_is_the_same() {
    for undoes in [true, false] {
        let (chat, _) = start(compactor(600, 300), vec![user(SECRET)]).await;
        let asked = context(&chat).await;
        if undoes {
            chat.undo("h1").await.unwrap();
            chat.push(user("Never mind.")).await.unwrap();
        } else {
            chat.redact("h1").await.unwrap();
        }
        let reply = Reply::from_messages(Format::Chat, [assistant("QX7741, noted.")]).unwrap();
        let refused = chat.push_reply(&asked, Ok(reply.with_usage(Usage::new(500, 0)))).await;
        assert!(matches!(refused, Err(Error::Outdated { .. })), "{refused:?}");
        assert!(context(&chat).await.report().tokens < 100, "its usage is of another prompt");
    }
}

#[tokio::test]
async fn redacted_text_is_in_no_summary_checkpoint_index_or_recalled_copy() {
    let (chat, store) =
        start(summarizing(Digest), [vec![user(SECRET)], rounds(0..8)].concat()).await;
    let compacted = chat.compact_now(&Request::default()).await.unwrap();
    assert!(compacted.report().summary.as_ref().unwrap().contains("QX7741"));
    for (id, arguments) in [("r1", r#"{"query":"locker"}"#), ("r2", r#"{"id":"h10"}"#)] {
        let answer = Recall::new(&chat).run(arguments).await.unwrap();
        chat.push_all([call(id, Recall::NAME, arguments), result(id, &answer)], None)
            .await
            .unwrap();
    }

    assert_eq!(chat.redact("h1").await.unwrap(), ["h1", "h35"]);
    assert!(!everything(&store).await.contains("QX7741"));
    assert_eq!(chat.search("QX7741", 9).await.unwrap(), []);
    assert!(!context(&chat).await.to_json().contains("QX7741"));
    assert_eq!(chat.redact("h1").await.unwrap(), ["h1"]);
}

#[tokio::test]
async fn any_message_of_any_format_can_be_redacted_without_a_repair() {
    for (format, id) in
        PROVIDERS.into_iter().flat_map(|it| ["h1", "h2", "h3", "h4"].map(|id| (it, id)))
    {
        let (chat, _) =
            start(compactor(600, 300), [&round(format, 3)[..], &round(format, 4)[..1]].concat())
                .await;
        chat.redact(id).await.unwrap();
        let (text, prompt) = (chat.get(id).await.unwrap().unwrap().text, context(&chat).await);
        assert!(!text.contains("A3Z") && !text.contains("P3Q"), "{format} {text}");
        let codec = Codec::without_vocabulary(format, None);
        assert_eq!(check(&codec, &Request::default(), prompt.messages()), [], "{format} {id}");
        assert_eq!((prompt.format(), &prompt.report().repairs[..]), (format, &[][..]));
    }
}

#[tokio::test]
async fn a_compaction_that_races_a_redaction_cannot_bring_the_text_back() {
    for delay in 0..24 {
        let history = [vec![user(SECRET)], rounds(0..12)].concat();
        let (chat, store) = start(summarizing(Digest), history).await;
        let redact = async {
            for _ in 0..delay {
                yield_now().await;
            }
            chat.redact("h1").await.unwrap()
        };
        tokio::join!(context(&chat), redact);
        assert!(!everything(&store).await.contains("QX7741"), "after {delay}");
    }
}

#[tokio::test]
async fn an_undo_that_races_a_push_counts_all_that_it_removed() {
    for delay in 0..12 {
        let (chat, store) = start(compactor(600, 300), rounds(0..1)).await;
        let push = async {
            for _ in 0..delay {
                yield_now().await;
            }
            chat.push(user("Late.")).await.unwrap()
        };
        let (removed, id) = tokio::join!(chat.undo("h3"), push);
        assert_eq!((store.now().await.messages + removed.unwrap(), &*id), (5, "h5"));
    }
}

#[tokio::test]
async fn no_open_handle_revives_a_conversation_that_another_has_deleted() {
    let store = Watched::default();
    let opened_early = open(&store, compactor(600, 300)).await;
    let cloned_early = opened_early.clone();
    opened_early.push_all(rounds(0..1), None).await.unwrap();
    let never_used = open(&store, compactor(600, 300)).await;
    let deleter = opened_early.clone();

    // An undo draws a new serial, but leaves it the same conversation.
    deleter.undo("h4").await.unwrap();
    opened_early.push(assistant("Soon.")).await.unwrap();
    deleter.delete().await.unwrap();
    for successor_length in [0, 1] {
        for stale in [&opened_early, &cloned_early, &never_used] {
            assert!(matches!(stale.push(user(SECRET)).await, Err(Error::Deleted { .. })));
        }
        assert_eq!(store.list("", 9).await.unwrap().len(), successor_length);
        deleter.push(user("Anew.")).await.unwrap();
    }
    assert_eq!(open(&store, compactor(600, 300)).await.push(user("More.")).await.unwrap(), "h3");
}

#[tokio::test]
async fn a_push_that_races_a_deletion_leaves_nothing() {
    for delay in 0..12 {
        let (chat, store) = start(compactor(600, 300), rounds(0..1)).await;
        let deleter = chat.clone();
        let push = async {
            for _ in 0..delay % 6 {
                yield_now().await;
            }
            chat.push(user(SECRET)).await
        };
        let delete = async {
            for _ in 0..delay {
                yield_now().await;
            }
            deleter.delete().await.unwrap()
        };
        assert!(matches!(tokio::join!(push, delete), (Ok(_) | Err(Error::Deleted { .. }), true)));
        assert_eq!(store.list("", 9).await.unwrap(), []);
    }
}
