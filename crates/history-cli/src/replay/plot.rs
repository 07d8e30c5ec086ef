//! Plots each budget's bill against what it forgets, so that a person can choose one.

use super::figures::{Figures, short};
use super::tally::Tally;

/// The plot's edges, in the picture's units.
const LEFT: f64 = 90.0;
const RIGHT: f64 = 640.0;
const TOP: f64 = 20.0;
const BOTTOM: f64 = 260.0;

struct Point {
    x: f64,
    y: f64,
    label: String,
    title: String,
    /// Whether every prompt kept within the budget.
    fits: bool,
}

/// Nothing, if no budgets were compared.
pub fn plot(figures: &Figures<'_>) -> String {
    let (budgets, whole) = (&figures.of.budgets, &figures.of.whole);
    if budgets.is_empty() || whole.turns == 0 {
        return String::new();
    }
    // Where no value is forgotten, as in a chat with no calls, the amount of text tells them apart.
    let forgets = budgets.iter().any(|(_, tally)| tally.forgotten > 0);
    let (measure, lost): (_, &dyn Fn(&Tally) -> f64) = match forgets {
        false => {
            ("history left out", &|it| percent(whole.sent.saturating_sub(it.sent), whole.sent))
        }
        true => ("values forgotten", &|it| percent(it.forgotten, it.reused)),
    };
    let tallies = || budgets.iter().map(|(_, tally)| tally).chain([&figures.of.baseline]);
    let across = ticks(budgets.iter().map(|(_, tally)| lost(tally)).fold(1.0, f64::max));
    let up = ticks(tallies().map(|it| figures.bill(it)).fold(1e-6, f64::max));
    let x = |value: f64| LEFT + (RIGHT - LEFT) * value / across[across.len() - 1];
    let y = |value: f64| BOTTOM - (BOTTOM - TOP) * value / up[up.len() - 1];

    let mut picture = String::new();
    for tick in &across {
        let (x, tick) = (x(*tick), (tick * 10.0).round() / 10.0);
        picture += &format!(
            r#"<line class="grid" x1="{x:.1}" x2="{x:.1}" y1="{TOP}" y2="{BOTTOM}"/><text x="{x:.1}" y="280" text-anchor="middle">{tick}%</text>"#
        );
    }
    for tick in &up {
        let (y, amount) = (y(*tick), if *tick > 0.0 { figures.amount(*tick) } else { "0".into() });
        picture += &format!(
            r#"<line class="grid" x1="{LEFT}" x2="{RIGHT}" y1="{y:.1}" y2="{y:.1}"/><text x="80" y="{y:.1}" dy="5" text-anchor="end">{amount}</text>"#
        );
    }
    let (level, (baseline, _)) = (y(figures.bill(&figures.of.baseline)), figures.baseline_names());
    picture += &format!(
        r#"<line x1="{LEFT}" x2="{RIGHT}" y1="{level:.1}" y2="{level:.1}"/><text x="648" y="{level:.1}" dy="5">{baseline}</text>"#
    );
    let option = figures.of.varied();
    let point = |(max, tally): &(u64, Tally)| {
        let (bill, lost, label) = (figures.bill(tally), lost(tally), short(*max));
        let title = format!("--{option} {label}: {}, {lost:.1}% {measure}", figures.amount(bill));
        let fits = tally.over_max == 0;
        let label = if fits { label } else { format!("{label} (over max)") };
        Point { x: x(lost), y: y(bill), label, title, fits }
    };
    picture += &curve(&Vec::from_iter(budgets.iter().map(point)));
    let hollow = match budgets.iter().any(|(_, tally)| tally.over_max > 0) {
        true => " A hollow point has prompts over its max: what must stay does not fit in it.",
        false => "",
    };
    format!(
        "<h3>The bill against what is forgotten</h3>\n\
         <p class=key>Each point is a --{option}. Lower is cheaper, and further left keeps more.{hollow}</p>\n\
         <svg class=plot viewBox=\"0 0 780 310\" role=img aria-label=\"The bill of each budget against {measure}\">\n\
         {picture}<text x=\"365\" y=\"304\" text-anchor=\"middle\">{measure}</text></svg>\n"
    )
}

/// The points, joined in their order.
fn curve(points: &[Point]) -> String {
    let path = String::from_iter(points.iter().map(|it| format!("{:.1},{:.1} ", it.x, it.y)));
    let mut marks = format!("\n<polyline points=\"{path}\"/>\n");
    // A label keeps clear of the others and of the points, so each point counts as one.
    // Each is its left end, its right end and its middle line.
    let mut labels = Vec::from_iter(points.iter().map(|it| (it.x - 17.0, it.x + 28.0, it.y - 2.0)));
    // Labels go below and to the right, so those of the lower points are placed last.
    let mut points = Vec::from_iter(points);
    points.sort_by(|a, b| a.y.total_cmp(&b.y));
    for Point { x, y, label, title, fits } in points {
        let (left, mut middle) = (x + 14.0, y + 15.0);
        let (class, width) = if *fits { ("", 45.0) } else { (r#" class="over""#, 125.0) };
        let right = left + width;
        while labels.iter().any(|it| it.0 < right && left < it.1 && (it.2 - middle).abs() < 16.0) {
            middle += 4.0;
        }
        labels.push((left, right, middle));
        marks += &format!(
            r#"<line class="leader" x1="{x:.1}" y1="{y:.1}" x2="{left:.1}" y2="{middle:.1}"/><circle{class} cx="{x:.1}" cy="{y:.1}" r="5"><title>{title}</title></circle><text class="label" x="{left:.1}" y="{middle:.1}" dx="2" dy="5">{label}</text>"#
        );
    }
    marks
}

fn percent(part: u64, all: u64) -> f64 {
    100.0 * part as f64 / all.max(1) as f64
}

/// Round values from 0 to the first that reaches `most`, which is positive. There are at least two.
fn ticks(most: f64) -> Vec<f64> {
    let power = 10_f64.powf((most / 5.0).log10().floor());
    let step = [1.0, 2.0, 5.0].map(|it| it * power).into_iter().find(|it| it * 5.0 >= most);
    let step = step.unwrap_or(10.0 * power);
    (0..=(most / step).ceil().max(1.0) as u32).map(|n| f64::from(n) * step).collect()
}
