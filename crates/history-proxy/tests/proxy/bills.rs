//! The estimated saving, against the bills of a scripted Anthropic for the same run with the proxy
//! and without it. The provider shares no code with the estimate, and counts in its own way.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use axum::response::IntoResponse;
use history_proxy::{Proxy, agent::Compactor};
use serde_json::{Value, json};

use crate::common::*;

/// One run of an agent. The models are invented, so that their limits and tiers can be small.
#[derive(Clone, Copy, Debug)]
struct Run {
    turns: usize,
    /// The provider's input limit. The agent compacts by itself when its usage nears that.
    limit: u64,
    /// A longer prompt costs five times as much.
    tier: u64,
    /// The `ttl` of the agent's breakpoints, or `None` if it sets none.
    ttl: Option<&'static str>,
    marks_system: bool,
    /// The provider's cache is empty at each multiple of this many requests.
    lapses_every: usize,
    /// Whether the usage tells written tokens from other uncached ones.
    reports_writes: bool,
}

const USUAL: Run = Run {
    turns: 60,
    limit: 200_000,
    tier: 200_000,
    ttl: Some("5m"),
    marks_system: true,
    lapses_every: usize::MAX,
    reports_writes: true,
};

/// The provider's cache and its bill, in uncached tokens.
#[derive(Default)]
struct Account {
    prefixes: HashSet<String>,
    requests: usize,
    bill: f64,
}

impl Account {
    /// Writes happen only at a breakpoint, and a read looks back 20 blocks from each breakpoint.
    fn charge(&mut self, run: Run, body: &Value) -> Value {
        self.requests += 1;
        if self.requests.is_multiple_of(run.lapses_every) {
            self.prefixes.clear();
        }
        let messages = body["messages"].as_array().unwrap().iter();
        let contents = [&body["system"]].into_iter().chain(messages.map(|it| &it["content"]));
        let blocks = contents.flat_map(|content| match content {
            Value::Array(blocks) => blocks.clone(),
            text => vec![json!({"text": text})],
        });
        let (mut prefixes, mut marked) = (Vec::<String>::new(), Vec::new());
        for (at, block) in blocks.enumerate() {
            let before = prefixes.last().map_or("", String::as_str);
            prefixes.push(format!("{before}[{}]", block["text"].as_str().unwrap()));
            marked.extend(block.get("cache_control").map(|_| at));
        }
        let tokens = |at: usize| prefixes[at].len() as u64 * 2 / 5;
        marked.retain(|at| tokens(*at) >= 512);
        let near = marked.iter().flat_map(|at| at.saturating_sub(20)..=*at);
        let read = near.filter(|at| self.prefixes.contains(&prefixes[*at])).max().map_or(0, tokens);
        let written = marked.last().map_or(0, |at| tokens(*at) - read);
        self.prefixes.extend(marked.iter().map(|at| prefixes[*at].clone()));

        let total = tokens(prefixes.len() - 1);
        assert!(total <= run.limit, "a prompt of {total} tokens");
        let plain = total - read - written;
        let write_price = if run.ttl == Some("1h") { 2.0 } else { 1.25 };
        let cost = plain as f64 + 0.1 * read as f64 + write_price * written as f64;
        self.bill += cost * if total > run.tier { 5.0 } else { 1.0 };
        let (plain, written) =
            if run.reports_writes { (plain, written) } else { (total - read, 0) };
        json!({
            "input_tokens": plain, "output_tokens": 2,
            "cache_read_input_tokens": read, "cache_creation_input_tokens": written,
        })
    }
}

fn body(run: Run, texts: &[String]) -> String {
    let block = |text: &str, is_marked: bool| match run.ttl.filter(|_| is_marked) {
        Some(ttl) => {
            json!([{"type": "text", "text": text, "cache_control": {"type": "ephemeral", "ttl": ttl}}])
        }
        None => json!(text),
    };
    let message = |(at, text): (usize, &String)| {
        let role = ["user", "assistant"][at % 2];
        json!({"role": role, "content": block(text, at + 1 == texts.len())})
    };
    let system = block(&"Answer briefly, and cite the tide table. ".repeat(100), run.marks_system);
    let messages = Vec::from_iter(texts.iter().enumerate().map(message));
    json!({"model": "claude-house", "system": system, "messages": messages}).to_string()
}

/// What the provider bills for `run`, and the share that `proxy` says it saved.
async fn bill(run: Run, proxy: Option<Proxy>) -> (f64, f64) {
    let account = Arc::<Mutex<Account>>::default();
    let charged = Arc::clone(&account);
    let provider = Provider::new(move |seen| {
        let usage =
            charged.lock().unwrap().charge(run, &serde_json::from_str(seen.text()).unwrap());
        let content = [json!({"type": "text", "text": "Noted."})];
        let reply = json!({
            "type": "message", "role": "assistant", "content": content,
            "stop_reason": "end_turn", "usage": usage,
        });
        axum::Json(reply).into_response()
    });
    let mut url = provider.await.url;
    if let Some(proxy) = &proxy {
        url = Running::new(proxy.clone(), &url).await.url;
    }
    let (client, mut texts) = (client(), Vec::new());
    for turn in 0..run.turns {
        texts
            .push(format!("Question {turn}. {}", "Tell me more of the tides, please. ".repeat(30)));
        let request = client.post(format!("{url}/v1/messages")).body(body(run, &texts));
        let reply = request.send().await.unwrap().text().await.unwrap();
        let usage = history_proxy::agent::format::Usage::parse(&reply).unwrap();
        texts.push("Noted.".into());
        if usage.prompt_tokens > run.limit / 100 * 88 {
            texts = vec![format!("So far: {}", "we spoke of tides. ".repeat(20)), "Noted.".into()];
        }
    }
    (account.lock().unwrap().bill, proxy.map_or(0.0, |it| it.totals().share_saved()))
}

fn compactor(run: Run) -> Compactor {
    let tier = json!({"above": run.tier, "factor": 5});
    let models = json!({"claude-house": {"input_limit": run.limit, "long_prompt": tier}});
    auto(8000).with_models(models.to_string().parse().unwrap())
}

/// Returns the share that the proxy really saved.
async fn check(run: Run, compactor: Compactor) -> f64 {
    let (alone, _) = bill(run, None).await;
    let (behind, estimate) = bill(run, Some(Proxy::new(compactor))).await;
    let truth = 1.0 - behind / alone;
    assert!((estimate - truth).abs() < 0.05, "{estimate:.3} for {truth:.3} in {run:?}");
    truth
}

#[tokio::test]
async fn the_estimate_follows_breakpoints_and_lifetimes() {
    for run in [
        USUAL,
        Run { ttl: Some("1h"), ..USUAL },
        Run { ttl: Some("1h"), reports_writes: false, ..USUAL },
        Run { ttl: None, ..USUAL },
        Run { marks_system: false, ..USUAL },
    ] {
        let truth = check(run, compactor(run)).await;
        let (_, observed) = bill(run, Some(Proxy::new(compactor(run)).observe_only())).await;
        assert!(
            (observed - truth).abs() < 0.05,
            "observed {observed:.3} for {truth:.3} in {run:?}"
        );
    }
}

#[tokio::test]
async fn the_estimate_follows_a_cache_that_lapses() {
    let run = Run { lapses_every: 25, ..USUAL };
    check(run, compactor(run)).await;
}

#[tokio::test]
async fn the_estimate_has_the_higher_price_of_long_prompts() {
    let run = Run { tier: 15_000, ..USUAL };
    assert!(check(run, compactor(run)).await > 0.3);
}

#[tokio::test]
async fn the_breakpoints_that_the_proxy_adds_count_as_its_saving() {
    let run = Run { ttl: None, ..USUAL };
    assert!(check(run, compactor(run).with_cache_markers()).await > 0.7);
}

#[tokio::test]
async fn there_is_no_credit_for_a_prompt_that_the_model_could_not_take() {
    let run = Run { turns: 120, limit: 20_000, ..USUAL };
    let unlimited = Run { limit: USUAL.limit, ..run };
    let (saved, against_whole) =
        (check(run, compactor(run)).await, check(unlimited, compactor(unlimited)).await);
    assert!(saved < against_whole - 0.2, "{saved} and {against_whole}");
}
