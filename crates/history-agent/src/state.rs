//! What is remembered beside the view from turn to turn, and how a provider's answer changes it.

use history_format::{Overflow, Reply, ReplyError, Usage, refuses_thinking};
use history_policy::Signatures;
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::correction::{Correction, Sent};

/// All that the next prompt depends on besides the history and the view.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct PromptState {
    /// How often the prompt has changed other than by growing, as in a compaction or an undo.
    pub generation: u64,
    #[serde(flatten)]
    pub correction: Correction,
    /// Going back to an earlier view keeps these, since the replies were made with those prompts.
    #[serde(default, skip_serializing_if = "Signatures::is_empty")]
    pub signatures: Signatures,
}

/// What a provider's answer says about the prompt.
#[derive(Clone, Copy)]
pub(crate) enum Feedback {
    Usage(Usage),
    Overflow(Overflow),
    RefusedThinking,
}

impl Feedback {
    pub fn of(outcome: &Result<Reply, ReplyError>) -> Option<Self> {
        match outcome {
            Ok(reply) => reply.usage.map(Self::Usage),
            Err(ReplyError::Overflow(overflow)) => Some(Self::Overflow(*overflow)),
            Err(ReplyError::Provider { said }) if refuses_thinking(said) => {
                Some(Self::RefusedThinking)
            }
            Err(_) => None,
        }
    }
}

impl PromptState {
    /// Notes that the next prompt will not extend the last one, whose measured size is then void.
    pub fn note_rewrite(&mut self) {
        self.generation = self.generation.wrapping_add(1);
        self.correction.measure = None;
    }

    /// Takes in the `feedback` on the prompt `sent`, which is `None` if another process made the
    /// prompt and did not remember it. `is_same_history` is false once a message of that prompt
    /// has been changed or taken back.
    ///
    /// If the same request now gives another prompt, it returns the error that tells the caller to
    /// try again. It fails with [`Error::Irreducible`] if no shorter prompt can help.
    pub fn record(
        &mut self,
        sent: Option<&Sent>,
        feedback: Feedback,
        is_same_history: bool,
    ) -> Result<Option<Error>, Error> {
        let is_current = is_same_history && sent.is_some_and(|it| it.generation == self.generation);
        match (feedback, sent) {
            (Feedback::RefusedThinking, _) => {
                let had_thinking = sent.is_none_or(|sent| sent.has_thinking);
                let can_remove = had_thinking && self.signatures.note_refusal();
                Ok(can_remove.then_some(Error::ThinkingRefused {}))
            }
            (_, None) => Ok(None),
            (Feedback::Usage(usage), Some(sent)) => {
                if let Some(measure) = sent.measure(usage).filter(|_| is_current) {
                    self.correction.measure = Some(measure);
                }
                Ok(None)
            }
            (Feedback::Overflow(overflow), Some(sent)) => {
                let refusal = sent.refusal(overflow)?;
                self.correction.note_refusal(sent, &refusal, is_current);
                Ok(Some(refusal.into()))
            }
        }
    }
}
