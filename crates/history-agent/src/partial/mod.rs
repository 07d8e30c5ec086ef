//! Compacts a history from the stretches that settle the outcome, and else as a whole.

mod counted;
mod document;
mod loaded;
mod source;
mod suspects;

use history_format::{Document, Format};

use crate::{Compacted, Compactor, Error, Playback, setup::Setup};
pub(crate) use {document::compact_document, source::compact_source};

async fn compact_whole(
    compactor: &Compactor,
    setup: Setup,
    document: Document,
) -> Result<Compacted, Error> {
    let mut playback = Playback::new(setup, document)?;
    // A turn that was too large is over by now, and must not refuse all that follow.
    while compactor.stable && !matches!(playback.next_turn().await, Ok(None)) {}
    playback.finish().await
}

fn needs_all(compactor: &Compactor, setup: &Setup) -> bool {
    // These need what stays repaired once more, which would also mend the pairs that were parted.
    let repairs_late = matches!(setup.codec.format(), Format::Anthropic | Format::Gemini);
    (repairs_late && !setup.format_rules)
        || compactor.whole
        || compactor.stable
        || setup.policy.has_reducers()
}
