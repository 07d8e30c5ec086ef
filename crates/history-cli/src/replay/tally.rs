//! What a replay adds up, and what that costs.

use serde_json::{Value, json};

use crate::terminal::number;

#[derive(clap::Args)]
#[command(next_help_heading = "Prices, in any one unit for a token")]
pub struct Prices {
    /// Input that was in the previous prompt's cache
    #[arg(long, value_name = "PRICE", default_value_t = 0.1, value_parser = price)]
    price_cached: f64,
    /// Input that was not, with any charge for writing it there
    #[arg(long, value_name = "PRICE", default_value_t = 1.25, value_parser = price)]
    price_uncached: f64,
}

fn price(text: &str) -> Result<f64, String> {
    let price = text.parse().ok().filter(|price| (0.0..1e12).contains(price));
    price.ok_or_else(|| "expected a number that is not negative".into())
}

/// Sums over turns; one turn is the least of them.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub turns: u64,
    pub compactions: u64,
    pub sent: u64,
    pub cached: u64,
    pub over_max: u64,
    /// Values in the model's calls that came from earlier messages, and those not in its prompt.
    pub reused: u64,
    pub forgotten: u64,
}

#[derive(Default)]
pub struct Comparison {
    pub ours: Tally,
    pub sliding: Tally,
    pub whole: Tally,
}

pub const COLUMNS: [&str; 7] =
    ["", "compactions", "tokens sent", "cache hits", "bill", "over max", "values forgotten"];

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.turns += other.turns;
        self.compactions += other.compactions;
        self.sent = self.sent.saturating_add(other.sent);
        self.cached = self.cached.saturating_add(other.cached);
        self.over_max += other.over_max;
        self.reused += other.reused;
        self.forgotten += other.forgotten;
    }

    fn bill(&self, prices: &Prices) -> f64 {
        self.cached as f64 * prices.price_cached
            + (self.sent - self.cached) as f64 * prices.price_uncached
    }
}

impl Comparison {
    pub fn add(&mut self, other: &Self) {
        self.ours.add(&other.ours);
        self.sliding.add(&other.sliding);
        self.whole.add(&other.whole);
    }

    /// A row under [`COLUMNS`] for each strategy.
    pub fn rows(&self, prices: &Prices) -> [[String; 7]; 3] {
        let baseline = self.sliding.bill(prices);
        self.named().map(|(name, tally)| {
            let bill = tally.bill(prices);
            let amount = if bill < 100.0 { format!("{bill:.4}") } else { number(bill.round()) };
            [
                name.into(),
                number(tally.compactions),
                number(tally.sent),
                format!("{:.0}%", 100.0 * tally.cached as f64 / tally.sent.max(1) as f64),
                if baseline > 0.0 {
                    format!("{amount} ({:.2}×)", bill / baseline)
                } else {
                    amount
                },
                number(tally.over_max),
                format!("{} of {}", number(tally.forgotten), number(tally.reused)),
            ]
        })
    }

    pub fn to_text(&self, prices: &Prices) -> String {
        let rows = Vec::from_iter([COLUMNS.map(String::from)].into_iter().chain(self.rows(prices)));
        let width =
            |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let line = |row: &[String; 7]| {
            let cells =
                (1..row.len()).map(|column| format!("  {:>1$}", row[column], width(column)));
            format!("{:<1$}{2}\n", row[0], width(0), String::from_iter(cells))
        };
        rows.iter().map(line).collect()
    }

    pub fn to_json(&self, prices: &Prices) -> Value {
        let figures = |tally: &Tally| {
            let Tally { compactions, sent, cached, over_max, reused, forgotten, .. } = tally;
            json!({
                "compactions": compactions, "tokens_sent": sent, "tokens_cached": cached,
                "bill": tally.bill(prices), "prompts_over_max": over_max,
                "values_reused": reused, "values_forgotten": forgotten,
            })
        };
        json!({
            "this_policy": figures(&self.ours),
            "sliding_window": figures(&self.sliding),
            "whole_history": figures(&self.whole),
        })
    }

    fn named(&self) -> [(&'static str, &Tally); 3] {
        [
            ("this policy", &self.ours),
            ("sliding window", &self.sliding),
            ("whole history", &self.whole),
        ]
    }
}
