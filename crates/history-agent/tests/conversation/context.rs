//! Prompts from turn to turn, and across restarts.

use history_agent::core::Role;
use history_agent::format::{Codec, Flaw, check};
use history_agent::policy::{KeepPairs, Oversize, PinFirstUser};
use history_agent::store::Store;
use history_agent::{Conversation, Document, Error, Format, Policy, Recall, Request, Time};
use serde_json::{Value, json};

use crate::common::*;

fn request(format: Format) -> Request {
    let body = match format {
        Format::Responses => r#"{"model":"gpt-5","instructions":"Be brief."}"#,
        Format::Anthropic => r#"{"model":"claude-sonnet-4-5","system":"Be brief."}"#,
        Format::Gemini => r#"{"systemInstruction":{"parts":[{"text":"Be brief."}]}}"#,
        Format::Converse => r#"{"modelId":"openai.gpt-5"}"#,
        _ => r#"{"model":"gpt-5"}"#,
    };
    Request::parse(body).unwrap()
}

/// What the stateless compactor makes of `history`, given the ids that a store gives.
async fn stateless(
    compactor: history_agent::Compactor,
    format: Format,
    history: &[Value],
) -> Vec<Value> {
    let with_id = |(at, message): (usize, &Value)| {
        let mut message = message.clone();
        message["id"] = format!("h{}", at + 1).into();
        message.to_string()
    };
    let mut document = Document::from_messages(history.iter().enumerate().map(with_id).collect());
    document.set_times([Time::new(0, 0)]);
    document.set_request(request(format));
    let compacted = compactor.compact(document).await.unwrap();
    let without_id = |json: &str| {
        let mut message: Value = serde_json::from_str(json).unwrap();
        message.as_object_mut().unwrap().remove("id");
        message
    };
    compacted.messages().iter().map(|message| without_id(&message.json)).collect()
}

#[tokio::test]
async fn each_turn_gives_the_stable_prompt_and_a_restart_gives_it_again() {
    for format in PROVIDERS {
        let compactor = || compactor(600, 350).with_policy(reducing());
        let (store, request) = (Watched::default(), request(format));
        let (chat, mut before, mut compactions) = (open(&store, compactor()).await, Vec::new(), 0);
        let history = Vec::from_iter((0..24).flat_map(|n| round(format, n)));
        for (at, message) in history.iter().enumerate() {
            if at % 2 == 1 {
                let context = chat.context(&request).await.unwrap();
                let prompt = sent(&context);
                assert_eq!(prompt, stateless(compactor().stable(), format, &history[..at]).await);
                assert!(context.report().compactions > 0 || prompt.starts_with(&before));
                assert!(context.report().tokens <= 600);

                let again = open(&store, compactor()).await.context(&request).await.unwrap();
                assert_eq!((again.to_json(), again.report().compactions), (context.to_json(), 0));
                (before, compactions) = (prompt, compactions + context.report().compactions);
            }
            chat.push_all_with_times([(message, Time::new(0, 0))], None).await.unwrap();
        }
        assert!(compactions >= 3, "{format}");
    }
}

#[tokio::test]
async fn a_backlog_is_compacted_at_once_or_if_stable_turn_by_turn() {
    let reduces = compactor(600, 350).with_policy(reducing());
    let cuts = compactor(600, 350).stable();
    for (compactor, count) in [(reduces.clone(), 30), (reduces.stable(), 30), (cuts, 530)] {
        let (chat, _) = start(compactor.clone(), Vec::new()).await;
        let timed = rounds(0..count).into_iter().map(|message| (message, Time::new(0, 0)));
        chat.push_all_with_times(timed, None).await.unwrap();
        let context = chat.context(&request(Format::Chat)).await.unwrap();
        assert_eq!(sent(&context), stateless(compactor, Format::Chat, &rounds(0..count)).await);
        assert_eq!(context.report().whole, count == 30);
    }
}

#[tokio::test]
async fn a_huge_backlog_is_read_a_piece_at_a_time() {
    // With the system message, a piece would end between a call and its result.
    let system = [json!({"role": "system", "content": "Be brief."}), user("Hello.")];
    let history = [&system[..], &rounds(0..1200)].concat();
    let (chat, store) = start(compactor(600, 300), history.clone()).await;
    let context = chat.context(&request(Format::Chat)).await.unwrap();
    assert_eq!(sent(&context), stateless(compactor(600, 300), Format::Chat, &history).await);
    assert_eq!(context.report().repairs, []);
    assert!(store.reads.lock().unwrap().iter().all(|read| read.clone().count() <= 2048));
}

#[tokio::test]
async fn a_restart_reads_only_the_window_and_asks_for_no_summary() {
    let scribe = Scribe::new(Ok("Orders were tracked."));
    let (chat, store) = start(summarizing(scribe.clone()), rounds(0..100)).await;
    context(&chat).await;
    chat.push(user("And now?")).await.unwrap();
    let (first, revision) = (context(&chat).await, store.now().await.revision);

    store.take_reads();
    let again = context(&open(&store, summarizing(scribe.clone())).await).await;
    assert_eq!(again.to_json(), first.to_json());
    assert_eq!((scribe.calls(), store.now().await.revision), (1, revision));
    let shown = again.messages().len() as u64 - 1;
    assert_eq!(store.take_reads(), Vec::from_iter(402 - shown..=401));
}

#[tokio::test]
async fn a_prompt_that_must_stay_too_large_is_sent_again_as_it_is() {
    let mut history = rounds(0..9);
    history.push(user(&"Read all of this. ".repeat(200)));
    let (chat, store) = start(summarizing(Scribe::new(Ok("Orders."))), history.clone()).await;
    let (first, revision) = (context(&chat).await, store.now().await.revision);
    assert!(first.report().over_by > 0);
    assert_eq!(context(&chat).await.to_json(), first.to_json());
    assert_eq!(store.now().await.revision, revision);

    // A policy that refuses it takes effect, and does not refuse the turns after it.
    let strict = compactor(600, 300).with_policy(Policy::standard().with_oversize(Oversize::Error));
    let refused = open(&store, strict.clone()).await.context(&Request::default()).await;
    assert!(matches!(refused, Err(Error::Oversize(_))));
    history.extend([assistant("No."), user("Never mind.")]);
    let (chat, _) = start(strict.stable(), history).await;
    assert_eq!(sent(&context(&chat).await).last(), Some(&user("Never mind.")));
}

#[tokio::test]
async fn our_own_fields_are_not_sent_and_all_else_is_as_it_came() {
    let (chat, _) = start(compactor(600, 300), Vec::new()).await;
    chat.push(r#"{"id":"q","x":1.50,"role":"user","token_count":77,"content":"Hi"}"#)
        .await
        .unwrap();
    let context = chat.context(&request(Format::Chat)).await.unwrap();
    let body = r#"{"model":"gpt-5","messages":[{"x":1.50,"role":"user","content":"Hi"}]}"#;
    assert_eq!((&*context.to_json(), context.report().tokens), (body, 77));
}

#[tokio::test]
async fn a_call_that_awaits_its_result_is_refused_until_the_conversation_goes_on() {
    let (chat, _) = start(compactor(600, 300), vec![user("Go."), call("a", "track", "{}")]).await;
    let error = chat.context(&Request::default()).await.unwrap_err();
    assert_eq!(error.to_string(), r#"the call "a" awaits its result"#);

    chat.push(user("Hello?")).await.unwrap();
    let mended = context(&chat).await;
    let repairs = Vec::from_iter(mended.report().repairs.iter().map(|it| (it.position, it.kind)));
    assert_eq!(repairs, [(1, Flaw::CallWithoutResult)]);
    assert_eq!(mended.messages()[2].role, Role::Tool);
    assert_eq!(context(&chat).await.to_json(), mended.to_json());

    // A result that comes after all does not change what was sent.
    chat.push_all([assistant("Yes?"), result("a", "Found it.")], None).await.unwrap();
    let later = sent(&context(&chat).await);
    assert!(later.starts_with(&sent(&mended)) && later[5].to_string().contains("Found it."));
}

#[tokio::test]
async fn broken_histories_give_valid_prompts_that_survive_restarts() {
    for (format, lost) in PROVIDERS.into_iter().flat_map(|format| [(format, 3), (format, 5)]) {
        let compactor = || compactor(500, 300).with_policy(reducing()).with_format(format);
        let (store, request, mut before) = (Watched::default(), request(format), Vec::new());
        let (chat, mut repairs) = (open(&store, compactor()).await, 0);
        // Call ids come round again, and every few messages one is lost.
        let history = (0..30).flat_map(|n| round(format, n % 3)).enumerate();
        for (_, message) in history.filter(|(at, _)| at % lost != 1) {
            chat.push(message).await.unwrap();
            let context = match chat.context(&request).await {
                Err(Error::AwaitingResults { .. }) => continue,
                context => context.unwrap(),
            };
            let findings =
                check(&Codec::without_vocabulary(format, None), &request, context.messages());
            assert!(findings.iter().all(|it| !it.kind.is_fault()), "{format}: {findings:?}");
            assert!(context.report().compactions > 0 || sent(&context).starts_with(&before));
            assert_eq!(chat.context(&request).await.unwrap().to_json(), context.to_json());
            (before, repairs) = (sent(&context), repairs + context.report().repairs.len());
        }
        assert!(repairs > 3, "{format}");
    }
}

#[tokio::test]
async fn a_kept_message_is_repaired_when_a_new_one_makes_it_invalid() {
    // Anthropic takes an empty message only at the very end.
    let mut history = Vec::from_iter((0..12).flat_map(|n| round(Format::Anthropic, n)));
    history.extend([user("And?"), assistant("")]);
    let (chat, _) = start(compactor(600, 350).with_policy(reducing()), history).await;
    let mut expected = sent(&context(&chat).await);
    assert_eq!(expected.pop(), Some(assistant("")));
    chat.push(user("Hello?")).await.unwrap();
    expected.push(user("Hello?"));
    assert_eq!(sent(&context(&chat).await), expected);
    assert_eq!(sent(&context(&chat).await), expected);
}

#[tokio::test]
async fn what_a_cut_without_pairs_broke_stays_as_it_was_sent() {
    let history = vec![user("Go."), call("a", "track", &"x".repeat(900)), result("a", "Here.")];
    let bare = compactor(100, 50).with_policy(Policy::new()).without_format_rules();
    let (chat, _) = start(bare, history).await;
    assert_eq!(sent(&context(&chat).await), [result("a", "Here.")]);
    chat.push(user("And?")).await.unwrap();
    assert_eq!(sent(&context(&chat).await), [result("a", "Here."), user("And?")]);
}

#[tokio::test]
async fn changed_settings_take_effect_but_only_a_reset_brings_messages_back() {
    let (chat, store) = start(compactor(900, 600), rounds(0..30)).await;
    let wide = context(&chat).await;
    let narrow = context(&open(&store, compactor(300, 200)).await).await;
    assert!(wide.report().tokens > 300 && narrow.report().tokens <= 200);
    assert_eq!(context(&chat).await.to_json(), narrow.to_json());

    let policy = Policy::standard().with(PinFirstUser).with(KeepPairs::turns());
    let pinning = open(&store, compactor(900, 600).with_policy(policy)).await;
    pinning.reset().await.unwrap();
    let anew = context(&pinning).await;
    assert!(anew.report().tokens > 300 && sent(&anew)[0] == user("Where is order A0Z?"));
    assert!(store.now().await.checkpoint.unwrap().contains("first-user"));

    // Another model has the window counted again.
    let heavy =
        compactor(900, 600).with_counter(|text: &str| text.len() as u64).with_model("other");
    let recounted = context(&open(&store, heavy).await).await;
    assert!(recounted.report().compactions == 1 && recounted.report().tokens <= 600);
}

#[tokio::test]
async fn a_newer_checkpoint_is_refused_and_a_damaged_one_can_be_reset() {
    let (chat, store) = start(compactor(300, 200), rounds(0..30)).await;
    let newer = r#"{"version":4,"window":"of another shape"}"#;
    store.save("c1", &store.now().await, newer).await.unwrap();
    let opened = open(&store, compactor(300, 200)).await;
    assert!(Recall::new(&opened).run(r#"{"query":"P3Q"}"#).await.unwrap().contains("Parcel P3Q"));
    assert!(matches!(
        chat.context(&Request::default()).await,
        Err(Error::NewerCheckpoint { version: 4, .. })
    ));
    assert!(matches!(chat.reset().await, Err(Error::NewerCheckpoint { version: 4, .. })));
    chat.push_all(rounds([30]), None).await.unwrap();
    assert_eq!(store.now().await.checkpoint.as_deref(), Some(newer));

    store.save("c1", &store.now().await, "{").await.unwrap();
    let chat = open(&store, compactor(300, 200)).await;
    let error = chat.context(&Request::default()).await.unwrap_err();
    assert!(
        matches!(error, Error::DamagedCheckpoint { .. }) && error.to_string().contains("reset")
    );
    context(&chat.fork("copy", None).await.unwrap()).await;
    chat.reset().await.unwrap();
    assert!(sent(&context(&chat).await).ends_with(&rounds([30])));
}

#[tokio::test]
async fn a_fork_goes_its_own_way_and_knows_nothing_of_later_messages() {
    let scribe = Scribe::new(Ok("Orders were tracked."));
    let (chat, store) = start(summarizing(scribe.clone()), rounds(0..30)).await;
    let prompt = context(&chat).await.to_json();
    let reply = chat.push(assistant("Anything else?")).await.unwrap();

    let regenerated = chat.fork("again", Some(&reply)).await.unwrap();
    assert_eq!((context(&regenerated).await.to_json(), scribe.calls()), (prompt, 1));
    let edited = chat.fork("edited", Some("h5")).await.unwrap();
    edited.push(user("Cancel it.")).await.unwrap();
    assert_eq!(sent(&context(&edited).await), [&rounds([0])[..], &[user("Cancel it.")]].concat());
    assert!(sent(&context(&chat.fork("empty", Some("h1")).await.unwrap()).await).is_empty());
    assert!(matches!(chat.fork("lost", Some("h999")).await, Err(Error::UnknownMessage { .. })));

    assert!(chat.delete().await.unwrap() && context(&chat).await.messages().is_empty());
    let listed = store.list("", 99).await.unwrap().into_iter().filter(|it| it.messages > 0);
    assert_eq!(Vec::from_iter(listed.map(|it| it.name)), ["again", "edited"]);
}

#[tokio::test]
async fn an_empty_conversation_is_remarked_on_and_an_empty_name_refused() {
    let (chat, store) = start(compactor(600, 300), Vec::new()).await;
    let context = context(&chat).await;
    assert_eq!(context.to_json(), r#"{"messages":[]}"#);
    assert_eq!(context.report().warnings, [r#"the conversation "c1" has no messages"#]);
    let refused = chat.push_response(&context, "context_length_exceeded").await;
    assert!(matches!(refused, Err(Error::Irreducible { .. })));
    assert!(Conversation::open(store, "", compactor(600, 300)).await.is_err());
}
