//! `room` is soft: a compaction waits until it pays for the cache that it breaks.

use history_agent::format::billing::PromptCache;
use history_agent::{Report, Request};
use serde_json::json;

use super::claude::{reads, request, said};
use super::*;

const ROOM: u64 = 4_000;

fn with_room() -> Compactor {
    Compactor::auto().with_room(ROOM).with_counter(|text: &str| text.len().div_ceil(4) as u64)
}

/// For each request of a run, its report and what the run has cost up to there.
async fn run(compactor: Compactor, model: &str, system: usize, steps: usize) -> Vec<(Report, f64)> {
    let history = [vec![said("user", "Audit the code.")], reads(0..steps)].concat();
    let (mut session, mut cache, mut cost) = (compactor.session(), PromptCache::default(), 0.0);
    let mut turns = Vec::new();
    for end in (1..=history.len()).step_by(2) {
        let mut body = request(model, &history[..end]);
        body["system"] = json!("You write code. ".repeat(system / 4));
        let prompt = session.advance(body.to_string()).await.unwrap();
        let codec = compactor.codec(&Document::parse(body.to_string()).unwrap()).unwrap();
        let (prices, messages) = (codec.prices(&Request::default()), prompt.messages());
        let usual = history_agent::format::billing::Breakpoints::usual(&prices, 0, messages.len());
        cost +=
            prices.cost(cache.send(prompt.report().reserved, (0, messages), usual, &prices).usage);
        turns.push((prompt.report().clone(), cost));
    }
    turns
}

#[tokio::test]
async fn a_run_costs_at_most_a_tenth_more_wherever_it_ends_and_a_long_one_much_less() {
    for model in ["claude-sonnet-4-5", "claude-opus-5-5"] {
        for system in [1_200, 20_000] {
            let ours = run(with_room(), model, system, 160).await;
            let whole = run(with_room().with_room(900_000), model, system, 160).await;
            let shares =
                Vec::from_iter(ours.iter().zip(&whole).map(|(ours, whole)| ours.1 / whole.1));
            assert!(shares.iter().all(|share| *share <= 1.1), "{model} {system}: {shares:.2?}");
            assert!(shares[160] < 0.75, "{model} {system}: {shares:.2?}");
        }
    }
}

#[tokio::test]
async fn the_room_is_beside_the_system_prompt() {
    for system in [0, 20_000] {
        let turns = run(with_room(), "claude-sonnet-4-5", system, 60).await;
        let history = |at: usize| turns[at].0.tokens - turns[at].0.reserved;
        let compactions =
            Vec::from_iter((1..turns.len()).filter(|at| turns[*at].0.compactions > 0));
        assert!(compactions.len() >= 2);
        for at in compactions {
            assert!(history(at - 1) > ROOM - 500 && history(at) < ROOM * 2 / 3, "{system} {at}");
        }
    }
}

#[tokio::test]
async fn max_holds_even_where_a_compaction_would_not_pay() {
    let turns =
        run(with_room().with_room(6_000).with_max(28_000), "claude-opus-5-5", 20_000, 40).await;
    assert!(turns.iter().all(|(report, _)| report.tokens <= 28_000 && report.fits()));
    assert!(turns.iter().any(|(report, _)| report.compactions > 0));
}

#[tokio::test]
async fn with_no_cache_to_break_the_room_holds() {
    let turns = run(with_room(), "gpt-5-pro", 1_200, 40).await;
    assert!(turns.iter().all(|(report, _)| report.tokens - report.reserved <= ROOM + 50));
}
