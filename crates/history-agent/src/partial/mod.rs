//! Compacts a history once: from the stretches that settle the outcome, or else as a whole.

mod counted;
mod document;
mod excerpt;
mod source;
mod suspects;

use history_format::{Document, Request};
use history_source::Loader;

use crate::{Compacted, Compactor, Error, History, Playback, compactor::Pace, setup::Setup};
use counted::Counted;

impl Compactor {
    /// Compacts `document`. Of a long one, only the ends and the stretches around pins are
    /// counted, repaired and reported, if they settle the outcome.
    ///
    /// # Errors
    ///
    /// If a message cannot be read, or the policy refuses an oversized prompt.
    pub async fn compact(&self, document: Document) -> Result<Compacted, Error> {
        document::compact_document(self, document).await
    }

    /// Compacts the conversation that `loader` reads, as the messages of `request` if one is
    /// given. It fetches only the pages that settle the outcome, unless the policy has reducers
    /// or the compactor is [`stable`](Self::stable) or [`whole`](Self::whole). Like any load, it
    /// needs a Tokio runtime.
    ///
    /// # Errors
    ///
    /// As [`compact`](Self::compact), or if the source fails.
    pub async fn compact_source(
        &self,
        loader: &Loader,
        request: Option<Request>,
    ) -> Result<Compacted, Error> {
        source::compact_source(self, loader, request).await
    }
}

/// Compacts `document` from all of its messages, of which some may have been `counted` already.
async fn compact_whole(
    compactor: &Compactor,
    document: Document,
    counted: Counted,
) -> Result<Compacted, Error> {
    let history = History::of_document(compactor, document)?;
    history.set_counts(move |json| counted.tokens(json));
    Playback::new(compactor, history).finish_at(compactor.pace).await
}

fn needs_all(compactor: &Compactor, setup: &Setup) -> bool {
    let constraints = setup.codec.constraints(&setup.request);
    // What stays would need repairing once more, which would also mend the pairs that were parted.
    (constraints.user_before_calls && !setup.format_rules)
        // Whether a stretch starts or ends out of turn depends on what lies in the gap.
        || constraints.alternates
        || compactor.whole
|| compactor.room.is_some()
        || compactor.pace == Pace::TurnByTurn
        || setup.policy.needs_whole_history()
}
