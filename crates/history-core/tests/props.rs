//! The base behaviour, with no rules. `history-policy` tests the engine under rules.
#![allow(clippy::unwrap_used)]

use std::cell::Cell;

use history_core::{Budget, MessageLike, Role, Rules, Window, compact};
use proptest::{collection::vec, prelude::*};

#[derive(Clone, Copy, Debug, PartialEq)]
struct Tokens(u64);

thread_local!(static COUNTED: Cell<usize> = const { Cell::new(0) });

impl MessageLike for Tokens {
    fn role(&self) -> Role {
        Role::User
    }
    fn tokens(&self) -> u64 {
        COUNTED.set(COUNTED.get() + 1);
        self.0
    }
}

/// What `compact` keeps, and what a window does.
fn keep(counts: &[u64], max: u64, target: u64) -> (Vec<u64>, Vec<u64>) {
    let budget = Budget::new(max, target).unwrap();
    let history: Vec<_> = counts.iter().copied().map(Tokens).collect();
    let mut window = Window::new(budget);
    let evicted: Vec<_> = history.iter().flat_map(|message| window.push(*message)).collect();
    assert!(evicted.iter().chain(window.iter()).eq(&history));
    (compact(&history, budget).iter().map(|m| m.0).collect(), window.iter().map(|m| m.0).collect())
}

fn naive(mut counts: Vec<u64>, max: u64, target: u64) -> Vec<u64> {
    let sum = |counts: &[u64]| counts.iter().map(|count| u128::from(*count)).sum::<u128>();
    if sum(&counts) > max.into() {
        while counts.len() > 1 && sum(&counts) > target.into() {
            counts.remove(0);
        }
    }
    counts
}

#[test]
fn two_thresholds() {
    let counts = [4000, 6000, 5000, 3000, 4000];
    assert_eq!(keep(&counts, 20_000, 10_000), (vec![3000, 4000], vec![3000, 4000]));
    assert_eq!(keep(&counts, 20_000, 20_000), (counts[1..].to_vec(), counts[1..].to_vec()));
    assert_eq!(keep(&[15, 6, 5, 5], 20, 10), (vec![5, 5], vec![6, 5, 5]));
}

#[test]
fn a_budget_needs_a_target_within_max() {
    assert!(
        Budget::new(10, 0).is_err() && Budget::new(10, 11).is_err() && Budget::new(1, 1).is_ok()
    );
}

#[test]
fn the_newest_stays_and_the_plan_says_by_how_much_it_is_over() {
    let plan = Rules::<Tokens>::new()
        .plan(&[Tokens(1), Tokens(30)], Budget::new(20, 10).unwrap().reserve(2));
    assert_eq!(
        (plan.keeps(0), plan.keeps(1), plan.tokens(), plan.over_by()),
        (false, true, 30, 12)
    );
}

#[test]
fn what_is_certain_to_leave_is_never_counted() {
    let counted = |len| {
        COUNTED.set(0);
        compact(&vec![Tokens(100); len], Budget::new(16_000, 16_000).unwrap());
        COUNTED.get()
    };
    assert_eq!(counted(1_000), counted(100_000));
}

proptest! {
    #[test]
    fn both_match_the_naive_loop(
        counts in vec(prop_oneof![9 => 0..30u64, 1 => u64::MAX - 2..], 0..40),
        (max, target) in prop_oneof![9 => 1..100u64, 1 => Just(u64::MAX)].prop_flat_map(|max| (Just(max), 1..=max)),
    ) {
        let pushed = counts.iter().fold(vec![], |kept, count| naive([kept, vec![*count]].concat(), max, target));
        prop_assert_eq!(keep(&counts, max, target), (naive(counts.clone(), max, target), pushed));
    }
}
