//! Puts the pieces of some notes in the order in which they deserve a place.
//!
//! There is one rule. A piece's cost is how many bytes deep it lies in its note, times the note's
//! age, divided by the piece's [weight](super::weight). The cheapest come first. So every note gets
//! its start before any gets its middle, and an old note is shorter than a new one of its kind.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use history_core::Role;

use super::note::{Kind, Note, Piece};
use super::weight::{self, REPLY, REQUEST, Topics};
use crate::Quote;
use crate::words::{is_value, names_in, rarity, terms, words};

/// So many bytes at the start of a note cost the same, since fewer seldom make sense alone.
pub(super) const START: usize = 200;
/// A byte at the end of a text is as deep as this many at its start. Conclusions and conditions
/// tend to come last.
const END_DEPTH: usize = 4;
/// The task, and a report's sentence that names something, count as this many times less deep.
const AHEAD: usize = 8;
/// The bytes of a reply beyond which the rest is [filler](Choice::is_filler). For a lighter piece
/// they are fewer.
const DEEPEST: f32 = 3_000.0;
/// A call or a part of a result that only repeats what is shown costs this many times as much.
const REPEAT: f32 = 16.0;
/// The number of later messages at which a call's [`age`] has doubled.
const AGEING: f32 = 50.0;

/// Something to show.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    pub note: usize,
    /// `None` stands for a call without any more of its result than the outcome.
    pub piece: Option<usize>,
    /// About the bytes that it adds.
    pub size: usize,
    /// Whether it lies so deep in its note that a large record leaves it out whatever the room,
    /// since every token is billed on every turn.
    pub is_filler: bool,
    cost: f32,
}

/// All that may be shown of `notes`, the best first. `visible` are the messages that stay in the
/// prompt, whose values the record need not repeat.
pub(super) fn order<'a>(notes: &'a [Note], visible: &[Quote<'a>]) -> Vec<Choice> {
    let newest = notes.iter().map(|note| note.position).max().unwrap_or(0);
    let (topics, requests) = (Topics::of(notes, visible), request_factors(notes, newest));

    let asked = names_of_the_user(notes, visible);
    let mut choices = Vec::new();
    for (at, note) in notes.iter().enumerate() {
        let mut factor = requests.get(&at).copied().unwrap_or_else(|| age(note, newest));

        // A call on something that the user has named counts double.
        if note.kind == Kind::Call && names_in(&note.label).any(|it| asked.contains(it)) {
            factor /= 2.0;
        }
        for choice in choices_in(at, note, &topics) {
            let piece = choice.piece.map(|index| &note.pieces[index]);
            // A question costs no more than its answer, and comes ahead of it in a tie.
            let factor = match (piece, requests.get(&(at + 1))) {
                (Some(Piece::Question(_)), Some(answer)) => *answer,
                _ => factor,
            };
            choices.push(Choice { cost: choice.cost * factor, ..choice });
        }
    }
    choices.sort_by(|a, b| a.cost.total_cmp(&b.cost));
    put_off_repeats(&mut choices, notes, visible);
    choices.sort_by(|a, b| a.cost.total_cmp(&b.cost));
    choices
}

/// The ids, paths and other names in the user's words.
fn names_of_the_user<'a>(notes: &'a [Note], visible: &[Quote<'a>]) -> HashSet<&'a str> {
    let noted = notes.iter().filter(|note| note.kind == Kind::Request).flat_map(|it| &it.pieces);
    let visible = visible.iter().filter(|it| it.role == Role::User).flat_map(Quote::texts);
    noted.map(Piece::text).chain(visible).flat_map(names_in).collect()
}

/// The one measure of age. It is 1 for the newest note, and grows with the root of the number of
/// messages since. For a call it grows with that number itself, since what a tool returned goes stale
/// sooner than what was said.
fn age(note: &Note, newest: usize) -> f32 {
    let age = 1.0 + (newest - note.position) as f32 / AGEING;
    if note.kind == Kind::Call { age } else { age.sqrt() }
}

/// What takes the place of [`age`] for each of the user's notes, by its index. The first is the
/// task, which is well ahead. Another costs more the more its terms are those of other requests, so
/// that a rule outlasts routine.
fn request_factors(notes: &[Note], newest: usize) -> HashMap<usize, f32> {
    let (mut requests, mut having) = (Vec::new(), HashMap::<Cow<'_, str>, usize>::new());
    for (at, note) in notes.iter().enumerate().filter(|(_, note)| note.kind == Kind::Request) {
        let all = note.pieces.iter().flat_map(|piece| terms(piece.text()));
        let mut distinct = Vec::from_iter(all.filter(|term| !term.contains(char::is_numeric)));
        distinct.sort_unstable();
        distinct.dedup();
        for term in &distinct {
            *having.entry(term.clone()).or_default() += 1;
        }
        requests.push((at, distinct));
    }
    let rarest = rarity(1, requests.len());
    let factor = |(nth, (at, distinct)): (usize, &(usize, Vec<Cow<'_, str>>))| {
        let bits: f32 = distinct.iter().map(|term| rarity(having[term], requests.len())).sum();
        let routine = if distinct.is_empty() { 1.0 } else { rarest * distinct.len() as f32 / bits };
        (*at, if nth == 0 { 1.0 / AHEAD as f32 } else { age(&notes[*at], newest) * routine })
    };
    requests.iter().enumerate().map(factor).collect()
}

/// What can be shown of `note`, which has the index `at`, with the costs of a new note.
fn choices_in(at: usize, note: &Note, topics: &Topics<'_>) -> Vec<Choice> {
    let mut choices = Vec::new();
    if note.kind == Kind::Call {
        let outcomes = note.pieces.iter().filter(|piece| matches!(piece, Piece::Outcome(_)));
        let size = note.label.len() + outcomes.map(|it| it.text().len()).sum::<usize>();
        let cost = size.max(START) as f32 / weight::of_call(note);
        choices.push(Choice { note: at, piece: None, size, is_filler: false, cost });
    }
    let weights = weight::of_pieces(note, topics);
    let (mut bytes, mut bytes_of_names) = (choices.first().map_or(0, |call| call.size), 0);
    let mut fields_by_key = HashMap::<&str, usize>::new();
    for index in reading_order(note, &weights) {
        let (piece, weight) = (&note.pieces[index], weights[index]);
        let size = piece.text().len();
        // Names can be shown without their call, so they have a depth of their own.
        let bytes = if let Piece::Name(_) = piece { &mut bytes_of_names } else { &mut bytes };
        *bytes += size;
        let depth = match piece {
            Piece::Question(_) => START,
            // One of a long list is less likely to be wanted than the only field with its key.
            Piece::Object(_) | Piece::Field(_) => {
                let alike = fields_by_key.entry(piece.key()).or_default();
                *alike += 1;
                (START + START * *alike).max(*bytes / 2) / 2
            }
            _ => START.max(*bytes),
        };
        let is_filler =
            weight != REQUEST && *bytes as f32 > DEEPEST * (weight / REPLY).min(1.0).sqrt();
        let cost = depth as f32 / weight;
        choices.push(Choice { note: at, piece: Some(index), size, is_filler, cost });
    }
    choices
}

/// The indexes of a note's pieces, from the one that is least deep to the one that is deepest.
///
/// The weightier pieces go first, and a text is read from both ends. In a report, the sentences
/// that name something go ahead of others, since its first and last words are often boilerplate.
fn reading_order(note: &Note, weights: &[f32]) -> Vec<usize> {
    let total: usize = note.pieces.iter().map(|piece| piece.text().len()).sum();
    let (mut order, mut before) = (Vec::new(), 0);
    for (index, piece) in note.pieces.iter().enumerate() {
        let from_end = START + (total - before) * END_DEPTH;
        let is_finding = note.kind == Kind::Report && names_in(piece.text()).next().is_some();
        if !matches!(piece, Piece::Gap | Piece::Outcome(_)) {
            order.push((index, before.min(from_end) / if is_finding { AHEAD } else { 1 }));
        }
        before += piece.text().len();
    }
    order.sort_by(|a, b| weights[b.0].total_cmp(&weights[a.0]).then(a.1.cmp(&b.1)));
    order.into_iter().map(|(index, _)| index).collect()
}

/// Raises the cost of each call that is shown ahead of itself, and of each part of a result whose
/// names all are. A [`Piece::Name`] or a [`Piece::Line`] that adds no name is removed.
fn put_off_repeats<'a>(choices: &mut Vec<Choice>, notes: &'a [Note], visible: &[Quote<'a>]) {
    let mut shown = HashSet::<&str>::new();
    shown.extend(visible.iter().flat_map(Quote::texts).flat_map(names_and_paths));
    let mut calls = HashSet::new();
    choices.retain_mut(|choice| {
        let note = &notes[choice.note];
        let Some(piece) = choice.piece.map(|index| &note.pieces[index]) else {
            shown.extend(names_and_paths(&note.label));
            if !calls.insert(&note.label) {
                choice.cost *= REPEAT;
            }
            return true;
        };
        let (mut has_any, mut has_new) = (false, false);
        for name in names_and_paths(piece.value()) {
            has_any = true;
            has_new |= !shown.contains(name);
            if !choice.is_filler {
                shown.insert(name);
            }
        }
        if note.kind == Kind::Call && has_any && !has_new {
            choice.cost *= REPEAT;
        }
        match piece {
            Piece::Name(_) => has_new,
            Piece::Line(_) => has_new || !has_any,
            _ => true,
        }
    });
}

/// A file's name does not tell where the file is, so a path counts beside its steps.
fn names_and_paths(text: &str) -> impl Iterator<Item = &str> {
    let paths = words(text).filter(|word| word.contains('/') && is_value(word));
    names_in(text).chain(paths.map(|path| path.split(':').next().unwrap_or(path)))
}
