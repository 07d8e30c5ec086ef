//! The estimated saving, against the bills of a provider with a real prefix cache.

use std::sync::{Arc, Mutex};

use history_proxy::{Proxy, Totals};
use serde_json::json;

use crate::common::*;

/// The proxy's totals after a talk, and what the provider billed for it in uncached tokens.
async fn bill(proxy: Proxy, turns: usize, caches: bool) -> (Totals, f64) {
    let account = Arc::new(Mutex::new((bytes::Bytes::new(), 0.0)));
    let billed = Arc::clone(&account);
    let provider = Provider::new(move |seen| {
        let (last, bill) = &mut *billed.lock().unwrap();
        let shared = last.iter().zip(&seen.body).take_while(|(a, b)| a == b).count() as u64 / 4;
        let cached = if caches && shared >= 1024 { shared } else { 0 };
        (*last, *bill) = (seen.body.clone(), *bill + seen.tokens() as f64 - 0.9 * cached as f64);
        let details = json!({"cached_tokens": cached});
        reply("Noted.", json!({"prompt_tokens": seen.tokens(), "prompt_tokens_details": details}))
    });
    let proxy = Running::new(proxy, &provider.await.url).await;
    for turns in 1..=turns {
        proxy.ask(&talk("tides", turns).replace("house-model", "gpt-5")).await;
    }
    (proxy.proxy.totals(), account.lock().unwrap().1)
}

#[tokio::test]
async fn the_estimate_is_net_of_our_cache_misses() {
    for (turns, caches) in [(30, true), (100, true), (100, false)] {
        let (unchanged, whole) = bill(Proxy::new(auto(100_000)), turns, caches).await;
        assert_eq!((unchanged.share_saved(), unchanged.dollars_saved), (0.0, Some(0.0)));

        let (totals, ours) = bill(Proxy::new(auto(4000)), turns, caches).await;
        let (observed, _) = bill(Proxy::new(auto(4000)).observe_only(), turns, caches).await;
        let truth = 1.0 - ours / whole;
        for estimate in [totals.share_saved(), observed.share_saved()] {
            assert!((estimate - truth).abs() < 0.05, "{estimate} for {truth}, {turns} {caches}");
        }
        // Just after the first compaction it has cost more than it has saved.
        assert_eq!(totals.dollars_saved.unwrap() < 0.0, turns == 30, "{totals}");
    }
}

#[tokio::test]
async fn a_conversation_that_only_the_provider_remembers_is_no_miss() {
    let provider = Provider::new(|seen| {
        let details = json!({"cached_tokens": seen.tokens() - 200});
        reply("Noted.", json!({"prompt_tokens": seen.tokens(), "prompt_tokens_details": details}))
    });
    let restarted = Running::at(4000, &provider.await).await;
    restarted.ask(&talk("tides", 100).replace("house-model", "gpt-5")).await;
    let totals = restarted.proxy.totals();
    assert!(totals.compactions == 0 && totals.share_saved() > 0.5, "{totals}");
}
