//! The record: what the prompt says of the messages that have left it.
//!
//! The record is a list of [layers](layer). A compaction makes [notes](extract) on the messages
//! that leave, and appends the [best of them](rank) as a new layer. Earlier layers stay byte for
//! byte, so the provider's cache still holds them. Only when there is no room for another layer are
//! all of them merged into one shorter one.

mod call;
mod days;
mod events;
mod extract;
mod json;
mod layer;
mod note;
mod rank;
mod render;
mod select;
mod span;
mod speech;
mod upgrade;
mod weight;
mod work;

use serde::{Deserialize, Serialize};

use crate::{Day, Quote};
use layer::{Layer, Material, Size};
use note::{Kind, Note};
use {span::Span, upgrade::OldSummary, work::Work};

/// Checkpoints store a [`Record`], so a change of its shape needs a new version and a way from the
/// old one. Theirs must rise with it, or an older release would take it for text and overwrite it.
const VERSION: u32 = 3;

/// A new layer may take the record's allowance divided by this.
const LAYERS: u64 = 8;
/// The percentage of its allowance that the record keeps when its layers are merged.
const MERGED_PERCENT: u64 = 70;
/// A merge always keeps this many tokens. So a smaller record stays full, and is merged at nearly
/// every compaction: providers would cache little or none of it anyway.
pub(crate) const SMALL_RECORD: u64 = 2_000;

/// A merge remembers at least this many tokens of notes, also if it shows fewer. A small record can
/// then show a value again once there is room for it.
const REMEMBERED: u64 = 8_000;

/// The most tokens by which two blocks count more than the same text in one.
const SEAM: u64 = 1;

#[derive(Serialize, Deserialize)]
pub(crate) struct Record {
    version: u32,
    layers: Vec<Layer>,
    work: Work,
    /// The notes that mark the places of requests which are still in the prompt.
    placed: Vec<Note>,
    /// The tokens that the latest merge could keep.
    merged_room: u64,
    /// The days of the first and the last message that it stands for, if they are known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    days: Option<(Day, Day)>,
}

/// The tokens that the record has, each with its wrapper.
#[derive(Clone, Copy)]
pub(crate) struct Room {
    /// What it may take when the turn is not tight.
    pub allowance: u64,
    /// What it may take in this prompt.
    pub available: u64,
    /// What it took in the last prompt, or `None` if that had no room for it.
    pub taken: Option<u64>,
}

/// What one compaction does to the record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step {
    /// It appends a layer of at most this many tokens.
    Append(u64),
    /// It writes the record again, as one layer. The whole may take this many tokens.
    Merge(u64),
}

/// What the record is told of a compaction.
pub(crate) struct Change<'a> {
    /// The messages that leave, oldest first, with their secrets masked.
    pub gone: &'a [Quote<'a>],
    /// The messages that stay, oldest first.
    pub kept: &'a [Quote<'a>],
    /// Those of `kept` that are requests which the record has not been given.
    pub requests: Vec<&'a Quote<'a>>,
    /// What a summarizer has said of `gone`, and in a merge of the earlier layers too.
    pub prose: Option<String>,
    /// Whether the model has a way to look messages up.
    pub can_look_up: bool,
    /// The tokens of a text.
    pub count: &'a dyn Fn(&str) -> u64,
    /// The tokens of the record's message when that says a text.
    pub measure: &'a dyn Fn(&str) -> u64,
}

impl Room {
    fn is_small(self) -> bool {
        self.allowance <= SMALL_RECORD
    }

    fn merged(self) -> u64 {
        let share = self.allowance / 100 * MERGED_PERCENT;
        share.max(SMALL_RECORD).min(self.allowance)
    }
}

impl Default for Record {
    fn default() -> Self {
        let (layers, work, placed) = Default::default();
        Self { version: VERSION, layers, work, placed, merged_room: 0, days: None }
    }
}

impl Record {
    /// The record that [`write`](Self::write) stored, or the summary of an earlier release as its
    /// first layer. That stands for the first `messages` of the history.
    pub fn read(stored: &str, messages: usize) -> Option<Self> {
        if let Ok(record) = serde_json::from_str::<Self>(stored) {
            return (record.version == VERSION).then_some(record);
        }
        let (old, span) = (OldSummary::read(stored)?, Span::of_first(messages));
        let mut notes = Vec::from_iter(prose_note(&old.prose, &span));
        notes.extend(old.notes(&span));
        let work = old.work(&span);
        Some(Self { layers: vec![Layer::unshown(span, &notes)], work, ..Self::default() })
    }

    /// A record that knows only `prose`, which stands for the first `messages` of the history.
    pub fn from_text(prose: &str, messages: usize) -> Self {
        let span = Span::of_first(messages);
        let note = prose_note(prose, &span);
        Self { layers: vec![Layer::unshown(span, note.as_slice())], ..Self::default() }
    }

    pub fn write(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// The text of its layers.
    pub fn text(&self) -> String {
        self.layers.iter().map(|layer| &*layer.text).collect()
    }

    /// Whether the next compaction can append a layer, and how much it may write. One that `has_news`
    /// needs room for a whole layer.
    pub fn next_step(&self, room: Room, has_news: bool) -> Step {
        let (layer, merged) = (room.allowance / LAYERS, room.merged().min(room.available));
        let needed = if has_news { layer } else { 0 };
        // The last merge was in a tight turn or under a smaller budget, and left out too much.
        let has_grown = merged > self.merged_room.saturating_add(layer);
        match room.taken {
            Some(taken)
                if taken.saturating_add(needed) <= room.available
                    && !has_grown
                    && !(has_news && room.is_small()) =>
            {
                Step::Append(layer.max(merged.saturating_sub(taken)))
            }
            _ => Step::Merge(merged),
        }
    }

    /// Takes `step`, and returns the record's new text in blocks: one for each layer, and a last one
    /// for what any compaction may change.
    pub fn update(&mut self, step: Step, change: &Change<'_>, room: Room) -> Vec<String> {
        let mut material = self.material(change, room);
        let ending = self.ending(change, material.as_ref(), room);
        let is_filled = room.merged() <= SMALL_RECORD;
        let size =
            |tokens: u64| Size { shown: tokens, remembered: tokens.saturating_mul(2), is_filled };

        if let Step::Append(tokens) = step
            && let Some(material) = material.take()
        {
            let others = (change.measure)(&(self.text() + &ending));
            let seams = SEAM * (self.layers.len() as u64 + 1);
            let tokens = tokens.min(room.available.saturating_sub(others.saturating_add(seams)));
            self.layers.push(Layer::write(material, change.kept, size(tokens), change.count));
        }
        let is_unshown = self.layers.last().is_some_and(|layer| layer.text.is_empty());
        if matches!(step, Step::Merge(_)) || is_unshown {
            self.merged_room = room.merged().min(room.available);
            let others = (change.measure)(&ending).saturating_add(SEAM * 2);
            let size = Size {
                remembered: room.merged().max(REMEMBERED),
                ..size(self.merged_room.saturating_sub(others))
            };
            let merged = self.merged(material, change);
            self.layers.extend(merged.map(|it| Layer::write(it, change.kept, size, change.count)));
        }
        match self.layers.iter().any(|layer| layer.text.is_empty()) {
            true => Vec::new(),
            false => self.layers.iter().map(|layer| layer.text.clone()).chain([ending]).collect(),
        }
    }

    fn span(&self) -> Option<Span> {
        self.layers.iter().map(|layer| layer.span.clone()).reduce(Span::join)
    }

    /// What a layer on the messages that leave is written from, if any do.
    fn material(&mut self, change: &Change<'_>, room: Room) -> Option<Material> {
        let is_new =
            |it: &&Quote<'_>| !self.layers.iter().any(|layer| layer.span.holds(it.position));
        let new = Span::of(change.gone.iter().filter(is_new));
        let mut span = new.or_else(|| Span::of(change.gone))?;
        let mut notes = extract::notes(change.gone, &change.requests, &mut self.work);
        notes.retain(|note| !self.placed.contains(note));

        // A request may stay while what came after it leaves. Unless its place is marked, the work
        // for it will read as if it had come first. One that stands ahead of the record needs no
        // mark until it leaves, and a small record is written again by then.
        let whole = self.span().into_iter().fold(span.clone(), Span::join);
        let needs_mark = |request: &&&Quote<'_>| {
            request.position < whole.last.position
                && (request.position > whole.first.position || !room.is_small())
        };
        let requests = change.requests.iter().filter(needs_mark);
        let unmarked = requests
            .clone()
            .copied()
            .filter(|it| !self.layers.iter().any(|layer| layer.span.holds(it.position)));
        span = Span::of(unmarked).into_iter().fold(span, Span::join);
        let placed =
            Vec::from_iter(requests.filter_map(|it| extract::placeholder(it, !room.is_small())));
        notes.extend(placed.iter().filter(|note| !self.placed.contains(note)).cloned());
        notes.sort_by_key(|note| note.position);
        self.placed = placed;

        let (first, last) = self.days.unzip();
        let last = days::date(&mut notes, change, last);
        self.days = first.or_else(|| notes.iter().find_map(|note| note.day)).zip(last);

        let prose = change.prose.as_ref().and_then(|prose| prose_note(prose, &span));
        let start = self.span().map_or(0, |span| span.last.position);
        let last_day = self.layers.last().and_then(|layer| layer.last_day);
        Some(Material { span, start, last_day, prose, notes })
    }

    /// Takes all layers out, and gives their notes together with the `new` ones. New prose stands
    /// for all of them, and takes the place of theirs.
    fn merged(&mut self, new: Option<Material>, change: &Change<'_>) -> Option<Material> {
        let span = self.span().into_iter().chain(new.iter().map(|it| it.span.clone()));
        let span = span.reduce(Span::join)?;
        let prose = change.prose.as_ref().filter(|_| new.is_some());
        let prose = prose.and_then(|prose| prose_note(prose, &span));

        let mut notes = Vec::from_iter(self.layers.drain(..).flat_map(|layer| layer.notes()));
        notes.extend(new.into_iter().flat_map(|new| new.notes));
        notes.retain(|note| match note.kind {
            Kind::Prose => prose.is_none(),
            // Once a long request has left, a note of its own has more of it.
            Kind::Placeholder => self.placed.iter().any(|it| it.position == note.position),
            _ => true,
        });
        notes.sort_by_key(|note| note.position);
        Some(Material { span, start: 0, last_day: None, prose, notes })
    }

    /// The entries that any compaction may change, and which therefore close the record.
    fn ending(&self, change: &Change<'_>, new: Option<&Material>, room: Room) -> String {
        let fits = |entries: &str| (change.count)(entries) <= room.available / 3;
        let mut ending = self.work.entries(fits);
        let spans = self.span().into_iter().chain(new.map(|it| it.span.clone()));
        let span = spans.reduce(Span::join);
        let first = span.as_ref().map(|span| span.first.position);
        let current = change.requests.last().map(|request| request.position);
        let placed =
            self.placed.last().filter(|it| Some(it.position) == current && current > first);
        if let Some(Note { handle, .. }) = placed.filter(|_| !room.is_small()) {
            ending +=
                &format!("- The current request is [{handle}]. Later entries are work on it.\n");
        }
        if let Some(((first_day, _), span)) = self.days.zip(span) {
            ending.extend(days::closing_entry(first_day, span.last.position, change));
        }
        ending
    }
}

/// The note on what a summarizer said of the messages in `span`, unless that is nothing.
fn prose_note(prose: &str, span: &Span) -> Option<Note> {
    let mut note =
        Note::new(span.first.position, &span.first.handle, Kind::Prose, "Summary".into());
    note.last_handle = Some(span.last.handle.clone());
    note.pieces = speech::sentences(prose);
    (!note.pieces.is_empty()).then_some(note)
}
