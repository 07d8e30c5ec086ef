//! The next prompt, and the loop that makes it from the latest checkpoint.

use history_core::Message;
use history_format::{Format, Request};
use history_source::store::State;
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
    pub(super) name: String,
    pub(super) serial: u64,
    pub(super) generation: u64,
    pub(super) stored: u64,
    /// Its tokens by our count.
    pub(super) counted: u64,
    /// What tells its request from a changed one.
    pub(super) fingerprint: u64,
}

impl Context {
    /// The request with the messages in it, ready to send.
    pub fn to_json(&self) -> String {
        self.request.body(self.format, self.messages.iter().map(|message| &message.json))
    }

    /// The format that it is in, and that the response is read in.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The prompt's messages, after any system messages of the request. Their JSON is as it is
    /// sent, without an id or count of ours.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// How it was made. It accounts for the messages in the prompt and those that left in this call.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The conversation as it was when this was made.
    pub(super) fn state(&self) -> State {
        State::new(self.serial, self.stored)
    }

    /// Whether the conversation's prompt still starts with this one.
    pub(super) fn is_extended_by(&self, state: &State, checkpoint: &Checkpoint) -> bool {
        (self.serial, self.generation) == (state.serial, checkpoint.generation)
    }
}

impl Conversation {
    /// The prompt for the model's next reply, as the messages of `request`.
    ///
    /// It reads the window and what came after it. If they pass the budget it compacts, and saves
    /// a checkpoint; otherwise the prompt extends the one before. No lock is held meanwhile: if
    /// another writer saves a checkpoint first, that one is used.
    ///
    /// System messages that `request` starts with are this call's system prompt, and stand in for
    /// any that the conversation starts with. Its other messages are left out.
    ///
    /// # Errors
    ///
    /// While a call [awaits its result](Error::AwaitingResults), if what must stay is
    /// [too large](Error::Oversize) or [was refused](Error::Irreducible), if the request is of
    /// another format, or if the store fails.
    pub async fn context(&self, request: &Request) -> Result<Context, Error> {
        let span = tracing::info_span!("context", conversation = self.name);
        self.settle(request).instrument(span).await
    }

    /// Refuses a context that is not of this conversation, which is in `state`. One that was made
    /// before the conversation began has only the name to go by.
    pub(super) fn check_own(&self, context: &Context, state: &State) -> Result<(), Error> {
        match context.name == self.name && context.state().is_of(state.serial) {
            true => Ok(()),
            false => Err(Error::OtherConversation { name: context.name.clone() }),
        }
    }

    async fn settle(&self, request: &Request) -> Result<Context, Error> {
        let (mut done, mut follow_ups) = (Done::default(), 0);
        let (mut state, mut checkpoint) = self.load().await?;
        loop {
            let made = self.step(&state, &checkpoint, request, &mut done).await;
            let (seen, base) = (state, checkpoint.generation);
            (state, checkpoint) = self.load().await?;
            if state.serial != seen.serial {
                // It was deleted meanwhile, so what was read may be of two conversations.
                done = Done::default();
                continue;
            }
            let Some(context) = made? else { continue };
            let missed = context.generation != base && state.messages > seen.messages;
            if !missed || follow_ups == FOLLOW_UPS {
                return Ok(context);
            }
            follow_ups += 1;
        }
    }
}
