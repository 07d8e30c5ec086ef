//! Puts the user's words, and the model's, in the order in which they deserve a place.
//!
//! Each piece is due after some number of bytes. So all messages get their start before any gets
//! its middle, and a short one is whole long before a long one.

use std::collections::{HashMap, HashSet};

use history_core::{Part, Role};

use super::terms::terms;
use super::{Fact, Item, Note, Pick, Record, Source, extract};
use crate::Quote;

/// The task's bytes for each byte of a later request.
const TASK_PACE: f32 = 8.0;
/// Bytes from a request's start for each from its end, where its conditions tend to be.
const START_PACE: usize = 4;
/// So many bytes of a request or a reply are due together, since fewer seldom make sense alone.
const REQUEST_START: usize = 200;
const REPLY_START: usize = 300;
/// The latest reply and a passing remark wait this many times as long as other replies.
const LATEST_DELAY: f32 = 0.3;
const REMARK_DELAY: f32 = 2.0;
/// A remark of this many bytes likely holds a finding. It waits `REMARK_WAIT` bytes for its turn,
/// and a shorter one, such as "Let me look", waits longer in proportion.
const FULL_REMARK: usize = 500;
const REMARK_WAIT: f32 = 400.0;
/// A remark ages over this many steps as a reply does over one turn.
const STEPS_PER_TURN: usize = 8;

/// The user's words with their sizes. The task is well ahead of the rest, and newer before older.
/// What is said in words that other requests lack comes early, so a rule outlasts routine.
pub(super) fn requests(notes: &[Note], visible: &[Quote<'_>]) -> Vec<(Pick, usize)> {
    let shown =
        visible.iter().filter(|quote| quote.role == Role::User).flat_map(|quote| &quote.parts);
    let shown = HashSet::<Record>::from_iter(shown.filter_map(|part| match part {
        Part::Text(text) => Some(extract::quotation(text)),
        _ => None,
    }));
    let is_request = |(_, note): &(usize, &Note)| {
        matches!(note.source, Source::User | Source::FedBack | Source::Relayed(_))
    };
    let said = Vec::from_iter(notes.iter().enumerate().filter(is_request));
    let usage = Usage::of(said.iter().map(|(_, note)| *note));

    let held = notes.iter().enumerate().filter(|(_, note)| matches!(note.source, Source::Held(_)));
    let mut pieces =
        Vec::from_iter(held.map(|(note, _)| (0.0, Pick { note, item: Item::Opening }, 0)));
    for (nth, &(at, note)) in
        said.iter().enumerate().filter(|(_, it)| !it.1.records.iter().all(|it| shown.contains(it)))
    {
        let delay = match nth {
            0 => 1.0 / TASK_PACE,
            _ => ageing(said.len() - 1 - nth) / usage.novelty(note),
        };
        let first = note.facts().next().map_or(0, Fact::size);
        for piece in Piece::all_of(at, note) {
            let depth = piece.before.min(first + piece.after * START_PACE) + piece.size;
            pieces.push((depth.max(REQUEST_START) as f32 * delay, piece.pick, piece.size));
        }
    }
    in_order(pieces)
}

/// The model's words with their sizes. A reply that ends a turn holds its findings and decisions,
/// and the latest is what the user is answering. A remark on the way counts if it says much.
pub(super) fn replies(notes: &[Note], is_roomy: bool) -> Vec<(Pick, usize)> {
    let (mut pieces, mut later) = (Vec::new(), 0);
    for (at, note) in notes.iter().enumerate().rev() {
        let (wait, delay) = match note.source {
            Source::Reply if later == 0 => (0.0, LATEST_DELAY),
            Source::Reply | Source::Report(_) => (0.0, ageing(later)),
            Source::Remark if is_roomy || note.asks() => {
                let age = ageing((notes.len() - 1 - at) / STEPS_PER_TURN);
                let fullness = note.size().min(FULL_REMARK) as f32 / FULL_REMARK as f32;
                (REMARK_WAIT / fullness, REMARK_DELAY * age)
            }
            _ => continue,
        };
        later += usize::from(note.source == Source::Reply);
        let mut listed = 0;
        for piece in Piece::all_of(at, note) {
            // The user may answer with no more than "the second one".
            let is_choice = note.asks() && (piece.after == 0 || piece.opens_item);
            listed += if is_choice { piece.size } else { 0 };
            let in_order = (piece.before + piece.size).max(REPLY_START);
            // Where there is room for many replies, each needs its start to be understood.
            let depth = match (is_choice, is_roomy) {
                (true, true) => in_order.min(REPLY_START + listed),
                (true, false) => listed,
                (false, _) => in_order,
            };
            pieces.push(((wait + depth as f32) * delay, piece.pick, piece.size));
        }
    }
    in_order(pieces)
}

/// How much later a message is due that has this many newer ones after it.
fn ageing(newer: usize) -> f32 {
    (1.0 + newer as f32 / 8.0).sqrt()
}

fn in_order(mut pieces: Vec<(f32, Pick, usize)>) -> Vec<(Pick, usize)> {
    pieces.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    pieces.into_iter().map(|(_, pick, size)| (pick, size)).collect()
}

struct Piece {
    pick: Pick,
    size: usize,
    /// The bytes of its message on either side of it.
    before: usize,
    after: usize,
    /// Whether it is the start of an item in a list.
    opens_item: bool,
}

impl Piece {
    fn all_of(at: usize, note: &Note) -> impl Iterator<Item = Self> {
        let facts = note.records.first().map_or(&[][..], |record| &record.facts);
        let (whole, mut before) = (facts.iter().map(Fact::size).sum::<usize>(), 0);
        facts.iter().enumerate().map(move |(index, fact)| {
            let (pick, size) = (Pick { note: at, item: Item::Fact(0, index) }, fact.size());
            let opens_item = fact.text.lines().any(is_item);
            before += size;
            Self { pick, size, before: before - size, after: whole - before, opens_item }
        })
    }
}

/// Whether `line` starts with a bullet, or with a number or letter and a stop.
fn is_item(line: &str) -> bool {
    let mut marks = line.trim_start_matches(['#', ' ']).chars();
    matches!(
        (marks.next(), marks.next()),
        (Some('-' | '*' | '•'), Some(' ')) | (Some(_), Some('.' | ')' | '、'))
    )
}

/// For each term, how many of some notes have it.
struct Usage(HashMap<String, f32>);

impl Usage {
    fn of<'a>(notes: impl Iterator<Item = &'a Note>) -> Self {
        let mut counts = HashMap::new();
        notes.flat_map(distinct_terms).for_each(|term| *counts.entry(term).or_default() += 1.0);
        Self(counts)
    }

    /// 1 if no other note has any of this one's terms, and near 0 if all have them all.
    fn novelty(&self, note: &Note) -> f32 {
        let terms = distinct_terms(note);
        let sum: f32 = terms.iter().map(|term| 1.0 / self.0[term].sqrt()).sum();
        (sum + 0.5) / (terms.len() as f32 + 1.0)
    }
}

fn distinct_terms(note: &Note) -> Vec<String> {
    let mut terms =
        Vec::from_iter(note.authored().flat_map(terms).filter(|it| !it.contains(char::is_numeric)));
    terms.sort_unstable();
    terms.dedup();
    terms
}
