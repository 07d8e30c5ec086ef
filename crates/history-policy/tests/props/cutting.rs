//! Fits, ordered, minimal, valid and accounted, for the rules alone; and tail equals whole.

use history_core::{Fate, Gap, Message, Role, Side, Window};
use proptest::prelude::*;

use crate::generate::{Pairs, budget, conversation, settings};
use crate::model;

proptest! {
    #[test]
    fn a_plan_is_the_models(history in conversation(), settings in settings(), budget in budget()) {
        let rules = settings.rules();
        let plan = rules.plan(&history, budget);
        let kept: Vec<usize> = plan.kept().iter().cloned().flatten().collect();
        prop_assert_eq!(&kept, &model::keep(&history, &settings, budget));

        let size = model::tokens(plan.apply(&history));
        prop_assert_eq!(plan.tokens(), size);
        prop_assert_eq!(plan.over_by(), (size + budget.reserved()).saturating_sub(budget.max()));
        prop_assert_eq!(plan.apply(&history).last(), history.last());
        prop_assert!(settings.pairs == Pairs::None || model::is_valid(plan.apply(&history)));

        let report = rules.report(&history, &plan);
        prop_assert_eq!(report.len(), history.len());
        for (at, outcome) in report.iter().enumerate() {
            let fate = if kept.contains(&at) { Fate::Kept } else { Fate::Dropped };
            prop_assert_eq!((outcome.position, outcome.fate), (at, fate));
            prop_assert_eq!(plan.gone().any(|gone| gone.contains(&at)), fate == Fate::Dropped);
        }
    }

    #[test]
    fn a_window_compacted_once_is_a_plan(history in conversation(), settings in settings(), budget in budget()) {
        let mut window = Window::new(budget);
        window.set_rules(settings.rules());
        history.iter().for_each(|message| window.append(message.clone()));
        let evicted = window.compact();
        let plan = settings.rules().plan(&history, budget);
        prop_assert!(window.iter().eq(plan.apply(&history)));
        prop_assert!(evicted.iter().eq(plan.gone().flat_map(|gone| &history[gone])));
    }

    #[test]
    fn each_push_is_a_plan_of_the_window(history in conversation(), settings in settings(), budget in budget()) {
        // A window remembers that a system message ended a turn after it has left; a plan cannot.
        let mut later = history.iter().skip_while(|message| message.role == Role::System);
        prop_assume!(settings.pairs != Pairs::Turns || later.all(|message| message.role != Role::System));
        let rules = settings.rules();
        let mut window = Window::new(budget);
        window.set_rules(rules.clone());
        for message in history {
            let before: Vec<Message> = window.iter().cloned().chain([message.clone()]).collect();
            let intact = before.iter().zip(0..).take_while(|(m, at)| m.id == Some(at.to_string())).count();
            let over = model::tokens(&before) + budget.reserved() > budget.max();
            let plan = if over { rules.cut(&before, intact, &[], budget) } else { rules.plan(&before, budget) };
            window.push(message);
            prop_assert!(window.iter().eq(plan.apply(&before)));
            prop_assert_eq!((window.tokens(), window.over_by()), (plan.tokens(), plan.over_by()));
        }
    }

    #[test]
    fn the_ends_give_what_the_whole_gives(
        history in conversation(), settings in settings(), budget in budget(), page in 1..6usize,
    ) {
        let rules = settings.rules();
        let (mut head, mut tail) = (0, history.len());
        while head < tail {
            let ends = [&history[..head], &history[tail..]].concat();
            match rules.plan_partial(&ends, &[Gap::before(head)], budget).map_err(|need| need.side) {
                Err(Side::Older) => head += page,
                Err(Side::Newer) => tail = tail.saturating_sub(page),
                Ok(plan) => {
                    prop_assert!(plan.apply(&ends).eq(rules.plan(&history, budget).apply(&history)));
                    break;
                }
            }
        }
    }
}
