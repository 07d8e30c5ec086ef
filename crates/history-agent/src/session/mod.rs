//! A conversation that its client sends whole on every turn.

mod checkpoint;
mod feedback;
mod follow;
mod reading;

use std::fmt;

use history_format::Document;

use crate::pipeline::{Pace, Trigger};
use crate::{BoxFuture, Compacted, Compactor, Error, report::Account};
use checkpoint::SessionCheckpoint;
use follow::{Followed, Warm, follow};

/// Follows one conversation from turn to turn, for a client that keeps the history itself. It
/// has no store, clock or I/O of its own.
///
/// Give it the whole request each time. It returns what [`Compactor::stable`] would, but counts
/// only the new messages, never asks a summarizer twice for one compaction, and can take the
/// provider's own count into account.
///
/// ```
/// use history_agent::Compactor;
///
/// # #[tokio::main] async fn main() -> Result<(), history_agent::Error> {
/// let compactor = Compactor::default();
/// let mut session = compactor.session();
///
/// let request = r#"{"model":"gpt-5","messages":[{"role":"user","content":"Stock of A7?"}]}"#;
/// let prompt = session.advance(request).await?;
/// assert_eq!(prompt.to_json().trim_end(), request);
///
/// // Another process can go on from here.
/// let saved = session.checkpoint();
/// let mut session = compactor.resume(&saved)?;
/// # session.advance(request).await?;
/// # Ok(()) }
/// ```
///
/// A clone goes its own way, so it can serve a branch of the conversation.
#[derive(Clone)]
pub struct Session {
    compactor: Compactor,
    checkpoint: SessionCheckpoint,
    /// What makes the next turn quick. Without it the history is read again, to the same result.
    warm: Option<Warm>,
}

impl Compactor {
    /// Starts to follow a conversation. A session always compacts turn by turn, whether or not
    /// the compactor is [`stable`](Self::stable).
    pub fn session(&self) -> Session {
        Session { compactor: self.clone(), checkpoint: SessionCheckpoint::default(), warm: None }
    }

    /// Goes on from a session's [`checkpoint`](Session::checkpoint).
    ///
    /// # Errors
    ///
    /// If it is [damaged](Error::DamagedCheckpoint), or [a newer release's](Error::NewerCheckpoint).
    /// A new [`session`](Self::session) can take its place, at the cost of summarizing again.
    pub fn resume(&self, checkpoint: &str) -> Result<Session, Error> {
        Ok(Session { checkpoint: SessionCheckpoint::read(checkpoint)?, ..self.session() })
    }
}

impl Session {
    /// The prompt for `request`, which holds the whole history as the client has it. It is JSON
    /// in any shape that [`Document::parse`] reads.
    ///
    /// If the history does not extend the last one, as after an edit or a retry, the session goes
    /// back to its latest compaction that the two have in common. If the future is dropped, the
    /// compactions that were complete by then are kept.
    ///
    /// # Errors
    ///
    /// If the request cannot be read, or what must stay is [too large](Error::Oversize) or
    /// [was refused](Error::Irreducible). The session can be used again after any of these.
    pub async fn advance(&mut self, request: impl Into<Vec<u8>>) -> Result<Compacted, Error> {
        self.turn(request.into(), Trigger::OverMax).await
    }

    /// As [`advance`](Self::advance), but goes down to the target even from within `max`. Called on
    /// a clone between two turns, it prepares a slow summary before it is needed.
    ///
    /// # Errors
    ///
    /// As [`advance`](Self::advance).
    pub async fn compact_now(&mut self, request: impl Into<Vec<u8>>) -> Result<Compacted, Error> {
        self.turn(request.into(), Trigger::OverTarget).await
    }

    fn turn(
        &mut self,
        request: Vec<u8>,
        trigger: Trigger,
    ) -> BoxFuture<'_, Result<Compacted, Error>> {
        Box::pin(async move {
            let recognize = |index, text: &str| self.warm.as_ref()?.reading.recognize(index, text);
            let mut document = Document::parse_again(request, recognize)?;
            let Followed { mut pipeline, reading, known, new } =
                follow(&self.compactor, &mut self.checkpoint, self.warm.take(), &mut document)?;

            pipeline.replay(known).await;
            let mut account = Account { repairs: reading.repairs().to_vec(), ..Account::default() };
            let advanced =
                pipeline.advance(new, (Pace::TurnByTurn, trigger), None, |now, compaction| {
                    self.checkpoint.note_compaction(now, &reading);
                    account.compactions.push(compaction);
                });
            let advanced = advanced.await;
            self.checkpoint.note_progress(&pipeline, &reading);

            let prompt = advanced.and_then(|()| pipeline.prompt(document.len() as u64, account));
            self.warm = Some(Warm { pipeline, reading });
            let mut compacted = Compacted::new(document, prompt?);
            compacted.history = Some(self.checkpoint.covers.hash);
            Ok(compacted)
        })
    }

    /// As a clone, but quick to make: its first turn reads the whole history again.
    #[doc(hidden)]
    #[must_use]
    pub fn snapshot(&self) -> Self {
        Self { checkpoint: self.checkpoint.clone(), ..self.compactor.session() }
    }

    /// Frees all but its latest two compactions, and returns about how many bytes those take. The
    /// next turn reads the whole history again, but makes no compaction again.
    #[doc(hidden)]
    pub fn shrink(&mut self) -> usize {
        self.warm = None;
        self.checkpoint.keep_latest_points()
    }

    /// A number that changes whenever the prompt is rewritten. Checkpoints carry it along.
    #[doc(hidden)]
    pub fn generation(&self) -> u64 {
        self.checkpoint.generation
    }

    /// All that [`Compactor::resume`] needs besides the history, as JSON. Every later release
    /// reads it. It quotes the conversation, so keep it as private as that.
    pub fn checkpoint(&self) -> String {
        self.checkpoint.write()
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut session = f.debug_struct("Session");
        session.field("compactor", &self.compactor).finish_non_exhaustive()
    }
}
