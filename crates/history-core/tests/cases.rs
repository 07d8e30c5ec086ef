//! What the types promise, case by case.
#![allow(clippy::unwrap_used)]

use std::sync::Arc;

use history_core::*;

/// Pins the messages of one token, and ties each of two tokens to the one before.
struct Small(Scope);

impl Rule<Message> for Small {
    fn name(&self) -> String {
        "small".into()
    }
    fn pins(&self, message: &Message) -> bool {
        message.tokens == 1
    }
    fn scope(&self) -> Scope {
        self.0
    }
    fn tie(&self, _: &Message, after: &Message) -> Tie {
        if after.tokens == 2 { Tie::Unit } else { Tie::None }
    }
    fn opening(&self, message: &Message) -> Opening {
        if message.tokens == 3 { Opening::Forbidden } else { Opening::Allowed }
    }
}

/// Says only what it has to.
struct Silent;

impl Rule<Message> for Silent {
    fn name(&self) -> String {
        "silent".into()
    }
}

fn history(counts: &[u64]) -> Vec<Message> {
    counts.iter().map(|tokens| Message::new(Role::User, *tokens)).collect()
}

fn limit(tokens: u64) -> Budget {
    Budget::new(tokens, tokens).unwrap()
}

fn reasons(rules: &Rules<Message>, counts: &[u64], budget: Budget) -> String {
    let history = history(counts);
    let report = rules.report(&history, &rules.plan(&history, budget));
    Vec::from_iter(report.iter().map(|it| format!("{}, {}", it.fate, it.reason))).join("; ")
}

#[test]
fn the_report_says_why() {
    let rules = Rules::new().with(Silent).with(Small(Scope::Every));
    assert_eq!(
        reasons(&rules, &[9, 1, 4, 4], limit(9)),
        "dropped, over budget; kept, pinned: small; kept, within budget; kept, newest"
    );
    assert_eq!(
        reasons(&rules, &[5, 5], Budget::new(10, 5).unwrap()),
        "kept, within budget; kept, newest"
    );
    let tied = "kept, belongs with a message that must stay; kept, newest";
    assert_eq!(reasons(&rules, &[9, 2], limit(5)), tied);
    assert_eq!(
        reasons(&rules, &[9, 9, 2], Budget::new(15, 5).unwrap()),
        format!("dropped, over budget; {tied}")
    );
}

#[test]
fn each_of_several_pins_is_reported() {
    let pinned = "kept, pinned: small; dropped, over budget; ";
    let rules = Rules::new().with(Small(Scope::Every));
    assert_eq!(
        reasons(&rules, &[1, 9, 1, 9, 1, 9, 4], limit(9)),
        pinned.repeat(3) + "kept, newest"
    );
}

#[test]
fn what_may_not_come_first_is_preceded_by_the_nearest_that_may() {
    let rules = Rules::new().with(Small(Scope::Every));
    let kept = |counts: &[u64]| rules.plan(&history(counts), limit(9)).kept().to_vec();
    assert_eq!(kept(&[9, 9, 9, 5, 3, 3, 3, 3, 3, 3]), [3..4, 9..10]);
    // A pin opens the history as well as any other message.
    assert_eq!(kept(&[1, 9, 3, 4]), [0..1, 2..4]);
}

#[test]
fn each_scope_keeps_its_own_alike_in_a_plan_and_a_window() {
    let history = Vec::from_iter(
        (0..).zip(history(&[1, 1, 9, 1, 1, 9])).map(|(n, it)| it.with_id(format!("{n}"))),
    );
    let scopes = [
        (Scope::Nowhere, "5"),
        (Scope::Leading, "015"),
        (Scope::First, "05"),
        (Scope::Latest, "45"),
        (Scope::Only, "05"),
        (Scope::Every, "01345"),
    ];
    for (scope, expected) in scopes {
        let plan = Rules::new().with(Small(scope)).plan(&history, limit(9));
        assert_eq!(String::from_iter(plan.apply(&history).filter_map(Message::id)), expected);

        let mut window = Window::new(limit(9)).with(Small(scope));
        history.iter().for_each(|message| drop(window.push(message.clone())));
        assert_eq!(String::from_iter(window.iter().filter_map(Message::id)), expected);
    }
}

#[test]
fn a_rule_behind_a_pointer_is_the_same_rule() {
    let rule: Arc<dyn Rule<Message>> = Arc::new(Box::new(&Small(Scope::First)));
    let rules = Rules::default().with(rule);
    assert_eq!(format!("{:?}", rules.clone()), r#"["small"]"#);
    assert_eq!(rules.plan(&history(&[9, 1, 1, 9, 2]), limit(1)).kept(), [1..2, 3..5]);
    assert_eq!(rules.plan(&history(&[9, 3, 4]), limit(7)).gone().next(), Some(0..2));
}

#[test]
fn the_ends_ask_for_what_they_lack() {
    let need = |scope, counts: &[u64], gap| {
        let rules = Rules::new().with(Small(scope));
        rules.plan_partial(&history(counts), &[Gap::before(gap)], limit(9)).err().map(|it| it.side)
    };
    assert_eq!(need(Scope::Nowhere, &[9, 9, 9], 0), None);
    assert_eq!(need(Scope::Nowhere, &[9, 9, 9], 2), Some(Side::Newer));
    assert_eq!(need(Scope::Nowhere, &[9, 9, 9], usize::MAX), Some(Side::Newer));
    assert_eq!(need(Scope::Leading, &[1, 9, 9, 9], 1), Some(Side::Older));
    assert_eq!(need(Scope::First, &[9, 1, 9, 9, 9, 9], 3), None);
    assert_eq!(need(Scope::Latest, &[1, 9, 9, 9], 1), Some(Side::Newer));
    assert_eq!(need(Scope::Every, &[9, 9, 9, 9], 1), Some(Side::Newer));
    // One message may be near either end, so the shorter grows.
    assert_eq!(need(Scope::Only, &[9; 5], 2), Some(Side::Older));
    assert_eq!(need(Scope::Only, &[9; 6], 3), Some(Side::Newer));
    assert_eq!(need(Scope::Only, &[9, 9, 1, 9, 9], 1), None);
}

#[test]
fn a_search_passes_over_the_gaps_that_lack_its_clue() {
    struct Clued(Scope);
    impl Rule<Message> for Clued {
        fn name(&self) -> String {
            "clued".into()
        }
        fn pins(&self, message: &Message) -> bool {
            message.tokens == 1
        }
        fn scope(&self) -> Scope {
            self.0
        }
        fn clue(&self) -> Option<Clue> {
            Some(Clue::Role(Role::User))
        }
    }
    let (user, loaded) = (Clue::Role(Role::User), history(&[9, 9, 1, 9, 9, 9, 9]));
    let plan = |scope, lacks: [&Clue; 2]| {
        let gaps =
            [Gap::before(1).without(lacks[0].clone()), Gap::before(4).without(lacks[1].clone())];
        let plan = Rules::new().with(Box::new(Clued(scope))).plan_partial(&loaded, &gaps, limit(9));
        plan.map(|plan| plan.kept().to_vec()).map_err(|need| (need.gap, need.side, need.clue))
    };
    let (found, other) = (Ok(vec![2..3, 6..7]), &Clue::Compaction);
    assert_eq!(plan(Scope::Latest, [other, &user]), found);
    assert_eq!(plan(Scope::Latest, [other, other]), Err((1, Side::Newer, Some(user.clone()))));
    assert_eq!(plan(Scope::First, [&user, other]), found);
    assert_eq!(plan(Scope::First, [other, other]), Err((0, Side::Older, Some(user.clone()))));
    assert_eq!(plan(Scope::Every, [&user, &user]), found);
    assert_eq!(plan(Scope::Every, [&user, other]), Err((1, Side::Newer, Some(user.clone()))));
}

#[test]
fn a_window_evicts_what_was_appended_at_its_next_compaction() {
    let mut window = Window::new(Budget::new(15, 13).unwrap());
    assert!(window.is_empty());
    history(&[5, 6, 7]).into_iter().for_each(|message| window.append(message));
    assert_eq!((window.len(), window.is_empty(), window.over_by()), (3, false, 3));
    assert_eq!(window.compact(), history(&[5]));
}

#[test]
fn what_is_reserved_adds_up_and_counts_towards_both_thresholds() {
    let budget = Budget::default().reserve(2).reserve(3);
    assert_eq!((budget.max(), budget.target(), budget.reserved()), (20_000, 10_000, 5));
    assert_eq!((budget.over_max(20_000), budget.over_target(20_000)), (5, 10_005));
}

#[test]
fn a_message_needs_only_a_role_and_a_count() {
    struct Bare;
    impl MessageLike for Bare {
        fn role(&self) -> Role {
            Role::Tool
        }
        fn tokens(&self) -> u64 {
            7
        }
    }
    let outcome = Outcome::new(0, &Bare, Fate::Edited, "");
    assert_eq!((outcome.id, outcome.tokens, outcome.role.to_string()), (None, 7, "tool".into()));
    assert_eq!(Bare.parts().count(), 0);
}

#[test]
fn every_pin_far_from_the_end_stays_with_what_it_is_tied_to() {
    /// Ties a message of one token to the next.
    struct Leads;
    impl Rule<Message> for Leads {
        fn name(&self) -> String {
            "leads".into()
        }
        fn tie(&self, before: &Message, _: &Message) -> Tie {
            if before.tokens == 1 { Tie::Unit } else { Tie::None }
        }
    }
    let rules = Rules::new().with(Small(Scope::Every)).with(Leads);
    let plan = rules.plan(&history(&[9, 1, 9, 9, 1, 9, 9, 1, 9, 9, 9, 9]), limit(5));
    assert_eq!(plan.kept(), [1..3, 4..6, 7..9, 11..12]);
}

#[test]
fn a_message_behind_a_pointer_is_the_same_message() {
    let message = Message::new(Role::Tool, 7).with_id("m1").with_part(Part::result("c", "4"));
    let shared = Arc::new(Box::new(&message));
    assert_eq!((shared.role(), shared.tokens(), shared.id()), (Role::Tool, 7, Some("m1")));
    assert!(shared.parts().eq([Part::result("c", "4")]));
}
