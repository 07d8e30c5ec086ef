//! Takes in what the provider answered to a session's prompt.

use history_format::{Overflow, Reply, ReplyError, Usage, refuses_thinking};

use super::Session;
use crate::{Compacted, Error, correction::Refusal};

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
        let reply = match outcome {
            Ok(reply) => reply,
            Err(ReplyError::Overflow(it)) => return Err(self.note_overflow(prompt, it)?.into()),
            Err(ReplyError::Provider { said })
                if refuses_thinking(&said) && self.record_refused_thinking(prompt) =>
            {
                return Err(Error::ThinkingRefused {});
            }
            Err(error) => return Err(Error::no_reply(error)),
        };
        if let Some(usage) = reply.usage {
            self.record_usage(prompt, usage);
        }
        Ok(reply)
    }

    /// Corrects the count by what the provider reported for `prompt`.
    ///
    /// That holds for the prompts that extend this one, so it ends with the next compaction. It is
    /// ignored unless `prompt` is the session's latest, and so is a figure that is
    /// [`summed`](Usage::summed) or under half of ours.
    pub fn record_usage(&mut self, prompt: &Compacted, usage: Usage) {
        if let Some(measure) = prompt.prompt.sent.measure(usage).filter(|_| self.is_latest(prompt))
        {
            self.checkpoint.correction.measure = Some(measure);
        }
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
        self.note_overflow(prompt, overflow).map(drop)
    }

    /// Notes that the provider [refused the signed thinking](refuses_thinking) in `prompt`, so that
    /// no later prompt has that thinking. It tells whether the same request is worth another try.
    pub fn record_refused_thinking(&mut self, prompt: &Compacted) -> bool {
        prompt.prompt.has_thinking() && self.checkpoint.signatures.note_refusal()
    }

    /// Notes that `prompt` was not sent, and that the model replies to another one instead. Signed
    /// thinking in that reply would otherwise be taken to belong after `prompt`.
    pub fn record_unsent(&mut self, prompt: &Compacted) {
        if self.is_latest(prompt) {
            self.checkpoint.signatures.withdraw();
        }
    }

    fn note_overflow(&mut self, prompt: &Compacted, overflow: Overflow) -> Result<Refusal, Error> {
        let (sent, is_latest) = (&prompt.prompt.sent, self.is_latest(prompt));
        let refusal = sent.refusal(overflow)?;
        self.checkpoint.correction.note_refusal(sent, &refusal, is_latest);
        Ok(refusal)
    }

    fn is_latest(&self, prompt: &Compacted) -> bool {
        prompt.history == Some(self.checkpoint.covers.hash)
            && prompt.prompt.sent.generation == self.checkpoint.generation
    }
}
