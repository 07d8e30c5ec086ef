//! The rules.

use history_core::{Budget, Message, Opening, Part, Role, Rule, Rules, Tie};
use history_policy::*;

use crate::common::shorthand;

fn pairs() -> Rules<Message> {
    Rules::new().with(PinSystem).with(KeepPairs::tools())
}

fn standard() -> Rules<Message> {
    pairs().with(PinLatestUser)
}

#[track_caller]
fn check(rules: Rules<Message>, history: &str, limit: u64, expected: &str) {
    let history = shorthand(history);
    let plan = rules.plan(&history, Budget::new(limit, limit).unwrap());
    let kept: Vec<_> = plan.apply(&history).map(|message| message.id.clone().unwrap()).collect();
    assert_eq!(kept.join(" "), expected);
}

#[test]
fn a_call_and_its_result_stay_or_leave_together() {
    check(standard(), "S U A(c) T(c) A U2", 4, "S A U2");
    check(standard(), "S U A(c) T(c) A U2", 5, "S A(c) T(c) A U2");
}

#[test]
fn parallel_calls_are_one_unit() {
    check(standard(), "U A(a,b) T(a)=100 T(b) A U2", 50, "A U2");
}

#[test]
fn a_reused_id_makes_two_units() {
    check(pairs(), "A(c) T(c) A(c) T(c)", 4, "A(c) T(c) A(c) T(c)");
    check(pairs(), "A(c) T(c) A(c) T(c)", 3, "A(c) T(c)");
}

#[test]
fn a_long_tool_loop_keeps_its_request() {
    let history = format!("S U {}A(z) T(z)", "A(c) T(c) ".repeat(59));
    check(standard(), &history, 7, "S U A(c) T(c) A(z) T(z)");
}

#[test]
fn finished_tasks_leave_before_the_current_one() {
    check(standard(), "S U1 A U2 A U3 A U4 A(a) T(a) A(b) T(b)", 5, "S U4 A(b) T(b)");
}

#[test]
fn the_first_user_pin_keeps_the_task() {
    let history = "S Utask A(a) T(a) Ucontinue A(b) T(b) A(c) T(c)";
    check(standard(), history, 5, "S Ucontinue A(c) T(c)");
    check(standard().with(PinFirstUser), history, 5, "S Utask Ucontinue A(c) T(c)");
}

#[test]
fn reasoning_stays_with_what_it_led_to() {
    check(standard(), "U R A(c) T(c) A U2", 4, "A U2");
    check(standard(), "U R A U2", 2, "U2");
}

#[test]
fn a_call_that_awaits_results_stays() {
    check(standard(), "U A U2 R A(c)=9", 3, "U2 R A(c)");
}

#[test]
fn start_on_user_cuts_further_or_keeps_an_earlier_request() {
    check(standard().with(StartOnUser), "U A(c) T(c) A U2", 4, "U2");
    let rules = standard().with(StartOnUser).with(PinId::new("T(c)"));
    check(rules, "S U0 A U1 A A(c) T(c) A U2", 5, "S U1 A(c) T(c) U2");
}

#[test]
fn turns_stay_whole_until_one_is_too_large() {
    let turns = || Rules::new().with(PinSystem).with(PinLatestUser).with(KeepPairs::turns());
    check(turns(), "S U1 A(a) T(a) A U2 A", 6, "S U2 A");
    check(turns(), "S U A(a) T(a) A(b) T(b)", 5, "S U A(b) T(b)");
    check(turns().with(PinFirstUser), "U1 A1 U2 A2 U3 A3", 5, "U1 A1 U3 A3");
    check(turns().with(PinFirstUser), "U1 A1=9 U2 A2 U3 A3", 5, "U1 U2 A2 U3 A3");
}

#[test]
fn a_providers_compaction_item_stays() {
    check(standard().with(PinCompaction), "U C1 U C2 U A U2", 2, "C2 U2");
}

#[test]
fn a_result_is_tied_to_what_precedes_it_whether_by_its_role_or_its_part() {
    let result = Part::result("c", "4");
    for after in [Message::new(Role::Tool, 1), Message::new(Role::User, 1).with_part(result)] {
        assert_eq!(KeepPairs::tools().tie(&Message::new(Role::Assistant, 1), &after), Tie::Unit);
    }
}

#[test]
fn a_predicate_pins_what_it_picks() {
    let plans = PinIf::new("plans", |message: &Message| message.tokens == 2);
    check(Rules::new().with(plans), "U1 A1=2 U2 A2 U3", 3, "A1 U3");
}

#[test]
fn a_users_message_with_a_result_is_none_to_start_on() {
    let asks = Message::new(Role::User, 1);
    let answers = asks.clone().with_part(Part::result("c", "4"));
    let judged = [asks, answers].map(|it| (StartOnUser.opening(&it), StartOnUser.pins(&it)));
    assert_eq!(judged, [(Opening::Allowed, true), (Opening::Forbidden, false)]);
}
