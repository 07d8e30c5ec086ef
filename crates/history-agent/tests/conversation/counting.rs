//! What counts against the budget, and what the provider says of it.

use history_agent::format::{Overflow, Usage};
use history_agent::{Budget, Compactor, Context, Conversation, Error, Request};
use serde_json::json;

use crate::common::*;

async fn report_usage(chat: &Conversation, context: &Context, tokens: u64) {
    let usage = Usage::parse(&json!({"prompt_tokens": tokens}).to_string()).unwrap();
    chat.record_usage(context, usage).await.unwrap();
}

#[tokio::test]
async fn arguments_count() {
    let history = vec![user("Go."), call("a", "write", &"x".repeat(4_000)), result("a", "Done.")];
    let (chat, _) = start(compactor(2_000, 1_000), history).await;
    assert!(context(&chat).await.report().tokens > 1_000);
}

#[tokio::test]
async fn this_calls_tools_and_system_prompt_come_off_the_budget() {
    let (chat, _) = start(compactor(2_000, 1_900), rounds(0..15)).await;
    assert_eq!(context(&chat).await.report().compactions, 0);
    let tool = |n| json!({"type": "function", "function": {"name": format!("tool{n}"), "description": "Does a thing. ".repeat(8)}});
    let request = json!({"model": "gpt-5", "tools": Vec::from_iter((0..30).map(tool))});
    let context = chat.context(&Request::parse(request.to_string()).unwrap()).await.unwrap();
    let report = context.report();
    assert!(report.compactions == 1 && report.reserved > 900 && report.tokens <= 1_900);

    let (chat, _) =
        start(compactor(100, 90), vec![user("One."), assistant("Two."), user("Three.")]).await;
    let request = json!({"system": "Be brief. ".repeat(34)});
    let context = chat.context(&Request::parse(request.to_string()).unwrap()).await.unwrap();
    assert_eq!(sent(&context), [user("Three.")]);
}

#[tokio::test]
async fn usage_corrects_the_prompts_that_extend_the_one_it_measured() {
    let (chat, store) = start(compactor(1_000, 500), rounds(0..5)).await;
    let first = context(&chat).await;
    report_usage(&chat, &first, 900).await;
    chat.push(user("More?")).await.unwrap();

    // It is stored, so it outlasts a restart.
    let second = context(&open(&store, compactor(1_000, 500)).await).await;
    assert_eq!(second.report().tokens, 900 + second.messages().last().unwrap().tokens);
    assert_eq!(second.report().compactions, 0);
    let other = context(&open(&store, compactor(1_000, 500).with_model("other")).await).await;
    assert!(other.report().tokens < 600);

    // By our count this is far from `max`. The cut aims at the target as the provider counts.
    chat.push_all(rounds([5, 6]), None).await.unwrap();
    let third = context(&chat).await;
    assert_eq!(third.report().compactions, 1);
    let as_provider = third.report().tokens * 900 / first.report().tokens;
    assert!((250..=500).contains(&as_provider), "{as_provider}");
}

#[tokio::test]
async fn usage_from_before_a_compaction_does_not_trigger_another() {
    let (chat, _) = start(compactor(600, 300), rounds(0..5)).await;
    let early = context(&chat).await;
    report_usage(&chat, &early, 5_000).await;
    let compacted = context(&chat).await;
    assert_eq!(compacted.report().compactions, 1);

    // Neither the figure that was stored, nor the same figure arriving late.
    report_usage(&chat, &early, 5_000).await;
    chat.push(user("More?")).await.unwrap();
    let next = context(&chat).await;
    assert!(next.report().compactions == 0 && next.report().tokens < 300);
    assert!(sent(&next).starts_with(&sent(&compacted)));
}

#[tokio::test]
async fn one_counter_triggers_and_cuts_whichever_way_the_provider_differs() {
    for percent in [60, 100, 140, 200] {
        let (chat, _) = start(compactor(1_500, 600), Vec::new()).await;
        let (mut compactions, mut largest) = (0, 0);
        for n in 0..50 {
            chat.push_all(round(history_agent::Format::Chat, n), None).await.unwrap();
            let context = context(&chat).await;
            let counted = context.messages().iter().map(|it| it.tokens).sum::<u64>();
            let real = (counted + context.report().reserved) * percent / 100;
            report_usage(&chat, &context, real).await;
            assert!(context.report().compactions == 0 || real <= 650, "{percent}: {real}");
            (compactions, largest) =
                (compactions + context.report().compactions, largest.max(real));
        }
        // Only the newest round, of up to 120 tokens, is unmeasured.
        assert!((1_300..=1_620).contains(&largest), "{percent}: {largest}");
        assert!((1..=10).contains(&compactions), "{percent}: {compactions}");
    }
}

#[tokio::test]
async fn usage_from_a_server_that_truncates_is_ignored() {
    let (chat, _) = start(compactor(1_000, 500), rounds(0..8)).await;
    let first = context(&chat).await;
    report_usage(&chat, &first, 100).await;
    assert_eq!(context(&chat).await.report().tokens, first.report().tokens);
}

#[tokio::test]
async fn an_overflow_with_figures_is_answered_at_once_and_for_good() {
    let budget = Budget::new(20_000, 10_000).unwrap().reserve(50);
    let (chat, store) = start(Compactor::new(budget).with_counter(quarter), rounds(0..40)).await;
    let first = context(&chat).await;
    let error = json!({"error": {"type": "exceed_context_size_error", "n_ctx": 1_000,
        "n_prompt_tokens": first.report().tokens * 2}});
    let error = chat.push_response(&first, &error.to_string()).await.unwrap_err();
    assert!(
        matches!(error, Error::Overflow { tokens, limit: Some(1_000), .. } if tokens == first.report().tokens * 2)
    );
    let second = context(&chat).await;
    assert!((100..=500).contains(&second.report().tokens), "{}", second.report().tokens);
    assert!(second.report().warnings[0].contains("taken as 900"));

    chat.push_all(rounds(40..60), None).await.unwrap();
    assert!(context(&chat).await.report().tokens <= 900);
    // A new budget is taken at its word.
    chat.push_all(rounds(60..80), None).await.unwrap();
    assert!(context(&open(&store, compactor(30_000, 10_000)).await).await.report().tokens > 1_000);
}

#[tokio::test]
async fn overflows_without_figures_shrink_the_prompt_until_nothing_can_leave() {
    let (chat, _) = start(compactor(9_000, 9_000).with_policy(reducing()), rounds(0..40)).await;
    let (overflow, mut sizes) = (Overflow::parse("context_length_exceeded").unwrap(), Vec::new());
    let error = loop {
        match chat.context(&Request::default()).await {
            Ok(context) => {
                sizes.push(context.report().tokens);
                chat.record_overflow(&context, overflow).await.unwrap();
            }
            Err(error) => break error,
        }
        assert!(sizes.is_sorted_by(|before, after| before > after), "{sizes:?}");
    };
    assert!(matches!(error, Error::Irreducible { .. }) && sizes.len() > 5, "{error}: {sizes:?}");
    chat.context(&Request::parse(r#"{"max_tokens":100}"#).unwrap()).await.unwrap();
    chat.push(user("Start over.")).await.unwrap();
    assert_eq!(sent(&context(&chat).await).last(), Some(&user("Start over.")));
}

#[tokio::test]
async fn a_prompt_far_under_the_limit_is_not_cut_for_a_reply_that_is_too_long() {
    let (chat, store) = start(compactor(2_000, 1_000), rounds(0..8)).await;
    let (first, before) = (context(&chat).await, store.now().await);
    let said = "This model's maximum context length is 4096 tokens. However, you requested 9000 \
                tokens (1000 in the messages, 8000 in the completion).";
    let error = chat.push_response(&first, &json!({"error": {"message": said}}).to_string()).await;
    assert!(matches!(error, Err(Error::Irreducible { tokens: 1_000, limit: Some(4_096), .. })));
    assert_eq!((sent(&context(&chat).await), store.now().await), (rounds(0..8), before));
}
