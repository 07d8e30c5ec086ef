//! A budget that cannot be met does not blind the agent.

use history_agent::format::Overflow;

use super::claude::{auto, reads, request, source, strings, user};
use super::runs::assert_has;
use super::*;

/// A request of about 20,000 tokens, and then `steps` reads.
fn after_paste(steps: usize) -> Value {
    request("claude-opus-4-8", &[vec![user(&[&source(999, 2_400)])], reads(0..steps)].concat())
}

#[tokio::test]
async fn after_a_large_paste_the_prompt_goes_over_with_whole_results_and_says_so() {
    let prompt = compact(auto(16_000).stable(), &after_paste(3)).await;
    assert!(prompt.is_unchanged() && prompt.report().over_by > 0);
    assert_has(&prompt.report().warnings.concat(), &["no room to work within a max of 16000"]);

    let plain = compact(limit(16_000), &after_paste(3)).await;
    assert_has(&strings(&sent(&plain)), &[&source(2, 50)]);
    assert_eq!(plain.messages().len(), 3);
}

#[tokio::test]
async fn a_prompt_that_is_over_is_still_bounded_and_compacted_seldom() {
    let prompt = compact(auto(16_000).stable(), &after_paste(100)).await;
    let report = prompt.report();
    assert!(
        report.tokens < 30_000 && (1..25).contains(&report.compactions),
        "{} {}",
        report.tokens,
        report.compactions
    );
    assert!(report.summary.is_some());
    assert_has(&strings(&sent(&prompt)), &[&source(99, 50)]);
}

#[tokio::test]
async fn a_budget_that_is_nearly_full_is_passed_only_if_the_models_limit_is_known() {
    for (model, outcome) in
        [("claude-opus-4-8", "the prompt goes over"), ("local", "results are cut short")]
    {
        let mut request = after_paste(12);
        request["model"] = model.into();
        let prompt = compact(auto(22_000).stable(), &request).await;
        assert_eq!(prompt.report().fits(), model == "local");
        assert_has(&prompt.report().warnings.concat(), &[outcome]);
    }
}

#[tokio::test]
async fn it_goes_no_further_over_than_the_model_takes() {
    let (mut session, request) = (auto(16_000).session(), after_paste(16).to_string());
    let refused = session.advance(&*request).await.unwrap();
    let limit = refused.report().tokens - 1_000;
    session.record_overflow(&refused, Overflow::new(None, Some(limit))).unwrap();
    assert!(session.advance(&*request).await.unwrap().report().tokens < limit);
}
