//! The status page: figures and plots, with no script and no outside file.

use crate::ledger::{Curve, Point, Row};
use crate::{Proxy, Totals, lock};

pub(super) fn render(proxy: &Proxy) -> String {
    let (totals, curve, rows) = {
        let ledger = lock(&proxy.ledger);
        (ledger.totals, ledger.curve.clone(), ledger.conversations.clone())
    };
    let mut html = String::new();
    if proxy.settings.observes {
        html += "<p><strong>Only observing:</strong> no request is changed. \
                 This is what compacting would have done.</p>";
    }
    html += &section("All conversations", &totals, &curve);
    if totals.passed > 0 {
        html += &format!("<p>Requests that went on as they came: {}.</p>", number(totals.passed));
    }
    for Row { number, label, totals, curve } in rows.iter().rev() {
        let title = format!("Conversation {number} <small>{}</small>", escape(label));
        html += &section(&title, totals, curve);
    }
    include_str!("page.html").replace("{sections}", &html)
}

fn section(title: &str, totals: &Totals, curve: &Curve) -> String {
    let signed = |amount: f64, text: String| if amount < 0.0 { format!("−{text}") } else { text };
    let (saved, share) = (totals.cost_received - totals.cost_sent, totals.share_saved());
    let hits = 100.0 * totals.tokens_cached as f64 / totals.tokens_reported as f64;
    let dollars = totals.dollars_saved.map(|it| signed(it, format!("${:.2}", it.abs())));
    let figures = [
        ("Requests", number(totals.requests)),
        ("Compactions", number(totals.compactions)),
        ("Too long for the model", number(totals.over_limit)),
        ("Tokens received", number(totals.tokens_received)),
        ("Tokens sent", number(totals.tokens_sent)),
        (
            "Cache hits",
            if hits.is_finite() { format!("{hits:.0}%") } else { "not reported".into() },
        ),
        ("Net tokens saved (estimate)", signed(saved, number(saved.abs().round() as u64))),
        ("Bill saved (estimate)", signed(share, format!("{:.0}%", 100.0 * share.abs()))),
        ("Money saved (estimate)", dollars.unwrap_or("no price known".into())),
    ];
    let figures =
        figures.map(|(name, value)| format!("<div><dt>{name}</dt><dd>{value}</dd></div>"));
    format!(
        "<section><h2>{title}</h2><dl>{}</dl>{}</section>",
        figures.concat(),
        plot(&curve.points)
    )
}

fn plot(points: &[Point]) -> String {
    let Some(latest) = points.last() else {
        return "<p>No request to a model has been answered yet.</p>".into();
    };
    let top = points.iter().map(|point| point.whole.max(point.sent)).max().unwrap_or(0).max(1);
    let x = |index: usize| 1000.0 * index as f64 / (points.len() - 1).max(1) as f64;
    let line = |class: &str, tokens: fn(&Point) -> u64| {
        let y = |point: &Point| 100.0 - 100.0 * tokens(point) as f64 / top as f64;
        // The first point is given twice, so that a single turn shows as a dot.
        let places = points.iter().enumerate().take(1).chain(points.iter().enumerate());
        let places = places.map(|(index, point)| format!("{:.1},{:.1} ", x(index), y(point)));
        format!(r#"<polyline class="{class}" points="{}"/>"#, String::from_iter(places))
    };
    let compactions = points.iter().enumerate().filter(|(_, point)| point.has_compacted);
    let ticks = String::from_iter(compactions.map(|(index, _)| format!("M{:.1} 92v8", x(index))));
    format!(
        r#"<figure><svg viewBox="0 0 1000 100" preserveAspectRatio="none" role="img" aria-label="The prompt's size by turn"><path class="compactions" d="{ticks}"/>{}{}</svg>
<figcaption>Tokens by turn, from 0 to {}. Dotted: received, lately {}. Solid: sent, lately {}. Ticks: compactions.</figcaption></figure>"#,
        line("whole", |point| point.whole),
        line("sent", |point| point.sent),
        number(top),
        number(latest.whole),
        number(latest.sent),
    )
}

/// `12,345`
fn number(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", self::number(number / 1000), number % 1000),
    }
}

/// For the text of an element. It is not enough for an attribute.
fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
