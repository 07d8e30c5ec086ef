//! What is stored beside a conversation's messages. `docs/checkpoints.md` describes the JSON.

use std::collections::BTreeMap;

use history_core::Role;
use history_format::Format;
use history_source::store::State;
use serde::{Deserialize, Serialize};

use crate::envelope::{self, damaged};
use crate::{Error, correction::Sent, setup::Settings, state::PromptState};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct StoredCheckpoint {
    /// The envelope reads and writes it.
    #[serde(skip)]
    pub state: PromptState,
    /// Once a message has told it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    format: Option<String>,

    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<Saved>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sources: BTreeMap<String, Followed>,
    #[serde(flatten)]
    pub remembered: Remembered,
    /// The serial that the conversation began with, once an undo or a redaction has changed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<u64>,
    /// How many messages were ever undone. Their ids are not given again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undone: Option<u64>,
}

/// The prompt that another process may bring the reply to.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Remembered {
    /// The latest prompt that was remembered for another process.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sent: Option<Sent>,
    /// In place of `sent`, once a message of that prompt was undone or redacted: how many messages
    /// the conversation had when the prompt was made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withdrawn: Option<u64>,
    /// The id of that prompt's last message. After an undo, another message may take its position.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub withdrawn_id: Option<String>,
}

/// What the first `covers` messages came to.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Saved {
    pub covers: u64,
    pub settings: Settings,
    /// The tokens of its messages, if it was sent as a prompt rather than saved on the way to one.
    pub tokens: Option<u64>,
    pub messages: Vec<Kept>,
    pub view: history_policy::Checkpoint,
}

/// Where a message in the window comes from.
#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub(super) enum Kept {
    /// This position in the store.
    Stored(u64),
    /// A repair, which could not be made again without the messages that have left.
    Repaired { id: Option<String>, role: Role, json: String },
}

/// How far a source has been read.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Followed {
    pub messages: u64,
    /// The loader's own, so one that it cannot read is no damage to the rest.
    #[serde(default)]
    pub bookmark: serde_json::Value,
}

impl StoredCheckpoint {
    pub fn read(state: &State) -> Result<Self, Error> {
        let Some(json) = &state.checkpoint else { return Ok(Self::default()) };
        let (prompt_state, checkpoint) = envelope::read::<Self>(json)?;
        checkpoint.format.as_deref().map(str::parse::<Format>).transpose().map_err(damaged)?;
        if checkpoint.covers() > state.messages {
            return Err(damaged("it covers more messages than there are"));
        }
        Ok(Self { state: prompt_state, ..checkpoint })
    }

    /// Takes a damaged one as none.
    pub fn salvage(state: &State) -> Result<Self, Error> {
        match Self::read(state) {
            Err(Error::DamagedCheckpoint { .. }) => Ok(Self::default()),
            read => read,
        }
    }

    pub fn write(&self) -> String {
        envelope::write(&self.state, self)
    }

    pub fn format(&self) -> Option<Format> {
        self.format.as_ref()?.parse().ok()
    }

    /// The first to be noted stays.
    pub fn note_format(&mut self, format: Format) {
        self.format.get_or_insert_with(|| format.to_string());
    }

    pub fn covers(&self) -> u64 {
        self.window.as_ref().map_or(0, |window| window.covers)
    }

    pub fn origin(&self, state: &State) -> u64 {
        self.origin.unwrap_or(state.serial)
    }

    pub fn reset(&mut self) {
        (self.window, self.state.correction) = Default::default();
        self.state.note_rewrite();
    }

    /// Keeps only what rests on no more than the first `messages`.
    pub fn rewind(&mut self, messages: u64) {
        if let Some(sent) = self.remembered.sent.take_if(|sent| sent.messages > messages) {
            self.remembered.withdrawn = Some(sent.messages);
        }
        self.window.take_if(|window| window.covers > messages);
        let measure = &mut self.state.correction.measure;
        measure.take_if(|measure| measure.messages > messages || self.window.is_none());
    }
}
