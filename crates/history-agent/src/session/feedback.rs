//! Takes in what the provider answered to a session's prompt.

use history_format::{Overflow, Reply, ReplyError, Usage};

use super::Session;
use crate::{Compacted, Error, state::Feedback};

impl Session {
    /// Takes the outcome of sending `prompt`: records the reply's usage and hands the reply back,
    /// or notes that the prompt was too long.
    ///
    /// ```
    /// use history_agent::{Compactor, Error, format::Reply};
    ///
    /// # fn send(_: String) -> &'static str { r#"{"choices":[{"message":{"role":"assistant","content":"12"}}]}"# }
    /// # #[tokio::main] async fn main() -> Result<(), Error> {
    /// let request = r#"{"model":"gpt-5","messages":[{"role":"user","content":"Stock of A7?"}]}"#;
    /// let mut session = Compactor::default().session();
    /// let reply = loop {
    ///     let prompt = session.advance(request).await?;
    ///     let outcome = Reply::parse(prompt.report().format, send(prompt.to_json()));
    ///     match session.record(&prompt, outcome) {
    ///         Err(Error::Overflow { .. } | Error::ThinkingRefused { .. }) => continue,
    ///         reply => break reply?,
    ///     }
    /// };
    /// # assert_eq!(reply.messages.len(), 1);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`] if the prompt was too long, and [`Error::ThinkingRefused`] if a signature
    /// was refused: [`advance`](Self::advance) with the same request, and send that.
    /// [`Error::Irreducible`] or [`Error::NoReply`] for any other error.
    pub fn record(
        &mut self,
        prompt: &Compacted,
        outcome: Result<Reply, ReplyError>,
    ) -> Result<Reply, Error> {
        let retry = match Feedback::of(&outcome) {
            Some(feedback) => self.record_feedback(prompt, feedback)?,
            None => None,
        };
        outcome.map_err(|error| retry.unwrap_or_else(|| Error::no_reply(error)))
    }

    /// Corrects the count by what the provider reported for `prompt`.
    ///
    /// That holds for the prompts that extend this one, so it ends with the next compaction. It is
    /// ignored unless `prompt` is the session's latest, and so is a figure that is
    /// [`summed`](Usage::summed) or under half of ours.
    pub fn record_usage(&mut self, prompt: &Compacted, usage: Usage) {
        self.record_feedback(prompt, Feedback::Usage(usage)).ok();
    }

    /// Notes that the provider found `prompt` too long, so that the same request gives a shorter
    /// one. If the provider gave the size of the model's context, later prompts keep within that
    /// as well, until the model or the budget's `max` changes.
    ///
    /// # Errors
    ///
    /// [`Error::Irreducible`] if the prompt takes at most half of that size, or there is nothing
    /// to cut. The rest of the request is then at fault, and nothing is noted.
    pub fn record_overflow(&mut self, prompt: &Compacted, overflow: Overflow) -> Result<(), Error> {
        self.record_feedback(prompt, Feedback::Overflow(overflow)).map(drop)
    }

    /// Notes that the provider [refused the signed thinking](history_format::refuses_thinking) in `prompt`, so that
    /// no later prompt has that thinking. It tells whether the same request is worth another try.
    pub fn record_refused_thinking(&mut self, prompt: &Compacted) -> bool {
        matches!(self.record_feedback(prompt, Feedback::RefusedThinking), Ok(Some(_)))
    }

    /// Notes that `prompt` was not sent, and that the model replies to another one instead. Signed
    /// thinking in that reply would otherwise be taken to belong after `prompt`.
    pub fn record_unsent(&mut self, prompt: &Compacted) {
        let state = &self.checkpoint.state;
        if self.has_history_of(prompt) && prompt.prompt.sent.generation == state.generation {
            self.checkpoint.state.signatures.withdraw();
        }
    }

    fn record_feedback(
        &mut self,
        prompt: &Compacted,
        feedback: Feedback,
    ) -> Result<Option<Error>, Error> {
        let is_same_history = self.has_history_of(prompt);
        self.checkpoint.state.record(Some(&prompt.prompt.sent), feedback, is_same_history)
    }

    fn has_history_of(&self, prompt: &Compacted) -> bool {
        prompt.history == Some(self.checkpoint.covers.hash)
    }
}
