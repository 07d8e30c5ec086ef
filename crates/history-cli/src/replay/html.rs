//! A replay as one page that needs nothing else. All that came from outside passes [`escape`],
//! which also masks keys and passwords.

use std::collections::HashMap;

use history_core::Outcome;
use history_policy::mask_secrets;

use super::figures::{COLUMNS, Figures, OwnPrices};
use super::run::{Played, Run};
use super::{notes::notes, plot::plot, secrets::MaskedHistory, tally::Comparison};
use crate::count::excerpt;
use crate::terminal::{number, plural};

/// `sections` has one for each conversation of `all`.
pub fn page(sections: &[Section], all: &Figures<'_>) -> String {
    let body = match sections {
        [Section { name, body, .. }] => format!("<section>\n<h2>{name}</h2>\n{body}</section>\n"),
        _ => {
            let folded = |Section { name, brief, body }: &Section| {
                format!(
                    "<details class=conversation><summary>{name} <small>{brief}</small></summary>\n{body}</details>\n"
                )
            };
            let each = String::from_iter(sections.iter().map(folded));
            format!(
                "<h2>All conversations</h2>\n{}<h2>Each conversation</h2>\n{each}",
                overview(all)
            )
        }
    };
    include_str!("page.html").replacen("<!-- body -->", &body, 1)
}

/// One conversation's part of the page, as HTML.
pub struct Section {
    name: String,
    brief: String,
    body: String,
}

pub fn section(name: &str, mut run: Run, prices: &OwnPrices) -> Section {
    let history = MaskedHistory::new(std::mem::take(&mut run.history));
    let figures = &Figures::new(&run.comparison, prices);
    let Comparison { ours, baseline, .. } = &run.comparison;
    let cost = match figures.in_dollars {
        true => format!(
            "; {} against {} ({})",
            figures.amount(ours.billed.dollars),
            figures.amount(baseline.billed.dollars),
            figures.baseline_names().0
        ),
        false => String::new(),
    };
    Section {
        name: escape(name),
        brief: format!(
            "{}, {}{cost}",
            plural(ours.turns, "turn"),
            plural(ours.compactions, "compaction")
        ),
        body: [
            overview(figures),
            chart(&run),
            compactions(&run, &history),
            messages(&run, &history),
        ]
        .concat(),
    }
}

fn overview(figures: &Figures<'_>) -> String {
    let head = COLUMNS.map(|name| format!("<th scope=col>{name}</th>")).concat();
    let row = |[name, cells @ ..]: [String; 7]| {
        format!(
            "<tr><th scope=row>{name}</th>{}</tr>\n",
            cells.map(|cell| format!("<td>{cell}</td>")).concat()
        )
    };
    let rows = String::from_iter(figures.rows().into_iter().map(row));
    format!(
        "<div class=wide><table class=figures><tr>{head}</tr>\n{rows}</table></div>\n<p class=notes>{}</p>\n{}",
        escape(&notes(figures).join("\n")).replace('\n', "<br>"),
        plot(figures)
    )
}

/// The plot's edges, in the picture's units.
const LEFT: f64 = 10.0;
const RIGHT: f64 = 860.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = 230.0;

fn chart(Run { turns, report, .. }: &Run) -> String {
    if turns.is_empty() {
        return "<p>The model never replies in this conversation.</p>\n".into();
    }
    let largest = turns.iter().map(|turn| turn.tally.sent).fold(1, u64::max);
    // A max far above every prompt, as the model's limit may be, would flatten the bars.
    let shows_max = report.max / 4 <= largest;
    let highest = largest.max(if shows_max { report.max } else { 0 }) as f64 * 1.08;
    let y = |tokens: u64| BOTTOM - (BOTTOM - TOP) * tokens as f64 / highest;
    let step = (RIGHT - LEFT) / turns.len() as f64;
    let bar = |(at, Played { tally, .. }): (usize, &Played)| {
        let (x, width) = (LEFT + step * (at as f64 + 0.1), step * 0.8);
        let block = |class: &str, top: f64, bottom: f64| {
            format!(
                r#"<rect class="{class}" x="{x:.2}" y="{top:.1}" width="{width:.2}" height="{:.1}"/>"#,
                bottom - top
            )
        };
        let (middle, turn) = (x + width / 2.0, at + 1);
        let hits = tally.cached - tally.missed;
        let (sent, cached) = (y(tally.sent), y(hits));
        let mut parts = block("cached", cached, BOTTOM) + &block("uncached", sent, cached);
        if tally.compactions > 0 {
            parts += &format!(r#"<circle cx="{middle:.2}" cy="{}" r="3"/>"#, BOTTOM + 8.0);
        }
        if at % turns.len().div_ceil(24) == 0 {
            parts += &format!(
                r#"<text x="{middle:.2}" y="{}" text-anchor="middle">{turn}</text>"#,
                BOTTOM + 27.0
            );
        }
        format!(
            "<g><title>turn {turn}: {} tokens, {} cached</title>{parts}</g>\n",
            number(tally.sent),
            number(hits)
        )
    };
    let threshold = |name: &str, tokens: u64, nudge: f64| {
        let y = y(tokens);
        format!(
            r#"<line x1="{LEFT}" x2="{RIGHT}" y1="{y:.1}" y2="{y:.1}"/><text x="{}" y="{:.1}">{name} {}</text>"#,
            RIGHT + 8.0,
            y + nudge,
            number(tokens),
        )
    };
    let thresholds = match shows_max {
        true => threshold("max", report.max, 0.0) + &threshold("target", report.target, 11.0),
        false => threshold("largest", largest, 4.0),
    };
    format!(
        "<h3>Prompt size at each turn</h3>\n\
         <p class=key><i class=cached></i> cached <i class=uncached></i> uncached <b>●</b> compaction</p>\n\
         <svg viewBox=\"0 0 960 265\" role=img aria-label=\"Prompt size at each turn\">\n{}{thresholds}</svg>\n",
        String::from_iter(turns.iter().enumerate().map(bar)),
    )
}

fn compactions(run: &Run, history: &MaskedHistory) -> String {
    let mut first = true;
    let mut entries = String::new();
    for (turn, Played { tally, left, summary, forgotten, .. }) in (1..).zip(&run.turns) {
        if tally.compactions > 0 {
            let line = format!(
                "Turn {turn}: took out {}, for a prompt of {}",
                plural(left.len(), "message"),
                plural(tally.sent, "token")
            );
            let open = if first { " open" } else { "" };
            first &= summary.is_none();
            entries += &match summary {
                Some(text) => format!(
                    "<details{open}><summary>{line}</summary><pre>{}</pre></details>\n",
                    escape(text)
                ),
                None => format!("<p>{line}</p>\n"),
            };
        }
        if !forgotten.is_empty() {
            let shown = |value: &String| match history.is_secret(value) {
                true => "a secret".into(),
                false => escape(value),
            };
            entries += &format!(
                "<p class=lost>Turn {turn} used what its prompt lacked: {}</p>\n",
                Vec::from_iter(forgotten.iter().map(shown)).join(", ")
            );
        }
    }
    if entries.is_empty() {
        entries
    } else {
        format!("<h3>Compactions and summaries</h3>\n{entries}")
    }
}

fn messages(run: &Run, history: &MaskedHistory) -> String {
    let left = (1..)
        .zip(&run.turns)
        .flat_map(|(turn, played)| played.left.iter().map(move |at| (*at, turn)));
    let left: HashMap<usize, usize> = left.collect();
    let row = |Outcome { position, role, tokens, fate, reason, .. }: &Outcome| {
        let when = left.get(position).map(|turn| format!(" at turn {turn}")).unwrap_or_default();
        let text = history
            .messages
            .get(*position)
            .map(|message| excerpt(message, 160))
            .unwrap_or_default();
        format!(
            "<tr><td>{}</td><td>{role}</td><td>{}</td><td><span class={fate}>{fate}</span>{when}<br><small>{}</small></td><td>{}</td></tr>\n",
            position + 1,
            number(tokens),
            escape(reason),
            escape(&text),
        )
    };
    format!(
        "<h3>What became of each message</h3>\n<div class=wide><table class=messages>\
         <tr><th>#</th><th>role</th><th>tokens</th><th>in the end</th><th>text</th></tr>\n{}</table></div>\n",
        String::from_iter(run.report.messages.iter().map(row)),
    )
}

fn escape(text: &str) -> String {
    let escape = |c: char| match c {
        '&' | '<' | '>' | '"' | '\'' => format!("&#{};", c as u32),
        _ if c.is_control() && !c.is_whitespace() => char::REPLACEMENT_CHARACTER.into(),
        _ => c.into(),
    };
    mask_secrets(text).chars().map(escape).collect()
}
