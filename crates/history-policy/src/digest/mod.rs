//! The digest: a working set taken from the messages that leave, with no model.
//!
//! Messages are broken into small facts and excerpts ([`extract`]), each under the speaker, call
//! or key that says what it is. Many more are remembered than a prompt has room for. Each
//! compaction ranks them afresh against what the prompt still shows ([`order`]) and writes out the
//! best ([`render`]).
//!
//! Only arithmetic that IEEE 754 fixes exactly is used, so the order is the same everywhere.

mod brief;
mod changes;
mod events;
mod excerpts;
mod extract;
mod greedy;
mod heat;
mod json;
mod note;
mod order;
mod rank;
mod render;
mod select;
mod talk;
mod terms;
mod values;
mod work;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::shapes::{self, Write};
use crate::{Quote, text};
use events::{Event, events};
use note::{Fact, Item, Note, Pick, Record, Source};
use {order::Choice, select::select, work::Work};

const MOST_TOOLS: usize = 24;
/// With fewer tokens than this, excerpts and remarks would be scraps, and would crowd out the exact
/// values that the next call needs.
const ROOMY: u64 = 6_000;

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Notes {
    notes: Vec<Note>,
    /// Every tool that was called, the latest last.
    tools: Vec<String>,
    #[serde(default)]
    work: Work,
}

impl Notes {
    /// Adds notes on `left`. What is remembered stays within a multiple of the `allowance`, so
    /// that a compaction costs the same however long the conversation.
    pub fn fold(&mut self, left: &[Quote<'_>], allowance: u64) {
        let most = memory(allowance);
        let mut size = self.size();
        for (id, event) in events(left) {
            let writes = self.note_work(event);
            let Some(note) = extract::note(event, id, &writes) else { continue };
            size += note.size();
            let held = (note.source == Source::User).then(|| Source::held(&note.records));
            match held.and_then(|held| self.notes.iter_mut().rfind(|it| it.source == held)) {
                Some(place) => *place = note,
                None => self.notes.push(note),
            }
            if size / 4 > most {
                size = self.forget(most);
            }
        }
        self.forget(most);
    }

    /// Marks the place of a `request` that stays while what came after it leaves. Without it, the
    /// work done for the request would read as if it had come first.
    pub fn hold(&mut self, request: &Quote<'_>) {
        let notes = events(std::slice::from_ref(request)).into_iter();
        let mut notes = notes.filter_map(|(id, event)| extract::note(event, id, &[]));
        let source = notes.find(|it| it.source == Source::User).map(|it| Source::held(&it.records));
        if let Some(source) = source.filter(|held| self.notes.iter().all(|it| it.source != *held)) {
            self.notes.push(Note::new(source, Vec::new()));
        }
    }

    /// Drops the excerpts that the writes in `kept` have made untrue.
    pub fn update(&mut self, kept: &[Quote<'_>]) {
        events(kept)
            .into_iter()
            .flat_map(|(_, event)| writes(event))
            .for_each(|it| self.outdate(&it));
    }

    /// The best notes, as many as take at most `room` by `measure`. What the `visible` messages
    /// show anyway is left out.
    pub fn render(
        &self,
        visible: &[Quote<'_>],
        room: u64,
        measure: impl Fn(&str) -> u64,
    ) -> String {
        let order = order::order(&self.notes, &self.work, visible, room >= ROOMY);
        let show = |count: usize| {
            let chosen = || order[..count].iter().map(|(choice, _)| choice);
            let files = chosen().filter(|it| matches!(it, Choice::File)).count();
            let steps = chosen().filter(|it| matches!(it, Choice::Step)).count();
            let mut lines =
                render::lines(&select(&self.notes, picks(&order[..count])), &self.tools);
            lines.extend(self.work.lines(files, steps));
            lines.join("\n")
        };
        let sizes = order.iter().map(|(_, size)| *size);
        text::most_within(sizes, room, |count| measure(&show(count))).map(show).unwrap_or_default()
    }

    /// Notes the tool, the plan and the files of a call, and returns what it has written.
    fn note_work(&mut self, event: Event<'_>) -> Vec<Write> {
        let Event::Step { call: Some((tool, arguments)), .. } = event else { return Vec::new() };
        let tool = text::one_line(tool);
        self.tools.retain(|known| *known != tool);
        self.tools.push(tool);
        self.tools.drain(..self.tools.len().saturating_sub(MOST_TOOLS));
        if let Some(steps) = shapes::plan(arguments) {
            self.work.note_plan(&steps);
        }
        let writes = writes(event);
        for write in &writes {
            self.work.note_change(&write.path);
            self.outdate(write);
        }
        writes
    }

    fn outdate(&mut self, write: &Write) {
        let (name, stale) = (work::split(&write.path).1, excerpts::stale_lines(write));
        for Note { source, excerpts, .. } in
            self.notes.iter_mut().filter(|it| !it.excerpts.is_empty())
        {
            let Source::Call { arguments, .. } = source else { continue };
            if !arguments.contains(name) {
                continue;
            }
            *excerpts = match write.is_whole && shapes::files(arguments).all(|it| it == name) {
                true => Vec::new(),
                false => excerpts.drain(..).flat_map(|it| it.without(&stale)).collect(),
            };
        }
    }

    /// Merges repeats, then drops the least until about `most` bytes are left. Returns the size.
    fn forget(&mut self, most: usize) -> usize {
        // The task keeps its place at the start; of other repeats, the latest is the one kept.
        let task = self.notes.iter().position(|note| note.source == Source::User);
        let (mut first, mut times) = (HashMap::new(), vec![0_u32; self.notes.len()]);
        for at in task.into_iter().chain((0..self.notes.len()).rev().filter(|at| Some(*at) != task))
        {
            let note @ Note { source, records, excerpts, .. } = &self.notes[at];
            // A second "yes" is to another question.
            let is_exchange = self.notes[at.saturating_sub(1)..=at].iter().any(Note::asks);
            let kept = *first.entry((source, records, excerpts)).or_insert(at);
            let kept = &mut times[if is_exchange { at } else { kept }];
            *kept = kept.saturating_add(note.times.max(1));
        }
        self.notes.iter_mut().zip(times).for_each(|(note, times)| note.times = times);
        self.notes.retain(|note| note.times > 0);

        if self.size() > most {
            let order = order::order(&self.notes, &Work::default(), &[], true);
            let kept = |count| select(&self.notes, picks(&order[..count]));
            let size = |count| kept(count).iter().map(Note::size).sum::<usize>() as u64;
            // Going well below the limit spares the next few compactions this work.
            let count = text::most_within(order.iter().map(|it| it.1), most as u64 / 4 * 3, size);
            self.notes = kept(count.unwrap_or(0));
        }
        self.size()
    }

    fn size(&self) -> usize {
        self.notes.iter().map(Note::size).sum()
    }
}

/// The bytes of notes that are remembered, for a summary of `allowance` tokens of about four bytes.
///
/// A small summary chooses among eight times what it shows. A large one makes do with less, down to
/// twice: every compaction ranks all the notes again, and more would hardly change what it picks.
fn memory(allowance: u64) -> usize {
    let (small, large) = (allowance.saturating_mul(32), allowance.saturating_mul(8));
    let bytes = small.min(large.saturating_add(128_000)).max(32_000);
    usize::try_from(bytes).unwrap_or(usize::MAX)
}

/// What a call has written. One that was refused has written nothing.
fn writes(event: Event<'_>) -> Vec<Write> {
    match event {
        Event::Step { call: Some((_, arguments)), result } if !shapes::is_refusal(result) => {
            Write::all_in(arguments)
        }
        _ => Vec::new(),
    }
}

fn picks(choices: &[(Choice, usize)]) -> Vec<Pick> {
    let pick = |(choice, _): &(Choice, usize)| {
        if let Choice::Note(it) = choice { Some(*it) } else { None }
    };
    choices.iter().filter_map(pick).collect()
}
