//! The figures of a replay as a table and as JSON.

use serde_json::{Value, json};

use super::tally::{Comparison, Tally};
use crate::terminal::number;

#[derive(clap::Args)]
#[command(next_help_heading = "Prices for a token, in any one unit, in place of the model's")]
pub struct OwnPrices {
    /// Input that was in the previous prompt's cache [default: 0.1]
    #[arg(long, value_name = "PRICE", value_parser = price)]
    price_cached: Option<f64>,
    /// Input that was not, with any charge for writing it there [default: 1.25]
    #[arg(long, value_name = "PRICE", value_parser = price)]
    price_uncached: Option<f64>,
}

fn price(text: &str) -> Result<f64, String> {
    let price = text.parse().ok().filter(|price| (0.0..1e12).contains(price));
    price.ok_or_else(|| "expected a number that is not negative".into())
}

impl OwnPrices {
    pub fn are_given(&self) -> bool {
        self.price_cached.or(self.price_uncached).is_some()
    }

    /// Cached and uncached.
    pub fn values(&self) -> (f64, f64) {
        (self.price_cached.unwrap_or(0.1), self.price_uncached.unwrap_or(1.25))
    }

    fn bill(&self, tally: &Tally) -> f64 {
        let (cached, uncached) = self.values();
        tally.cached as f64 * cached + (tally.sent - tally.cached) as f64 * uncached
    }
}

pub const COLUMNS: [&str; 7] =
    ["", "compactions", "tokens sent", "cache hits", "bill", "over max", "values forgotten"];

pub struct Figures<'a> {
    pub of: &'a Comparison,
    pub own_prices: &'a OwnPrices,
    /// Whether people are shown the model's prices and cache, rather than `own_prices`.
    pub in_dollars: bool,
}

impl<'a> Figures<'a> {
    pub fn new(of: &'a Comparison, own_prices: &'a OwnPrices) -> Self {
        Self { of, own_prices, in_dollars: !of.models.is_empty() && !own_prices.are_given() }
    }

    pub fn bill(&self, tally: &Tally) -> f64 {
        if self.in_dollars { tally.dollars } else { self.own_prices.bill(tally) }
    }

    /// The tokens that the bill takes to be cached.
    pub fn hits(&self, tally: &Tally) -> u64 {
        tally.cached.saturating_sub(if self.in_dollars { tally.missed } else { 0 })
    }

    /// All amounts of one comparison have as many decimals.
    pub fn amount(&self, bill: f64) -> String {
        let scale = self.bill(&self.of.whole);
        match self.in_dollars {
            true if scale >= 1000.0 => format!("${}", number(bill.round())),
            true if scale >= 1.0 => format!("${bill:.2}"),
            true => format!("${bill:.4}"),
            false if scale < 100.0 => format!("{bill:.4}"),
            false => number(bill.round()),
        }
    }

    /// A row under [`COLUMNS`] for each strategy and budget.
    pub fn rows(&self) -> Vec<[String; 7]> {
        let Comparison { ours, sliding, whole, budgets, .. } = self.of;
        let strategies =
            [("this policy", ours), ("sliding window", sliding), ("whole history", whole)];
        let strategies = strategies.map(|(name, tally)| (name.to_owned(), tally));
        let budgets = budgets.iter().map(|(max, tally)| (format!("--max {}", short(*max)), tally));
        let baseline = self.bill(whole);
        let row = |(name, tally): (String, &Tally)| {
            let bill = self.bill(tally);
            let share =
                if baseline > 0.0 { format!(" ({:.2}×)", bill / baseline) } else { String::new() };
            [
                name,
                number(tally.compactions),
                number(tally.sent),
                format!("{:.0}%", 100.0 * self.hits(tally) as f64 / tally.sent.max(1) as f64),
                self.amount(bill) + &share,
                number(tally.over_max),
                format!("{} of {}", number(tally.forgotten), number(tally.reused)),
            ]
        };
        strategies.into_iter().chain(budgets).map(row).collect()
    }

    pub fn to_table(&self) -> String {
        let rows = Vec::from_iter([COLUMNS.map(String::from)].into_iter().chain(self.rows()));
        let width =
            |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let line = |row: &[String; 7]| {
            let cells =
                (1..row.len()).map(|column| format!("  {:>1$}", row[column], width(column)));
            format!("{:<1$}{2}\n", row[0], width(0), String::from_iter(cells))
        };
        rows.iter().map(line).collect()
    }

    pub fn to_json(&self, sources_unread: u64) -> Value {
        let all = self.of;
        let is_priced = !all.models.is_empty();
        let figures = |tally: &Tally| {
            let Tally { compactions, sent, cached, missed, over_max, reused, forgotten, .. } =
                tally;
            json!({
                "compactions": compactions, "tokens_sent": sent, "tokens_cached": cached,
                "bill": self.own_prices.bill(tally), "prompts_over_max": over_max,
                "values_reused": reused, "values_forgotten": forgotten,
                "dollars": is_priced.then_some(rounded(tally.dollars)), "tokens_cached_but_missed": missed,
            })
        };
        let budget = |(max, tally): &(u64, Tally)| {
            let mut figures = figures(tally);
            figures["max"] = (*max).into();
            figures
        };
        json!({
            "conversations": all.conversations,
            "conversations_unpriced": all.unpriced,
            "sources_unread": sources_unread,
            "turns": all.ours.turns,
            "models": all.models,
            "recorded_dollars": (is_priced && all.unrecorded == 0).then_some(rounded(all.recorded_dollars)),
            "strategies": {
                "this_policy": figures(&all.ours),
                "sliding_window": figures(&all.sliding),
                "whole_history": figures(&all.whole),
            },
            "budgets": Vec::from_iter(all.budgets.iter().map(budget)),
        })
    }
}

/// Without the stray digits that a sum of fractions has.
fn rounded(dollars: f64) -> f64 {
    (dollars * 1e9).round() / 1e9
}

/// A number of tokens as `--max` takes it: `32k`, or `1500`.
pub fn short(tokens: u64) -> String {
    if tokens.is_multiple_of(1000) { format!("{}k", tokens / 1000) } else { tokens.to_string() }
}
