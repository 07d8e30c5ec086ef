//! Brings a window within its budget.

use std::mem;

use history_core::{Budget, Fate, Role};
use history_policy::Compaction;

use super::{Conversation, window::Window};
use crate::Error;

const GAP: &str = "the summary lacks messages that left while no summarizer was set; \
                   a reset makes it anew from them all";

impl Conversation {
    /// Moves the newer messages into the view, and keeps that within `budget`.
    pub(super) async fn compact(
        &self,
        window: &mut Window,
        budget: Budget,
        is_last: bool,
    ) -> Result<Vec<Compaction>, Error> {
        let Window { setup, view, newer, .. } = window;
        let mut compactions = Vec::new();
        let had_gap = !view.has_summary() && view.originals().zip(0..).any(|((at, _), n)| at != n);
        let mut before = view.originals().last().map(|(_, message)| message);
        let replies = Vec::from_iter(newer.iter().map(|message| {
            let goes_on = before
                .replace(message)
                .is_some_and(|before| setup.continues_reply(before, message));
            self.compactor.stable && message.role == Role::Assistant && !goes_on
        }));
        // A turn that was too large is over by now, and must not refuse all that follow.
        for (message, replies) in mem::take(newer).into_iter().zip(replies) {
            if replies {
                compactions.extend(setup.compact_to(view, budget).await.unwrap_or_default());
            }
            view.push(message);
        }
        match setup.compact_to(view, budget).await {
            Err(error) if is_last => return Err(error),
            last => compactions.extend(last.unwrap_or_default()),
        }
        let mut left = compactions.iter().flat_map(|compaction| &compaction.gone);
        let has_gap =
            had_gap || left.any(|it| it.fate == Fate::Dropped && it.reason == "over budget");
        if let Some(last) = compactions.last_mut().filter(|_| has_gap && view.has_summary()) {
            tracing::warn!("{GAP}");
            last.warnings.push(GAP.into());
        }
        Ok(compactions)
    }
}

impl Window {
    /// Writes the summary again, if `budget` has room for more of it than is shown.
    pub async fn redraw(&mut self, budget: Budget) -> Option<Compaction> {
        let mut view = self.view.clone();
        let redrawn = self.setup.policy.redraw(&mut view, &self.setup.codec, budget).await?;
        (view.tokens() > self.view.tokens()).then(|| {
            self.view = view;
            redrawn
        })
    }
}
