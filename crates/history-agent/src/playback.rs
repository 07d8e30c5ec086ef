//! Goes through a recorded history as the agent did, turn by turn.

use history_core::{Budget, Message, Role};
use history_format::{Document, Repair, repair};
use history_policy::{Compaction, View};

use crate::compacted::prompt_in;
use crate::{Compacted, Error, Report, setup::Setup};

/// A history being played, from [`Compactor::play`](crate::Compactor::play). It compacts just before each of the model's
/// replies, and at the end.
///
/// ```
/// use history_agent::{Compactor, Document};
///
/// # #[tokio::main] async fn main() -> Result<(), history_agent::Error> {
/// let history = r#"[{"role":"user","content":"Hi"},{"role":"assistant","content":"Hello"}]"#;
/// let mut playback = Compactor::default().play(Document::parse(history)?)?;
/// while let Some(mut turn) = playback.next_turn().await? {
///     assert_eq!(turn.to_json_line(), r#"[{"role":"user","content":"Hi"}]"#);
/// }
/// assert_eq!(playback.finish().await?.messages().len(), 2);
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Playback {
    setup: Setup,
    document: Document,
    history: Vec<Message>,
    repairs: Vec<Repair>,
    view: View<Message>,
    /// How many messages the view has been given, and where the reply that follows them ends.
    played: usize,
    reply_end: usize,
    compactions: Vec<Compaction>,
}

/// The moment just before one of the model's replies.
#[derive(Debug)]
pub struct Turn<'a> {
    playback: &'a mut Playback,
    compacted: bool,
}

impl Playback {
    pub(crate) fn new(setup: Setup, document: Document) -> Result<Self, Error> {
        let messages = document.decode(&setup.codec)?;
        Ok(Self::of_decoded(setup, document, messages))
    }

    pub(crate) fn of_decoded(setup: Setup, document: Document, messages: Vec<Message>) -> Self {
        let repaired = repair(&setup.codec, &setup.request, messages);
        Self {
            setup,
            document,
            history: repaired.messages,
            repairs: repaired.repairs,
            view: View::new(),
            played: 0,
            reply_end: 0,
            compactions: Vec::new(),
        }
    }

    /// The whole history, repaired. Positions in reports are indexes into it.
    pub fn history(&self) -> &[Message] {
        &self.history
    }

    /// Plays up to the model's next reply, if there is one.
    ///
    /// # Errors
    ///
    /// If the policy refuses an oversized prompt. The next call goes on with the turn after it.
    pub async fn next_turn(&mut self) -> Result<Option<Turn<'_>>, Error> {
        let history = &self.history;
        let replies = |at: &usize| history[*at].role == Role::Assistant;
        let Some(start) = (self.reply_end..history.len()).find(replies) else { return Ok(None) };
        let goes_on = |at: &usize| self.setup.continues_reply(&history[at - 1], &history[*at]);
        self.reply_end = start + 1 + (start + 1..history.len()).take_while(goes_on).count();
        self.view.extend(history[self.played..start].iter().cloned());
        self.played = start;
        let compacted = self.compact().await?;
        Ok(Some(Turn { playback: self, compacted }))
    }

    /// Takes all that is left in one step, and compacts once more.
    ///
    /// # Errors
    ///
    /// If the policy refuses an oversized prompt.
    pub async fn finish(mut self) -> Result<Compacted, Error> {
        self.view.extend(self.history.drain(self.played..));
        self.compact().await?;
        let report = Report::new(&self.setup, &self.view, self.compactions);
        let report = Report { repairs: self.repairs, ..report };
        Ok(Compacted::new(&self.setup, self.document, &self.view, report))
    }

    async fn compact(&mut self) -> Result<bool, Error> {
        let compaction = self.setup.compact(&mut self.view).await?;
        let compacted = compaction.is_some();
        self.compactions.extend(compaction);
        Ok(compacted)
    }
}

impl Turn<'_> {
    /// The prompt.
    pub fn view(&self) -> &View<Message> {
        &self.playback.view
    }

    /// The history up to here.
    pub fn history(&self) -> &[Message] {
        &self.playback.history[..self.playback.played]
    }

    /// The reply that the model gave.
    pub fn reply(&self) -> &[Message] {
        &self.playback.history[self.playback.played..self.playback.reply_end]
    }

    /// The compaction that this turn brought, if it did.
    pub fn compaction(&self) -> Option<&Compaction> {
        self.playback.compactions.last().filter(|_| self.compacted)
    }

    /// The budget, with what the request costs besides its messages reserved.
    pub fn budget(&self) -> Budget {
        self.playback.setup.budget
    }

    /// The request as it would have been sent, on one line.
    pub fn to_json_line(&mut self) -> String {
        let Playback { document, setup, view, .. } = &mut *self.playback;
        let messages = prompt_in(document, setup, view);
        document.write_line(messages.iter().map(|message| &message.json))
    }
}
