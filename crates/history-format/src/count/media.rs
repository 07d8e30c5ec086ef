//! Prices images, files and encrypted blobs, none of which the model reads as text.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD_NO_PAD;

use crate::item::Media;
use crate::json::Json;
use crate::model::{Family, Model};

/// Assumed of an image whose size cannot be read, such as one given by URL: a photograph.
const UNKNOWN_SIZE: Size = (2048, 1536);

/// Width and height.
type Size = (u64, u64);

pub(super) fn tokens(model: &Model, media: &Media<'_>) -> u64 {
    let bytes = decode(&media.data.text());
    let size = imagesize::blob_size(&bytes).ok().map(|it| (it.width as u64, it.height as u64));
    let size = size.filter(|(w, h)| [w, h].iter().all(|side| (1..1 << 24).contains(*side)));
    if media.is_image || size.is_some() {
        return image(model, size.unwrap_or(UNKNOWN_SIZE), &media.detail.text().to_lowercase());
    }
    // Gemini sees a page as an image; the others read its text as well.
    let page = if model.family == Family::Gemini { 560 } else { 2500 };
    let len = bytes.len() as u64;
    match std::str::from_utf8(&bytes) {
        _ if bytes.is_empty() => page,
        _ if bytes.starts_with(b"%PDF") => page * pages(&bytes).unwrap_or(len.div_ceil(50_000)),
        Ok(_) => len.div_ceil(3),
        // Sound, at 32 tokens a second and 128 kbit/s.
        Err(_) => len.div_ceil(500),
    }
}

/// The price of a string that is a data URL or a long run of base64.
pub(super) fn blob(model: &Model, json: Json<'_>) -> Option<u64> {
    let text = json.text();
    let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=-_".contains(&byte);
    let is_blob = text.len() >= 256 && payload(&text).bytes().all(is_base64);
    is_blob.then(|| tokens(model, &Media { data: json, ..Media::default() }))
}

fn image(model: &Model, size: Size, detail: &str) -> u64 {
    match model.family {
        Family::Claude if model.before(Family::Claude, (4, 7)) => {
            patches(fit(size, 1568), 28, 1568)
        }
        Family::Claude => patches(fit(size, 2576), 28, 4784),
        Family::Gemini if model.before(Family::Gemini, (3, 0)) => gemini_tiles(size) * 258,
        Family::Gemini if detail.ends_with("ultra_high") => 2240,
        Family::Gemini if detail.ends_with("medium") => 560,
        Family::Gemini if detail.ends_with("low") => 280,
        Family::Gemini => 1120,
        _ => openai(model, size, detail),
    }
}

fn openai(model: &Model, size: Size, detail: &str) -> u64 {
    let is_small = model.is("mini") || model.is("nano");
    let is_recent = model.since(Family::Gpt, (5, 2));
    let percent = match () {
        () if model.is("nano") => Some(246),
        () if model.is("o4-mini") => Some(172),
        () if is_small && model.since(Family::Gpt, (4, 1)) => Some(162),
        () => is_recent.then_some(120),
    };
    if let Some(percent) = percent {
        let (edge, budget) = match detail {
            "low" if is_recent => (512, 256),
            "original" => (6000, 10_000),
            _ => (2048, if is_small { 1536 } else { 2500 }),
        };
        return (patches(fit(size, edge), 32, budget) * percent).div_ceil(100);
    }
    let (base, tile) = match model.family {
        Family::OSeries => (75, 150),
        _ if model.is("4o-mini") => (2833, 5667),
        _ if model.since(Family::Gpt, (5, 0)) => (70, 140),
        _ => (85, 170),
    };
    let (width, height) = fit(size, 2048);
    let (width, height) = shrink((width, height), 768, width.min(height));
    base + if detail == "low" { 0 } else { tile * width.div_ceil(512) * height.div_ceil(512) }
}

/// An image with too many is scaled down until they fit, so the budget is the most it costs.
fn patches((width, height): Size, side: u64, budget: u64) -> u64 {
    (width.div_ceil(side) * height.div_ceil(side)).min(budget)
}

fn gemini_tiles((width, height): Size) -> u64 {
    if width.max(height) <= 384 {
        return 1;
    }
    let (width, height) = fit((width, height), 3072);
    let side = (width.min(height) * 2 / 3).clamp(256, 768);
    width.div_ceil(side) * height.div_ceil(side)
}

fn fit(size: Size, edge: u64) -> Size {
    shrink(size, edge, size.0.max(size.1))
}

/// Scales by `to / from`, but never up.
fn shrink((width, height): Size, to: u64, from: u64) -> Size {
    let scale = |side: u64| (side * to.min(from) / from).max(1);
    (scale(width), scale(height))
}

/// The page objects of a PDF, unless they are compressed.
fn pages(pdf: &[u8]) -> Option<u64> {
    let is_page = |it: &&[u8]| it.starts_with(b"/Page") && !it[5].is_ascii_alphabetic();
    Some(pdf.windows(6).filter(is_page).count() as u64).filter(|pages| *pages > 0)
}

fn payload(data: &str) -> &str {
    let url = data.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,"));
    url.map_or(data, |(_, payload)| payload)
}

/// The bytes of base64 in either alphabet, or none if it is something else, such as a URL.
fn decode(data: &str) -> Vec<u8> {
    let standard = payload(data).bytes().filter_map(|byte| match byte {
        b'-' => Some(b'+'),
        b'_' => Some(b'/'),
        b'=' | b'\n' | b'\r' => None,
        byte => Some(byte),
    });
    let standard = Vec::from_iter(standard);
    let whole = &standard[..standard.len() / 4 * 4];
    STANDARD_NO_PAD.decode(&standard).or_else(|_| STANDARD_NO_PAD.decode(whole)).unwrap_or_default()
}
