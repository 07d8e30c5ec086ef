//! One branch of a conversation: its session, and the compaction that is being prepared for it.
//!
//! All of this runs on threads that may block, so that a long history holds up no other stream.

use std::sync::mpsc;
use std::time::Duration;

use bytes::Bytes;
use history_agent::{Compacted, Compactor, Report, Session};
use tokio::{runtime::Handle, sync::oneshot, task::spawn_blocking};

use crate::failure::{Failure, unquoted};
use crate::{cancel::Cancellation, saving::Previous};

/// How long a turn that no longer fits waits for the slow compactor.
const GRACE: Duration = Duration::from_secs(2);

/// The proxy's compactors, set up for one route.
pub(crate) struct Compactors {
    /// The size of the model's context, if the upstream has named it.
    pub context: Option<u64>,
    pub quick: Compactor,
    pub slow: Option<Compactor>,
}

pub(crate) struct Follower {
    pub session: Session,
    /// That of the compactors which the session was started with.
    pub context: Option<u64>,
    /// The latest prompt that the provider accepted.
    pub previous: Option<Previous>,
    preparation: Option<Preparation>,
}

/// A compaction that the slow compactor is making. Dropping it ends the work.
struct Preparation {
    /// That of the session which it started from.
    generation: u64,
    /// The checkpoint after it, and what did not go as meant.
    outcome: mpsc::Receiver<(String, Vec<String>)>,
    _wanted: oneshot::Sender<()>,
}

pub(crate) struct Advanced {
    pub prompt: Compacted,
    /// Whether the prompt no longer extends the one before.
    pub has_compacted: bool,
    pub warnings: Vec<String>,
}

impl Follower {
    pub fn new(Compactors { quick, context, .. }: &Compactors) -> Self {
        Self { session: quick.session(), context: *context, previous: None, preparation: None }
    }

    pub fn branch(&self) -> Self {
        let (session, previous) = (self.session.snapshot(), self.previous.clone());
        Self { session, previous, preparation: None, ..*self }
    }

    pub fn advance(
        &mut self,
        compactors: &Compactors,
        body: &Bytes,
        cancellation: &Cancellation,
    ) -> Result<Advanced, Failure> {
        // Another replica may have made the compaction that it was meant for.
        self.preparation.take_if(|it| it.generation != self.session.generation());
        let slow = compactors.slow.as_ref().map(|slow| (slow, self.session.snapshot()));
        let mut prompt = cancellation.block_on(self.session.advance(&**body))??;
        let (compactions, mut warnings) = (prompt.report().compactions, Vec::new());

        if let Some((slow, before)) = slow.as_ref().filter(|_| compactions > 0) {
            // One large message can bring a compaction that nobody saw coming. Several are due only
            // where a long history is new to us, and the turn cannot wait for them all.
            let start =
                || (compactions == 1).then(|| Preparation::start(slow, before.clone(), body));
            let preparation = self.preparation.take().or_else(start);
            match preparation.map(|it| it.outcome.recv_timeout(GRACE)) {
                Some(Ok((checkpoint, noted))) => {
                    let mut session = compactors.quick.resume(&checkpoint)?;
                    prompt = cancellation.block_on(session.advance(&**body))??;
                    (self.session, warnings) = (session, noted);
                }
                Some(Err(_)) => {
                    warnings.push("the summary was late, so the digest stood in".into())
                }
                None => {}
            }
        }
        if let Some((slow, _)) = slow.filter(|_| is_nearly_due(prompt.report())) {
            let start = || Preparation::start(slow, self.session.snapshot(), body);
            self.preparation.get_or_insert_with(start);
        }
        // A report repeats its warnings on every turn.
        if compactions > 0 || self.previous.is_none() {
            warnings.extend(warnings_of(&prompt));
        }
        Ok(Advanced { prompt, has_compacted: compactions > 0, warnings })
    }
}

/// Starting earlier would give the model more time, but leave less room after its compaction.
fn is_nearly_due(report: &Report) -> bool {
    report.tokens > report.max - report.max.saturating_sub(report.target) / 3
}

fn warnings_of(prompt: &Compacted) -> impl Iterator<Item = String> {
    prompt.report().warnings.iter().map(|warning| unquoted(warning).into())
}

impl Preparation {
    fn start(slow: &Compactor, session: Session, body: &Bytes) -> Self {
        let (slow, body, generation) = (slow.clone(), body.clone(), session.generation());
        let (done, outcome) = mpsc::channel();
        let (_wanted, unwanted) = oneshot::channel();
        let work = async move {
            let mut session = slow.resume(&session.checkpoint()).ok()?;
            let prompt = session.compact_now(&*body).await.ok()?;
            done.send((session.checkpoint(), warnings_of(&prompt).collect())).ok()
        };
        spawn_blocking(|| {
            Handle::current().block_on(async {
                tokio::select! { _ = unwanted => {}, _ = work => {} }
            });
        });
        Self { generation, outcome, _wanted }
    }
}
