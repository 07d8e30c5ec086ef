//! A replay as one page that needs nothing else. All that came from outside passes [`escape`].

use std::collections::HashMap;

use history_core::Outcome;

use super::run::{Played, Run};
use super::tally::{COLUMNS, Comparison, Prices};
use crate::count::excerpt;
use crate::terminal::{number, plural};

pub fn page(sections: &str, all: Option<&Comparison>, prices: &Prices) -> String {
    let all = all.map(|all| format!("<h2>All conversations</h2>\n{}", table(all, prices)));
    let (start, end) = include_str!("page.html").split_once("<!-- body -->").unwrap_or_default();
    [start, &all.unwrap_or_default(), sections, end].concat()
}

pub fn section(name: &str, run: &Run, prices: &Prices) -> String {
    let (name, table) = (escape(name), table(&run.comparison, prices));
    format!(
        "<section>\n<h2>{name}</h2>\n{table}{}{}{}</section>\n",
        chart(run),
        compactions(run),
        messages(run)
    )
}

fn table(comparison: &Comparison, prices: &Prices) -> String {
    let head = COLUMNS.map(|name| format!("<th scope=col>{name}</th>")).concat();
    let row = |[name, cells @ ..]: [String; 7]| {
        format!(
            "<tr><th scope=row>{name}</th>{}</tr>\n",
            cells.map(|cell| format!("<td>{cell}</td>")).concat()
        )
    };
    let rows = comparison.rows(prices).map(row).concat();
    format!("<div class=wide><table class=figures><tr>{head}</tr>\n{rows}</table></div>\n")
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
    let highest = turns.iter().map(|turn| turn.tally.sent).fold(report.max, u64::max) as f64 * 1.08;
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
        let (sent, cached) = (y(tally.sent), y(tally.cached));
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
            number(tally.cached)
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
    format!(
        "<h3>Prompt size at each turn</h3>\n\
         <p class=key><i class=cached></i> cached <i class=uncached></i> uncached <b>●</b> compaction</p>\n\
         <svg viewBox=\"0 0 960 265\" role=img aria-label=\"Prompt size at each turn\">\n{}{}{}</svg>\n",
        String::from_iter(turns.iter().enumerate().map(bar)),
        threshold("max", report.max, 0.0),
        threshold("target", report.target, 11.0),
    )
}

fn compactions(run: &Run) -> String {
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
            entries += &format!(
                "<p class=lost>Turn {turn} used what its prompt lacked: {}</p>\n",
                escape(&forgotten.join(", "))
            );
        }
    }
    if entries.is_empty() {
        entries
    } else {
        format!("<h3>Compactions and summaries</h3>\n{entries}")
    }
}

fn messages(run: &Run) -> String {
    let left = (1..)
        .zip(&run.turns)
        .flat_map(|(turn, played)| played.left.iter().map(move |at| (*at, turn)));
    let left: HashMap<usize, usize> = left.collect();
    let row = |Outcome { position, role, tokens, fate, reason, .. }: &Outcome| {
        let when = left.get(position).map(|turn| format!(" at turn {turn}")).unwrap_or_default();
        let text =
            run.history.get(*position).map(|message| excerpt(message, 160)).unwrap_or_default();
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
    text.chars().map(escape).collect()
}
