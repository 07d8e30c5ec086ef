//! Prepares a session's next compaction in the background, so that no turn waits for a slow summary.

use std::{sync::Arc, time::Duration};

use tokio::{runtime::Handle, sync::oneshot, time::timeout};

use super::{Session, checkpoint::SessionCheckpoint, resume::LastTurn};
use crate::pipeline::{Pipeline, Trigger};
use crate::{Compacted, Error, History, Report};

/// How long a turn that no longer fits waits for the slow policy.
const GRACE: Duration = Duration::from_secs(2);

/// The compaction that is being prepared for a session, if any.
#[derive(Default)]
pub(super) struct Ahead(Option<Preparation>);

/// A clone of a session goes its own way, so it prepares its own compactions.
impl Clone for Ahead {
    fn clone(&self) -> Self {
        Self(None)
    }
}

/// Dropping it ends the work.
struct Preparation {
    /// The generation of the session when the work began.
    generation: u64,
    /// The checkpoint after the compaction, and the report on that compaction.
    outcome: oneshot::Receiver<(SessionCheckpoint, Report)>,
}

impl Session {
    /// Ends all [preparing ahead](crate::Compactor::prepare_ahead_with) in this session. Use it on a
    /// clone whose prompt is only looked at, so that no summarizing model is paid for it.
    pub fn stop_preparing_ahead(&mut self) {
        (self.compactor.slow_policy, self.ahead) = Default::default();
    }
    /// Makes a turn with the session's own quick policy. If that compacted, the prepared compaction
    /// takes the place of the quick one.
    pub(super) async fn fit_with_prepared(
        &mut self,
        history: Arc<History>,
    ) -> Result<Compacted, Error> {
        // Another replica, or a call of `compact_now`, may have made the compaction that was prepared.
        self.ahead.0.take_if(|it| it.generation != self.checkpoint.state.generation);
        let before = self.checkpoint.clone();
        let mut learned = before.state.clone();
        let mut prompt = self.turn(Arc::clone(&history), Trigger::OverMax).await?;

        let preparation = match prompt.report().compactions {
            0 => None,
            // One large message can bring a compaction that nobody saw coming.
            1 => self.ahead.0.take().or_else(|| self.prepare(before, &history)),
            // A long history is new to the session, and the turn cannot wait for every summary.
            _ => self.ahead.0.take(),
        };
        if let Some(preparation) = preparation {
            match timeout(GRACE, preparation.outcome).await {
                Ok(Ok((checkpoint, prepared))) => {
                    // The provider may have answered since the work began, and what it said still holds.
                    learned.note_rewrite();
                    (self.checkpoint, self.last) =
                        (SessionCheckpoint { state: learned, ..checkpoint }, None);
                    prompt = self.turn(Arc::clone(&history), Trigger::OverMax).await?;
                    prompt.prompt.report.add_earlier(prepared);
                }
                _ => prompt
                    .prompt
                    .report
                    .warnings
                    .push("the summary was late, so the digest stood in".into()),
            }
        }
        if self.ahead.0.is_none() && self.is_nearly_due(prompt.report()) {
            self.ahead.0 = self.prepare(self.checkpoint.clone(), &history);
        }
        Ok(prompt)
    }

    /// Starts to compact `history` from `checkpoint` with the slow policy. It returns `None`
    /// outside a Tokio runtime.
    fn prepare(
        &self,
        checkpoint: SessionCheckpoint,
        history: &Arc<History>,
    ) -> Option<Preparation> {
        let mut slow = self.compactor.clone();
        slow.policy = slow.slow_policy.take()?;
        let (generation, history) = (checkpoint.state.generation, Arc::clone(history));
        let mut session = Self { checkpoint, vectors: self.vectors.clone(), ..slow.session() };
        let (runtime, (mut done, outcome)) = (Handle::try_current().ok()?, oneshot::channel());
        // Counting and compacting take long enough to hold up the runtime's other tasks.
        runtime.clone().spawn_blocking(move || {
            let prompt = runtime.block_on(async {
                tokio::select! {
                    () = done.closed() => None,
                    prompt = session.turn(history, Trigger::OverTarget) => prompt.ok(),
                }
            });
            done.send((session.checkpoint, prompt?.prompt.report)).ok()
        });
        Some(Preparation { generation, outcome })
    }

    /// Whether the latest prompt, which `report` is about, is two thirds of the way to a compaction.
    /// Starting earlier would give the model more time, but leave less room after its compaction.
    fn is_nearly_due(&self, report: &Report) -> bool {
        let fills_room = |LastTurn { setup, view, .. }: &LastTurn| {
            let (setup, state) = (Arc::clone(setup), &self.checkpoint.state);
            Pipeline::resume(setup, view.clone(), state, false).has_filled_room(2.0 / 3.0)
        };
        report.tokens > report.max - report.max.saturating_sub(report.target) / 3
            || self.last.as_ref().is_some_and(fills_room)
    }
}
