//! The reducer for models that bind their thinking to all that precedes it.

use async_trait::async_trait;
use history_core::{Edit, MessageLike};

use crate::reducer::has_reasoning;
use crate::{Draft, Reducer};

/// The reason that the report gives.
pub(crate) const THINKING_REMOVED: &str = "thinking removed";

/// Removes all reasoning from the prompt at each compaction.
///
/// Where a signature covers every earlier message, a compaction invalidates it. All of it goes,
/// because what is kept would have to be one unbroken run; what the model thinks afterwards is
/// bound to the new prompt and stays until the next compaction. [`Signatures`](crate::Signatures)
/// looks after every other change to a prefix.
#[derive(Clone, Copy, Debug, Default)]
pub struct StripThinking;

#[async_trait]
impl<M: MessageLike + Send + Sync> Reducer<M> for StripThinking {
    fn name(&self) -> String {
        "strip-thinking".into()
    }

    async fn before_cut(&self, draft: &mut Draft<'_, M>) {
        let thinking = draft.messages().enumerate().filter(|(_, message)| has_reasoning(*message));
        for index in thinking.map(|(index, _)| index).collect::<Vec<_>>() {
            draft.edit(index, Edit::RemoveReasoning, THINKING_REMOVED);
        }
    }
}
