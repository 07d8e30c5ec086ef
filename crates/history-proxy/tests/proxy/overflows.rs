//! A refused prompt is made shorter and sent again, as often as that can help.

use axum::response::IntoResponse;
use history_proxy::{Proxy, agent::Compactor};
use serde_json::{Value, json};

use crate::common::*;

const NO_FIGURES: &str = "Your input exceeds the context window of this model.";

fn too_long(seen: &Seen, limit: u64) -> String {
    let tokens = seen.tokens();
    format!(
        "maximum context length is {limit} tokens. However, your messages resulted in {tokens} tokens"
    )
}

async fn with_context(limit: u64, status: u16, says: fn(&Seen, u64) -> String) -> Provider {
    Provider::new(move |seen| match seen.tokens() > limit {
        true => error(status, &says(seen, limit)),
        false => reply("Noted.", Value::Null),
    })
    .await
}

async fn told_nothing(provider: &Provider) -> Running {
    Running::new(Proxy::new(Compactor::auto()), &provider.url).await
}

#[tokio::test]
async fn an_unknown_model_is_not_cut_until_it_overflows_and_then_only_once() {
    let provider = with_context(30_000, 400, too_long).await;
    let proxy = told_nothing(&provider).await;
    assert!(proxy.ask(&talk("tides", 170)).await.starts_with("unchanged"));
    assert!(proxy.ask(&talk("tides", 220)).await.ends_with("retries=1"));
    let learned_late = provider.last().body;

    // Other conversations profit, and come to the prompt that a new proxy would.
    assert!(!proxy.ask(&talk("reefs", 220)).await.contains("retries"));
    told_nothing(&provider).await.ask(&talk("tides", 220)).await;
    assert_eq!(provider.last().body, learned_late);
    assert_eq!((proxy.proxy.totals().retries, proxy.warnings()), (1, vec![]));

    // Another key learns for itself.
    assert!(proxy.ask_as("other", &talk("tides", 220)).await.ends_with("retries=1"));
}

#[tokio::test]
async fn a_max_above_the_real_context_gives_way() {
    let provider = with_context(3000, 400, too_long).await;
    let proxy = Running::at(50_000, &provider).await;
    for turns in 1..60 {
        proxy.ask(&talk("tides", turns)).await;
    }
    assert_eq!(proxy.proxy.totals().retries, 1);
}

#[tokio::test]
async fn with_no_figures_it_cuts_ever_harder() {
    for (status, says) in [(400, NO_FIGURES), (500, NO_FIGURES), (413, "<html>")] {
        let provider = Provider::new(move |seen| match seen.tokens() > 3000 {
            true => error(status, says),
            false => reply("Noted.", Value::Null),
        });
        let provider = provider.await;
        assert!(
            told_nothing(&provider).await.ask(&talk("tides", 150)).await.starts_with("compacted")
        );
        assert!(provider.last().text().contains("Question 150 on"));
    }
}

#[tokio::test]
async fn an_overflow_with_the_status_200_is_retried_too() {
    let provider = with_context(3000, 200, too_long).await;
    assert!(told_nothing(&provider).await.ask(&talk("tides", 40)).await.ends_with("retries=1"));

    let talks_of_it = Provider::new(|seen| reply(&too_long(seen, 3000), Value::Null)).await;
    assert!(
        told_nothing(&talks_of_it).await.ask(&talk("tides", 40)).await.starts_with("unchanged")
    );
}

#[tokio::test]
async fn an_overflow_late_in_a_stream_shortens_the_clients_next_try() {
    let provider = Provider::new(|seen| {
        let failure = json!({"error": {"message": too_long(seen, 3000)}});
        let events = [": working\n\n".into(), format!("data: {failure}\n\n")];
        let events =
            futures_util::StreamExt::then(futures_util::stream::iter(events), async |event| {
                tokio::time::sleep(std::time::Duration::from_millis(300)).await;
                Ok::<String, std::io::Error>(event)
            });
        axum::body::Body::from_stream(events).into_response()
    });
    let provider = provider.await;
    let proxy = told_nothing(&provider).await;
    assert!(proxy.ask(&talk("tides", 40)).await.starts_with("unchanged"));
    proxy.ask(&talk("tides", 40)).await;
    assert!(provider.seen()[1].tokens() < 3000);
}

#[tokio::test]
async fn retries_end_and_the_client_gets_the_providers_error() {
    let provider = Provider::new(|_| error(400, NO_FIGURES)).await;
    let proxy = told_nothing(&provider).await;
    for (turns, most) in [(1, 2), (300, 5)] {
        let before = provider.seen().len();
        let response = proxy.post(CHAT, talk("tides", turns)).send().await.unwrap();
        assert_eq!(response.status(), 400);
        assert!(response.text().await.unwrap().contains(NO_FIGURES));
        assert!(provider.seen().len() - before <= most);
    }
}

#[tokio::test]
async fn a_changed_request_that_is_refused_goes_once_more_as_it_came() {
    let body = talk("tides", 30);
    let picky = Provider::new(|seen| match seen.text().contains("<earlier_messages>") {
        true => error(400, "no tags"),
        false => reply("Noted.", Value::Null),
    });
    let picky = picky.await;
    let proxy = Running::at(2000, &picky).await;
    assert_eq!(proxy.ask(&body).await, "passed; reason=refused");
    assert_eq!((picky.last().text(), proxy.warnings().len()), (&*body, 1));

    // If the whole history is too long, the first error is the one that helps.
    let strict = Provider::new(|seen| {
        error(400, if seen.tokens() > 3000 { NO_FIGURES } else { "bad top_p" })
    });
    let strict = strict.await;
    let proxy = Running::at(2000, &strict).await;
    let response = proxy.post(CHAT, body).send().await.unwrap();
    assert_eq!(proxy.warnings(), [""; 0]);
    assert!(response.text().await.unwrap().contains("bad top_p"));
    assert_eq!(strict.seen().len(), 2);
}

#[tokio::test]
async fn only_observing_changes_and_retries_nothing() {
    let provider = with_context(6000, 400, too_long).await;
    let proxy = Running::new(Proxy::new(auto(2000)).observe_only(), &provider.url).await;
    assert!(proxy.ask(&talk("tides", 30)).await.starts_with("observed"));
    assert_eq!(provider.last().text(), talk("tides", 30));
    let totals = proxy.proxy.totals();
    assert!(totals.tokens_sent <= 2000 && totals.tokens_received > 4000);

    let response = proxy.post(CHAT, talk("tides", 60)).send().await.unwrap();
    assert_eq!((response.status().as_u16(), provider.seen().len()), (400, 2));
}

#[tokio::test]
async fn cuts_that_did_not_help_are_taken_back() {
    let provider = Provider::new(|seen| match seen.text().contains("Question 41 on") {
        true => reply("Noted.", Value::Null),
        false => error(413, "<html>"),
    });
    let provider = provider.await;
    let proxy = told_nothing(&provider).await;
    let refused = proxy.post(CHAT, talk("tides", 40)).bearer_auth("made-up").send().await.unwrap();
    assert_eq!(refused.status(), 413);
    assert!(provider.last().tokens() < 2000);
    assert!(proxy.ask(&talk("tides", 41)).await.starts_with("unchanged"));
}
