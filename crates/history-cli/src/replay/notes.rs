//! The sentences under the table: what it comes to, and what its bill rests on.

use std::collections::BTreeSet;

use super::figures::{Figures, short};
use super::tally::{Comparison, Tally};
use crate::terminal::{number, plural, printable};

pub fn notes(figures: &Figures<'_>) -> Vec<String> {
    let mut notes = vec![verdict(figures)];
    let Comparison { ours, budgets, longest, over_limit, .. } = figures.of;
    let compacts = ours.compactions > 0 || budgets.iter().any(|(_, tally)| tally.compactions > 0);
    if ours.turns > 0 && !compacts {
        let longest = plural(longest, "token");
        notes.push(format!("It never had to compact: the longest history has {longest}."));
    }
    if *over_limit > 0 {
        let prompts = plural(over_limit, "prompt");
        notes.push(format!("The whole history passes the model's limit in {prompts}, so no agent could have sent it."));
    }
    if figures.in_dollars {
        notes.extend(basis(figures));
    } else if !figures.own_prices.are_given() && ours.turns > 0 {
        if !figures.of.unpriced_models.is_empty() {
            notes.push(format!("No price is known for {}.", names(&figures.of.unpriced_models)));
        }
        let (cached, uncached) = figures.own_prices.values();
        notes.push(format!(
            "The bill counts a cached token as {cached} and any other as {uncached}. For dollars, name a known model with --model."
        ));
    }
    notes
}

fn verdict(figures: &Figures<'_>) -> String {
    let Comparison { ours, budgets, .. } = figures.of;
    if ours.turns == 0 {
        return "The model never replies, so there is nothing to pay for.".into();
    }
    let fitting = budgets.iter().filter(|(_, tally)| tally.over_max == 0);
    match fitting.min_by(|a, b| figures.bill(&a.1).total_cmp(&figures.bill(&b.1))) {
        Some((max, tally)) if saving(figures, tally) < 1.0 => format!(
            "No budget that fits saves anything: the cheapest, --max {}, costs {}.",
            short(*max),
            difference(figures, tally)
        ),
        Some((max, tally)) => format!(
            "The cheapest budget that fits is --max {}, which costs {}.",
            short(*max),
            difference(figures, tally)
        ),
        None if budgets.is_empty() => format!("This policy costs {}.", difference(figures, ours)),
        None => "No budget fits: each has prompts over its max. Try larger ones.".into(),
    }
}

/// In whole percent of the whole history's bill.
fn saving(figures: &Figures<'_>, tally: &Tally) -> f64 {
    let (bill, whole) = (figures.bill(tally), figures.bill(&figures.of.whole));
    if whole > 0.0 { (100.0 * (whole - bill) / whole).round() } else { 0.0 }
}

fn difference(figures: &Figures<'_>, tally: &Tally) -> String {
    let saving = saving(figures, tally);
    let cost = match saving {
        1.0.. => format!("{saving}% less than the whole history"),
        ..=-1.0 => format!("{}% more than the whole history", -saving),
        _ => "as much as the whole history".into(),
    };
    match tally.forgotten {
        0 => cost,
        forgotten => {
            format!("{cost} and forgets {} of {}", number(forgotten), plural(tally.reused, "value"))
        }
    }
}

fn names(models: &BTreeSet<String>) -> String {
    match models.len() {
        ..=2 => printable(Vec::from_iter(models.iter().map(String::as_str)).join(" and ")),
        many => plural(many, "model"),
    }
}

fn basis(figures: &Figures<'_>) -> Vec<String> {
    let all = figures.of;
    let models = names(&all.models);
    let mut notes = vec![format!("The bill is for input, at the list prices of {models}.")];
    if all.unpriced > 0 {
        let conversations = plural(all.unpriced, "conversation");
        notes.push(format!(
            "It leaves out {conversations} with no known model; --model names one for all."
        ));
    }
    if all.expiries > 0 {
        notes.push(format!("The cache expired in {}.", plural(all.expiries, "pause")));
    }
    // Less than this may be no more than the error of an estimated count.
    if all.unlogged >= 500 {
        let (about, logs) =
            if all.conversations > 1 { ("up to", "logs omit") } else { ("about", "log omits") };
        notes.push(format!(
            "Each prompt also pays for {about} {} tokens of instructions and tools that the {logs}. Add them to --max for the live agent.",
            number(all.unlogged / 100 * 100),
        ));
    }
    if all.unrecorded == 0 {
        let recorded = figures.amount(all.recorded_dollars);
        notes.push(format!("At those prices, the usage that was recorded comes to {recorded}."));
    }
    notes
}
