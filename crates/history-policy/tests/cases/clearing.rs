//! Tool results that become stubs, and thinking that is removed.

use history_core::{Fate, Message, Part, Role};
use history_policy::*;

use crate::common::{counted, say, step};
use crate::{budget, compact, digest, filler, results};

#[test]
fn clearing_goes_oldest_first_and_spares_what_it_is_told_to() {
    let long = "x".repeat(400);
    let steps =
        ["plan", "read", "read", "read", "read"].map(|tool| step(tool, r#"{"n": 1}"#, &long));
    let whole: View<_> =
        [say(Role::User, "Go.")].into_iter().chain(steps.into_iter().flatten()).collect();
    let policy =
        Policy::standard().with_reducer(ClearToolResults::new().keep_newest(2).except("plan"));
    let [h5, h7] = [5, 7].map(|n| format!(r#"[cleared: h{n}, the result of read({{"n": 1}})]"#));

    let mut view = whole.clone();
    assert_eq!(compact(&policy, &mut view, budget(500, 480)).gone, []);
    assert_eq!(results(&view), [&long, &h5, &long, &long, &long]);

    let mut view = whole;
    assert_eq!(compact(&policy, &mut view, budget(500, 300)).gone.len(), 2);
    assert_eq!(results(&view), [&h5, &h7, &long, &long]);
}

#[test]
fn a_summary_is_made_from_the_result_and_not_from_its_stub() {
    let policy = digest().with_reducer(ClearToolResults::new().keep_newest(0));
    let [call, found] =
        step("find", "{}", &format!("Ticket TK-99120 is open.\n{}", "etc ".repeat(400)));
    let mut view: View<_> = [say(Role::User, "Go."), call, found, filler(5)].into_iter().collect();
    compact(&policy, &mut view, budget(300, 150));
    assert_eq!(results(&view), ["[cleared: h3, the result of find({})]"]);
    view.extend([Message::new(Role::Other, 300), filler(5)]);
    compact(&policy, &mut view, budget(300, 150));
    assert!(view.summary().unwrap().contains("find() [h2] → Ticket TK-99120 is open."));
}

#[test]
fn a_result_that_the_model_has_not_seen_is_not_cleared() {
    let long = "x".repeat(400);
    let steps = ["a", "b", "c"].map(|tool| step(tool, "{}", &long));
    let mut view = View::from_iter(steps.into_iter().flatten());
    let policy = Policy::standard().with_reducer(ClearToolResults::new().keep_newest(0));
    compact(&policy, &mut view, budget(300, 125));
    assert_eq!(results(&view), ["[cleared: h4, the result of b({})]", &long]);
}

#[test]
fn stripping_removes_all_thinking_and_a_message_with_nothing_else() {
    let thinks = |parts| counted(Role::Assistant, parts);
    let answer = Part::Text("No.".into());
    let mut view = View::from_iter([
        filler(400),
        thinks(vec![Part::Reasoning]),
        thinks(vec![Part::Reasoning, answer.clone()]),
        say(Role::User, "Why?"),
    ]);
    let policy = Policy::standard().with_first_reducer(StripThinking);
    let left = compact(&policy, &mut view, budget(300, 150)).gone;
    assert!(
        left.iter().map(|it| (it.position, it.fate)).eq([(0, Fate::Dropped), (1, Fate::Dropped)])
    );
    assert_eq!(view.messages().next(), Some(&thinks(vec![answer])));
}

#[test]
fn the_newest_message_stays_even_if_it_is_all_thinking() {
    let thinking = counted(Role::Assistant, vec![Part::Reasoning]);
    let mut view = View::from_iter([filler(400), thinking.clone()]);
    let done = compact(&Policy::new().with_reducer(StripThinking), &mut view, budget(300, 150));
    assert!(view.messages().eq([&thinking]) && done.warnings.is_empty());
}
