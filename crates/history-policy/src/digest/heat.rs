//! Puts the excerpts in the order in which they deserve a place.
//!
//! An agent goes on with what it has just been working on. So a name or a file is hot if the model
//! or the user has lately used it, and an excerpt is worth as much as it and its file are hot.

use std::collections::{HashMap, HashSet};

use history_core::Part;

use super::excerpts::{Excerpt, TELLING_LINE};
use super::greedy::{self, Greedy};
use super::{Item, Note, Pick, Source};
use crate::shapes::{self, is_coined};
use crate::{Quote, text};

// The weights are rough on purpose: they say what matters more, not by exactly how much.

/// How many steps back the use of a name counts half, and how many an excerpt does.
const USE_HALF_LIFE: f32 = 6.0;
const EXCERPT_HALF_LIFE: f32 = 30.0;
/// How far the heat of its file lifts an excerpt.
const HOT_FILE: f32 = 3.0;
/// What the model wrote itself, beside what it read.
const SENT: f32 = 2.0;
/// A plain word, beside a name that somebody made up.
const PLAIN_WORD: f32 = 0.3;
/// What it is worth to show a made-up name somewhere, for its heat and for its excerpt's interest.
const HOT_NAME: f32 = 3.0;
const ANY_NAME: f32 = 0.5;
/// This many bytes of any text are worth as much as one hot and rare name.
const BYTES_PER_NAME: f32 = 200.0;
/// The bytes that any excerpt costs in its fence, so that the tiniest do not always win.
const OVERHEAD: f32 = 40.0;
/// Once a result has been given this many bytes, the rest of it is worth half.
const SATED: f32 = 12_000.0;
/// What is worth less than this for each byte is left out even if there is room, as all is billed.
const FLOOR: f32 = 0.002;

pub(super) fn order(notes: &[Note], visible: &[Quote<'_>]) -> Vec<(Pick, usize)> {
    let texts = visible_texts(visible);
    let mut heat = Heat::default();
    let steps = texts.last().map_or(0, |(step, ..)| *step);
    for (at, note) in notes.iter().enumerate() {
        heat.hear(note.authored(), warmth(steps + notes.len() - at));
    }
    let (mut lines, mut names) = (HashSet::new(), HashSet::new());
    for (step, is_authored, text) in &texts {
        if *is_authored {
            heat.hear([&**text].into_iter(), warmth(steps - step));
        }
        lines.extend(text.lines().map(|line| shapes::unnumbered(line).1.trim()));
        names.extend(shapes::names(text));
    }

    let candidates = candidates(notes, &heat, steps);
    let mut ranking = Ranking { candidates, lines, names, taken: HashMap::new() };
    let order = greedy::order(&mut ranking);
    order.into_iter().map(|at| &ranking.candidates[at]).map(|it| (it.pick, it.size)).collect()
}

/// Each text that the prompt has, with the number of its step, and whether it is anyone's own
/// words rather than a tool's.
fn visible_texts(visible: &[Quote<'_>]) -> Vec<(usize, bool, String)> {
    let (mut texts, mut step) = (Vec::new(), 0);
    for quote in visible {
        for part in &quote.parts {
            let (is_authored, own) = match *part {
                Part::Text(text) => (quote.role != history_core::Role::System, vec![text.into()]),
                Part::Call { arguments, .. } => (true, shapes::strings(arguments)),
                Part::Result { text, .. } => (false, shapes::strings(text)),
                _ => continue,
            };
            step += usize::from(is_authored);
            texts.push((step, is_authored, own.join("\n")));
        }
    }
    texts
}

/// How much a use counts that lies this many steps back.
fn warmth(age: usize) -> f32 {
    1.0 / (1.0 + age as f32 / USE_HALF_LIFE)
}

#[derive(Default)]
struct Heat<'a> {
    names: HashMap<&'a str, f32>,
    files: HashMap<&'a str, f32>,
}

impl<'a> Heat<'a> {
    fn hear(&mut self, texts: impl Iterator<Item = &'a str> + Clone, warmth: f32) {
        for name in HashSet::<&str>::from_iter(texts.clone().flat_map(shapes::names)) {
            *self.names.entry(name).or_default() += warmth;
        }
        for file in HashSet::<&str>::from_iter(texts.flat_map(shapes::files)) {
            *self.files.entry(file).or_default() += warmth;
        }
    }
}

struct Candidate<'a> {
    pick: Pick,
    size: usize,
    /// What its note's line costs, if no other excerpt has brought that.
    opening: usize,
    lines: Vec<&'a str>,
    /// What it is worth to have these lines to quote.
    own: f32,
    /// The names in it that could not be guessed, each with what it is worth to be shown somewhere.
    names: Vec<(&'a str, f32)>,
}

fn candidates<'a>(notes: &'a [Note], heat: &Heat<'_>, later_steps: usize) -> Vec<Candidate<'a>> {
    let distinct = |excerpt: &'a Excerpt| {
        let mut names = Vec::from_iter(shapes::names(&excerpt.text));
        names.sort_unstable();
        names.dedup();
        names
    };
    let all = Vec::from_iter(notes.iter().flat_map(|note| &note.excerpts).map(distinct));
    let mut spread = HashMap::<&str, f32>::new();
    all.iter().flatten().for_each(|name| *spread.entry(name).or_default() += 1.0);
    let count = all.len() as f32 + 1.0;

    let (mut all, mut candidates) = (all.into_iter(), Vec::new());
    for (at, note) in notes.iter().enumerate() {
        let Source::Call { arguments, .. } = &note.source else { continue };
        let files = shapes::files(arguments).filter_map(|file| heat.files.get(file).copied());
        let file = files.fold(0.0, f32::max);
        let age = (later_steps + notes.len() - at) as f32;
        let recency = 1.0 / (1.0 + age / EXCERPT_HALF_LIFE);
        let interest = recency * (1.0 + HOT_FILE * file.sqrt());
        // One of many passages is less likely to be wanted than one of a few.
        let crowd = (note.excerpts.len() as f32 + 4.0).sqrt().sqrt();
        for ((index, excerpt), names) in note.excerpts.iter().enumerate().zip(&mut all) {
            let interest = interest / crowd * if excerpt.sent { SENT } else { 1.0 };
            let heat = |name: &str| heat.names.get(name).map_or(0.0, |heat| heat.sqrt());
            let rarity = |name: &str| text::log2(count / spread[name]) / text::log2(count + 1.0);
            let about: f32 = names
                .iter()
                .map(|name| {
                    heat(name) * rarity(name) * if is_coined(name) { 1.0 } else { PLAIN_WORD }
                })
                .sum();
            let coined = names.iter().filter(|name| is_coined(name));
            let worth = |name: &str| {
                HOT_NAME * heat(name) + ANY_NAME * interest * spread[name].sqrt().sqrt()
            };
            candidates.push(Candidate {
                pick: Pick { note: at, item: Item::Excerpt(index) },
                size: excerpt.text.len(),
                opening: note.source.size(),
                lines: excerpt
                    .text
                    .lines()
                    .map(str::trim)
                    .filter(|it| it.len() >= TELLING_LINE)
                    .collect(),
                own: interest * (excerpt.text.len() as f32 / BYTES_PER_NAME + about),
                names: coined.map(|name| (*name, worth(name))).collect(),
            });
        }
    }
    candidates
}

struct Ranking<'a> {
    candidates: Vec<Candidate<'a>>,
    /// What the prompt shows already.
    lines: HashSet<&'a str>,
    names: HashSet<&'a str>,
    /// The bytes that each note has been given.
    taken: HashMap<usize, usize>,
}

impl Greedy for Ranking<'_> {
    fn len(&self) -> usize {
        self.candidates.len()
    }

    fn worth(&self, at: usize) -> f32 {
        let Candidate { pick, size, opening, lines, own, names } = &self.candidates[at];
        let new = lines.iter().filter(|line| !self.lines.contains(*line)).count();
        let novelty = new as f32 / lines.len().max(1) as f32;
        let names = names.iter().filter(|(name, _)| !self.names.contains(name));
        let worth = names.fold(own * novelty, |sum, (_, worth)| sum + worth);
        let taken = self.taken.get(&pick.note).copied().unwrap_or(0) as f32;
        worth / (*size as f32 + *opening as f32 / 2.0 + OVERHEAD) / (1.0 + taken / SATED)
    }

    fn floor(&self, _: usize) -> f32 {
        FLOOR
    }

    fn take(&mut self, at: usize) {
        let Candidate { pick, size, lines, names, .. } = &self.candidates[at];
        self.lines.extend(lines);
        self.names.extend(names.iter().map(|(name, _)| name));
        *self.taken.entry(pick.note).or_default() += size;
    }
}
