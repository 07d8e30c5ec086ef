//! Clears what is large and has done its work.

use async_trait::async_trait;
use history_core::{Edit, MessageLike, Part, Role};

use crate::citation::Citation;
use crate::shapes::{Write, with_strings_replaced};
use crate::{Draft, Reducer, is_request, text};

/// How many of the newest messages with images keep them.
const FRESH_IMAGES: usize = 3;

/// The bytes that stay of a long argument, to show what it was.
const GLIMPSE: usize = 160;

/// At a compaction, removes old images and shortens the arguments of large writes that are over,
/// before any message has to leave. The latest request keeps its images.
///
/// Arguments stay valid JSON with all their keys and short values, such as the file's path.
#[derive(Clone, Copy, Debug, Default)]
pub struct ClearStale;

#[async_trait]
impl<M: MessageLike + Send + Sync> Reducer<M> for ClearStale {
    fn name(&self) -> String {
        "clear-stale".into()
    }

    async fn before_cut(&self, draft: &mut Draft<'_, M>) {
        let (images, writes) = (old_images(draft), finished_writes(draft));
        for at in images {
            if draft.excess() > 0 {
                draft.edit(at, Edit::RemoveMedia, "media removed");
            }
        }
        for of_message in writes.chunk_by(|a, b| a.0 == b.0) {
            let edits = of_message.iter().map(|(_, edit)| edit);
            draft.replace_enough_arguments(of_message[0].0, edits, "arguments shortened");
        }
    }
}

fn old_images<M: MessageLike>(draft: &Draft<'_, M>) -> Vec<usize> {
    let request = draft.messages().rposition(is_request);
    let mut old =
        Vec::from_iter((0..draft.messages().len()).filter(|at| draft.size(*at).images > 0));
    old.truncate(old.len().saturating_sub(FRESH_IMAGES));
    old.retain(|at| Some(*at) != request);
    old
}

/// A smaller write stays whole, since it holds the latest version of what is being worked on.
fn finished_writes<M: MessageLike>(draft: &Draft<'_, M>) -> Vec<(usize, Edit)> {
    let answered = draft.messages().rposition(|it| it.role() != Role::Assistant).unwrap_or(0);
    let large = draft.messages().enumerate().take(answered);
    let large = large.filter(|(_, it)| it.tokens() > (draft.budget().target() / 4).max(2_000));
    let mut edits = Vec::new();
    for (at, message) in large {
        let calls = message.parts().filter_map(|part| match part {
            Part::Call { arguments, .. } => Some(arguments),
            _ => None,
        });
        // Any other call is shortened only if the prompt could not hold it otherwise.
        let is_too_large = message.tokens() > draft.budget().target();
        for (index, arguments) in calls.enumerate() {
            if is_too_large || !Write::all_in(arguments).is_empty() {
                let arguments = short_arguments(arguments, draft.citation(at));
                edits.push((at, Edit::ReplaceArguments { index, arguments }));
            }
        }
    }
    edits
}

/// `arguments` with only the start of each long string. `citation` refers to their message.
pub(crate) fn short_arguments(arguments: &str, citation: Citation<'_>) -> String {
    with_strings_replaced(arguments, |it| glimpse(it, citation))
}

/// The model must not take the marker for what it sent, nor for a way to write a call.
fn glimpse(argument: &str, citation: Citation<'_>) -> Option<String> {
    (argument.len() > 4 * GLIMPSE).then(|| {
        let (start, length) = (text::clip(argument, GLIMPSE), argument.chars().count());
        let (handle, advice) = (citation.handle, citation.advice(None).unwrap_or_default());
format!("{start}\n[shortened afterwards to save room: the call had all {length} characters; {handle} has them{advice}]")
    })
}
