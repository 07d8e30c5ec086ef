//! The next prompt, and the loop that makes it from the latest checkpoint.

use history_core::Message;
use history_format::{Format, Request};
use history_source::store::Head;
use tracing::Instrument;

use super::checkpoint::{Checkpoint, Settings};
use super::{Conversation, step::Done};
use crate::{Error, Report};

/// How often a compaction is followed up for messages that arrived during it.
const FOLLOW_UPS: usize = 3;

/// What to send for the model's next reply, from [`Conversation::context`].
#[derive(Clone, Debug)]
pub struct Context {
    pub(super) format: Format,
    pub(super) request: Request,
    pub(super) messages: Vec<Message>,
    pub(super) report: Report,
    pub(super) settings: Settings,
    /// Which prompt this is: of which conversation, since which compaction, and of how many messages.
    pub(super) serial: u64,
    pub(super) generation: u64,
    pub(super) stored: u64,
    /// Its tokens by our count.
    pub(super) counted: u64,
}

impl Context {
    /// The request with the messages in it, ready to send.
    pub fn to_json(&self) -> String {
        self.request.body(self.format, self.messages.iter().map(|message| &message.json))
    }

    /// The prompt's messages. Their JSON is as it is sent, without an id or count of ours.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// How it was made. It accounts for the messages in the prompt and those that left in this call.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Whether the conversation's prompt still starts with this one.
    pub(super) fn is_extended_by(&self, head: &Head, checkpoint: &Checkpoint) -> bool {
        (self.serial, self.generation) == (head.serial, checkpoint.generation)
    }
}

impl Conversation {
    /// The prompt for the model's next reply, as the messages of `request`.
    ///
    /// It reads the window and what came after it. If they pass the budget it compacts, and saves
    /// a checkpoint; otherwise the prompt extends the one before. No lock is held meanwhile: if
    /// another writer saves a checkpoint first, that one is used.
    ///
    /// # Errors
    ///
    /// While a call [awaits its result](Error::AwaitingResults), if what must stay is
    /// [too large](Error::Oversize) or [was refused](Error::Irreducible), or if the store fails.
    pub async fn context(&self, request: &Request) -> Result<Context, Error> {
        let span = tracing::info_span!("context", conversation = self.name);
        self.settle(request).instrument(span).await
    }

    async fn settle(&self, request: &Request) -> Result<Context, Error> {
        let (mut done, mut follow_ups) = (Done::default(), 0);
        let (mut head, mut checkpoint) = self.load().await?;
        loop {
            let made = self.step(&head, &checkpoint, request, &mut done).await;
            let (seen, base) = (head, checkpoint.generation);
            (head, checkpoint) = self.load().await?;
            if head.serial != seen.serial {
                // It was deleted meanwhile, so what was read may be of two conversations.
                done = Done::default();
                continue;
            }
            let Some(context) = made? else { continue };
            let missed = context.generation != base && head.messages > seen.messages;
            if !missed || follow_ups == FOLLOW_UPS {
                return Ok(context);
            }
            follow_ups += 1;
        }
    }
}
