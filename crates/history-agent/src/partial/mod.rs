//! Compacts a history from the stretches that settle the outcome, and else as a whole.

mod counted;
mod document;
mod excerpt;
mod source;
mod suspects;

use history_format::Document;

use crate::{Compacted, Compactor, Error, Playback, pipeline::Pace, setup::Setup};
pub(crate) use {document::compact_document, source::compact_source};

async fn compact_whole(
    compactor: &Compactor,
    setup: Setup,
    document: Document,
) -> Result<Compacted, Error> {
    Playback::new(setup, document)?.finish_at(compactor.pace).await
}

fn needs_all(compactor: &Compactor, setup: &Setup) -> bool {
    let constraints = setup.codec.constraints(&setup.request);
    // What stays would need repairing once more, which would also mend the pairs that were parted.
    (constraints.user_before_calls && !setup.format_rules)
        // Whether a stretch starts or ends out of turn depends on what lies in the gap.
        || constraints.alternates
        || compactor.whole
        || compactor.pace == Pace::TurnByTurn
        || setup.policy.has_reducers()
}
