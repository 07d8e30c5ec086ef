//! Has the prompt hold a tool's output only once.

use std::collections::{HashMap, HashSet};

use async_trait::async_trait;
use history_core::{Edit, MessageLike};

use crate::calls::{describe, with_calls};
use crate::{Draft, Entry, Reducer, clear::STUB, results::texts, shapes, text};

const REPEATED: &str = "repeated";

/// Less than this is quicker to read again than to look up.
const SHORTEST: usize = 400;

/// The most bytes of a result's start by which a pointer tells which one it means.
const QUOTED: usize = 60;

/// As a result enters, puts a pointer in the place of output that the prompt already has. Its
/// first lines may differ, as a tool's own heading with a time does, and they stay.
///
/// A pointer never dangles. At a compaction the newest copy gets its text back, and older results
/// of the same tool on the same files are cleared instead if it has their lines.
#[derive(Clone, Copy, Debug, Default)]
pub struct PointToRepeats;

#[async_trait]
impl<M: MessageLike + Send + Sync> Reducer<M> for PointToRepeats {
    fn name(&self) -> String {
        "point-to-repeats".into()
    }

    fn on_entry(&self, entry: &mut Entry<'_, M>) {
        entry.rewrite_results(REPEATED, |entry, text, _| {
            (text.len() >= SHORTEST).then_some(())?;
            // What lies further back than `max` will leave before this is sent.
            let mut room = Some(entry.budget().max());
            let earlier = entry.earlier().take_while(|message| {
                room = room.and_then(|room| room.checked_sub(message.tokens().max(1)));
                room.is_some()
            });
            let ((back, index), (heading, repeated)) =
                earlier.enumerate().find_map(|(back, message)| {
                    let found = |(index, it)| Some(((back, index), split_repeat(text, it)?));
                    texts(message).enumerate().find_map(found)
                })?;
            Some(pointer(heading, repeated, entry.earlier_call(back, index)))
        });
    }

    async fn before_cut(&self, draft: &mut Draft<'_, M>) {
        draft.revert(REPEATED);
        for (at, edit) in superseded(draft) {
            draft.edit(at, edit, "superseded");
        }
    }
}

/// The lines of `text` that are its own and those that `earlier` ends with too, if they are many.
fn split_repeat<'a>(text: &'a str, earlier: &str) -> Option<(&'a str, &'a str)> {
    let same = text.bytes().rev().zip(earlier.bytes().rev()).take_while(|(a, b)| a == b).count();
    let differing = text.len() - same;
    let start = match differing {
        0 => 0,
        _ => differing + text.as_bytes()[differing..].iter().position(|it| *it == b'\n')? + 1,
    };
    let (heading, repeated) = text.split_at(start);
    (repeated.len() >= SHORTEST.max(heading.len() * 2)).then_some((heading, repeated))
}

fn pointer(heading: &str, repeated: &str, call: Option<(&str, &str)>) -> String {
    let opening = text::one_line(&text::clip(repeated, QUOTED));
    let (lines, call) = (repeated.lines().count(), describe(call));
    format!(
        "{heading}[repeats the last {lines} lines of a result above, that of {call}, from “{opening}” on]"
    )
}

/// Stubs for the results that later ones on the same subject repeat all but a few lines of, as a
/// file does that is read again. Only those are looked at that are new enough to stay.
fn superseded<M: MessageLike>(draft: &Draft<'_, M>) -> Vec<(usize, Edit)> {
    let (mut seen, mut stubs, mut tokens) = (HashMap::<_, HashSet<_>>::new(), Vec::new(), 0_u64);
    for (at, message) in draft.messages().enumerate().rev() {
        let before = stubs.len();
        let results = with_calls(&draft.view.slots[..at], message).into_iter().enumerate().rev();
        for (index, (text, call)) in results {
            let Some(call) = call else { continue };
            let later = seen.entry(subject(call)).or_default();
            let lines = || text.lines().map(|line| shapes::unnumbered(line).1);
            let new: usize = lines().filter(|line| !later.contains(line)).map(str::len).sum();
            if text.len() >= SHORTEST && new <= text.len() / 20 {
                let source = draft.citation(message).map(|id| format!("; message {id}"));
                let text =
                    format!("{STUB}a later result replaces this{}]", source.unwrap_or_default());
                stubs.push((at, Edit::ReplaceResult { index, text }));
            } else {
                later.extend(lines());
            }
        }
        tokens = tokens.saturating_add(if stubs.len() > before { 16 } else { message.tokens() });
        if tokens > draft.budget().target() {
            break;
        }
    }
    stubs
}

/// A call's tool with the paths that it names, or else with all its arguments. Two files may differ
/// in one line, and that line may be what the model is after.
fn subject<'a>((tool, arguments): (&'a str, &'a str)) -> (&'a str, Vec<&'a str>) {
    let words = arguments.split(|c: char| c.is_whitespace() || "\"',".contains(c));
    let paths = Vec::from_iter(words.filter(|word| shapes::files(word).next().is_some()));
    (tool, if paths.is_empty() { vec![arguments] } else { paths })
}
