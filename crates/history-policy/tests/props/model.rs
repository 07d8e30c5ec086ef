//! A naive model of compaction: try every cut, oldest first, and take the first that will do.

use history_core::{Budget, Message, Part, Role};

use crate::generate::{Pairs, Settings};

pub fn tokens<'a>(messages: impl IntoIterator<Item = &'a Message>) -> u64 {
    messages.into_iter().map(|message| message.tokens).sum()
}

/// Whether each call is answered before anyone else speaks, each result has an open call, and
/// reasoning that stands alone is followed by its reply.
pub fn is_valid<'a>(prompt: impl IntoIterator<Item = &'a Message>) -> bool {
    let (mut open, mut thinking): (Vec<&str>, _) = (Vec::new(), false);
    for message in prompt {
        if (message.role != Role::Tool && !open.is_empty())
            || (thinking && message.role != Role::Assistant)
        {
            return false;
        }
        thinking = message.parts == [Part::Reasoning];
        for part in &message.parts {
            match part {
                Part::Call { id, .. } => open.push(id),
                Part::Result { id, .. } if !open.contains(&&**id) => return false,
                Part::Result { id, .. } => open.retain(|call| call != id),
                _ => {}
            }
        }
    }
    open.is_empty() && !thinking
}

/// The positions that stay.
pub fn keep(history: &[Message], settings: &Settings, budget: Budget) -> Vec<usize> {
    let all = || 0..history.len();
    let size = |kept: &[usize]| budget.reserved() + tokens(kept.iter().map(|at| &history[*at]));
    if history.is_empty() || size(&Vec::from_iter(all())) <= budget.max() {
        return all().collect();
    }
    let role = |at: usize| history[at].role;
    let newest = history.len() - 1;

    // Each message's unit and turn, by where they start. A unit is the least that is valid alone.
    let unit = |at: usize| match settings.pairs {
        Pairs::None => at,
        _ => (0..=at).rfind(|start| is_valid(&history[..*start])).unwrap(),
    };
    let units: Vec<usize> = all().map(unit).collect();
    let starts_turn = |at: usize| at == 0 || role(at) == Role::User || role(at - 1) == Role::System;
    let turn = |at: usize| match settings.pairs {
        Pairs::Turns => (0..=at).rfind(|at| starts_turn(*at)).unwrap(),
        _ => units[at],
    };
    let turns: Vec<usize> = all().map(turn).collect();

    let user = |at: &usize| role(*at) == Role::User;
    let mut pins: Vec<usize> = Vec::new();
    pins.extend(all().take_while(|at| settings.system && role(*at) == Role::System));
    pins.extend(all().rfind(user).filter(|_| settings.latest_user || settings.start_on_user));
    pins.extend(all().find(user).filter(|_| settings.first_user));
    pins.extend(all().filter(|at| history[*at].id == settings.id.map(|id| id.to_string())));
    pins.extend(
        all().filter(|at| settings.every.is_some_and(|n| history[*at].tokens.is_multiple_of(n))),
    );

    let mut kept = Vec::new();
    for (of_pin, of_newest) in [(&turns, &turns), (&units, &turns), (&units, &units)] {
        let with_cut = |pins: &[usize], cut: usize| -> Vec<usize> {
            all()
                .filter(|at| *at >= cut || pins.iter().any(|pin| of_pin[*pin] == of_pin[*at]))
                .collect()
        };
        let first = |kept: &[usize]| kept.iter().copied().find(|at| role(*at) != Role::System);
        let (mut pins, mut start_on_user) = (pins.clone(), settings.start_on_user);
        if let Some(first) = first(&with_cut(&pins, of_newest[newest])).filter(|_| start_on_user) {
            let anchor = (0..=first).rfind(user);
            start_on_user = anchor.is_some();
            pins.extend(anchor);
        }
        let may_cut = |at: usize| turns[at] == at || (units[at] == at && at >= turns[newest]);
        let will_do = |kept: &Vec<usize>| {
            size(kept) <= budget.target()
                && (!start_on_user || first(kept).is_none_or(|at| user(&at)))
        };
        let cuts = (0..of_newest[newest]).filter(|at| may_cut(*at));
        kept = cuts
            .map(|cut| with_cut(&pins, cut))
            .find(will_do)
            .unwrap_or(with_cut(&pins, of_newest[newest]));
        if size(&kept) <= budget.max() {
            break;
        }
    }
    kept
}
