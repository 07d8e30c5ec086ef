//! What is stored beside a conversation's messages. `docs/checkpoints.md` describes the JSON.

use std::collections::BTreeMap;

use history_core::Role;
use history_format::Format;
use history_policy::Signatures;
use history_source::store::State;
use serde::{Deserialize, Serialize};

use crate::versioned::{self, damaged};
use crate::{
    Error,
    correction::{Correction, Sent},
    setup::Settings,
};

/// A change of shape or meaning needs a new version, and a way from the old.
const VERSION: u64 = 3;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct StoredCheckpoint {
    version: u64,
    /// Once a message has told it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    format: Option<String>,
    /// How often the prompt has changed other than by growing.
    pub generation: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<Saved>,
    #[serde(flatten)]
    pub correction: Correction,
    /// A reset or an undo keeps these, since the stored replies were made with those prompts.
    #[serde(default, skip_serializing_if = "Signatures::is_empty")]
    pub signatures: Signatures,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sources: BTreeMap<String, Followed>,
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
    /// The serial that the conversation began with, once an undo or a redaction has changed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<u64>,
    /// How many messages were ever undone. Their ids are not given again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub undone: Option<u64>,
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
        let checkpoint: Self = versioned::read(json, VERSION)?;
        checkpoint.format.as_deref().map(str::parse::<Format>).transpose().map_err(damaged)?;
        if checkpoint.covers() > state.messages {
            return Err(damaged("it covers more messages than there are"));
        }
        Ok(checkpoint)
    }

    /// Takes a damaged one as none.
    pub fn salvage(state: &State) -> Result<Self, Error> {
        match Self::read(state) {
            Err(Error::DamagedCheckpoint { .. }) => Ok(Self::default()),
            read => read,
        }
    }

    /// One that needs nothing new is written as version 1, so that a release which knows no other
    /// can still share the store.
    pub fn write(&self) -> Result<String, Error> {
        let of_view = self.window.as_ref().map_or(1, |window| window.view.version());
        let version = if self.signatures.is_empty() { of_view } else { VERSION };
        serde_json::to_string(&Self { version, ..self.clone() }).map_err(damaged)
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
        (self.window, self.correction) = Default::default();
        self.generation = self.generation.wrapping_add(1);
    }

    /// Keeps only what rests on no more than the first `messages`.
    pub fn rewind(&mut self, messages: u64) {
        if let Some(sent) = self.sent.take_if(|sent| sent.messages > messages) {
            self.withdrawn = Some(sent.messages);
        }
        self.window.take_if(|window| window.covers > messages);
        self.correction.measure.take_if(|measure| measure.messages > messages);
        self.correction.measure.take_if(|_| self.window.is_none());
    }
}

impl Default for StoredCheckpoint {
    fn default() -> Self {
        Self {
            version: VERSION,
            signatures: Signatures::default(),
            format: None,
            generation: 0,
            window: None,
            correction: Correction::default(),
            sources: BTreeMap::new(),
            sent: None,
            withdrawn: None,
            withdrawn_id: None,
            origin: None,
            undone: None,
        }
    }
}
