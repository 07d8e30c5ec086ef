//! Has the prompt hold a tool's output only once.

use std::collections::HashSet;

use async_trait::async_trait;
use history_core::{Edit, MessageLike, Part};

use crate::clear::STUB;
use crate::{Draft, Entry, Reducer};

const REPEATED: &str = "repeated";

/// Less than this is quicker to read again than to look up.
const SHORTEST: usize = 400;

/// The most bytes of a result's start by which a pointer tells which one it means.
const QUOTED: usize = 60;

/// As a result enters, puts a pointer in the place of output that the prompt already has. Its
/// first lines may differ, as a tool's own heading with a time does, and they stay.
///
/// A pointer never dangles. At a compaction the newest copy gets its text back, and older results
/// whose lines it has are cleared instead.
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
            earlier.flat_map(results).find_map(|earlier| pointer(text, earlier))
        });
    }

    async fn before_cut(&self, draft: &mut Draft<'_, M>) {
        draft.revert(REPEATED);
        for (at, edit) in superseded(draft) {
            draft.edit(at, edit, "superseded");
        }
    }
}

fn pointer(text: &str, earlier: &str) -> Option<String> {
    let same = text.bytes().rev().zip(earlier.bytes().rev()).take_while(|(a, b)| a == b).count();
    let differing = text.len() - same;
    let start = match differing {
        0 => 0,
        _ => differing + text.as_bytes()[differing..].iter().position(|it| *it == b'\n')? + 1,
    };
    let (heading, repeated) = text.split_at(start);
    (repeated.len() >= SHORTEST.max(heading.len() * 2)).then(|| {
        let opening = crate::text::one_line(&crate::text::clip(repeated, QUOTED));
        let lines = repeated.lines().count();
        format!("{heading}[unchanged: the same {lines} lines as in an earlier result above, starting “{opening}”]")
    })
}

/// Stubs for the results that later ones repeat all but a few lines of, as a file does that is
/// read again. Only those are looked at that are new enough to stay.
fn superseded<M: MessageLike>(draft: &Draft<'_, M>) -> Vec<(usize, Edit)> {
    let (mut later, mut stubs, mut tokens) = (HashSet::new(), Vec::new(), 0_u64);
    for (at, message) in draft.messages().enumerate().rev() {
        let before = stubs.len();
        for (index, text) in Vec::from_iter(results(message)).into_iter().enumerate().rev() {
            let lines = || text.lines().map(|line| crate::shapes::unnumbered(line).1);
            let new: usize = lines().filter(|line| !later.contains(line)).map(str::len).sum();
            if text.len() >= SHORTEST && new <= text.len() / 20 {
                let source = draft.citation(message).map(|id| format!("; message {id}"));
                let text =
                    format!("{STUB}a later result has this again{}]", source.unwrap_or_default());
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

fn results(message: &impl MessageLike) -> impl Iterator<Item = &str> {
    message
        .parts()
        .filter_map(|it| if let Part::Result { text, .. } = it { Some(text) } else { None })
}
