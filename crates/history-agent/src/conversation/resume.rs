//! Reads the window that a checkpoint describes and the messages after it, and repairs them.

use std::{collections::HashMap, ops::RangeInclusive, sync::Arc};

use history_core::{Editor, Message, Role};
use history_format::{Bridges, Codec, Format, Repair, Request, SystemMessages};
use history_policy::View;
use history_source::store::{State, Stored};

use super::Conversation;
use super::checkpoint::{Kept, Saved, StoredCheckpoint};
use crate::{Call, Error, Found, envelope::damaged, pipeline::Pipeline, setup::Setup};

/// A backlog of over twice this many messages is taken this many at a time, to bound the memory.
const STEP: u64 = 1024;

pub(super) struct Resumed {
    /// It has what the checkpoint kept.
    pub pipeline: Pipeline,
    /// The format, if these messages are the first to tell it.
    pub format: Option<Format>,
    /// What follows, up to the position `covers`.
    pub newer: Vec<Message>,
    pub covers: u64,
    pub repairs: Vec<Repair>,
    /// The calls at the end that have no result yet.
    pub awaited: Vec<Call>,
    pub warnings: Vec<String>,
    pub origins: Origins,
}

/// The stored messages that the pipeline's were made from, by id.
#[derive(Default)]
pub(super) struct Origins(HashMap<String, Stored>);

/// A message as it was read: from the store, or with its role from the checkpoint.
struct Read {
    stored: Stored,
    role: Option<Role>,
}

impl Conversation {
    pub(super) async fn resume(
        &self,
        state: &State,
        checkpoint: &StoredCheckpoint,
        request: &Request,
    ) -> Result<Resumed, Error> {
        let (saved, covered) = (checkpoint.window.as_ref(), checkpoint.covers());
        let mut read = self.read_kept(saved.map_or(&[], |saved| &saved.messages)).await?;
        let kept = read.len();
        let end = if state.messages - covered > 2 * STEP { covered + STEP } else { state.messages };
        read.extend(self.read(covered + 1..=end).await?);

        let jsons = Vec::from_iter(read.iter().map(|read| read.stored.json.clone()));
        let (format, certain) = self.format_for(checkpoint, &jsons, request)?;
        // Only messages that tell no format can change theirs. What it needed repaired is undone.
        if saved.is_some_and(|saved| saved.settings.format != format.to_string()) {
            for repaired in read.iter_mut().filter(|read| read.role.is_some()) {
                if let Some(stored) = self.store.get(&self.name, &repaired.stored.id).await? {
                    *repaired = Read { stored, role: None };
                }
            }
        }
        let first = read.first().map(|read| read.stored.json.as_str());
        let setup = Setup::new(&self.compactor, format, request, first);

        let mut warnings = Vec::new();
        let decode = |read: &Read| {
            read.decode(&setup.codec).unwrap_or_else(|why| {
                let id = &read.stored.id;
                warnings.push(format!("the message {id:?} is quoted, as it cannot be read: {why}"));
                quoted(self.found(read.stored.clone()), &setup.codec)
            })
        };
        let mut messages = Vec::from_iter(read.iter().map(decode));
        let opening = read.iter().zip(1..).take_while(|(read, at)| read.stored.position <= *at);
        let system = SystemMessages::new(&setup.codec, request, &messages[..opening.count()])?;
        let setup = setup.with_system(system);
        if end < state.messages {
            let pause = (kept + 1..messages.len()).rfind(|at| is_pause(&messages[at - 1..=*at]));
            messages.truncate(pause.unwrap_or(messages.len()));
        }
        let covers = covered + (messages.len() - kept) as u64;

        // Without the format's rules a cut may break what it keeps, which must still not change.
        let untouched = (!self.compactor.format_rules).then(|| messages[..kept].to_vec());
        let mut repaired = Bridges::new(&setup.codec, request).repair(messages, kept);

        let positions = Vec::from_iter(read.iter().map(|read| read.stored.position));
        let origins = self.origins(read).await?;

        // A message that the repair added has the handle and the time of the one before it.
        let (mut handle, mut time) = (None, None);
        for message in &mut repaired.messages {
            handle = message.id.clone().or(handle);
            time = origins.stored(message).map_or(time, |stored| stored.time);
            (message.handle, message.time) = (handle.clone(), time);
        }

        let was_kept = |origin: &Option<usize>| origin.is_some_and(|origin| origin < kept);
        let split = repaired.origins.iter().rposition(was_kept).map_or(0, |last| last + 1);
        let newer = repaired.messages.split_off(split);
        let view = match (saved, untouched) {
            (None, _) => Ok(View::new()),
            (Some(saved), Some(untouched)) => {
                repaired.repairs.retain(|repair| repair.position >= kept);
                View::resume(saved.view.clone(), untouched, &setup.codec)
            }
            (Some(Saved { view, .. }), None) => {
                let mut view = view.clone();
                if !repaired.repairs.is_empty() {
                    view.rearrange(repaired.origins.drain(..split));
                }
                View::resume(view, repaired.messages, &setup.codec)
            }
        };
        for repair in &mut repaired.repairs {
            repair.position = positions[repair.position].saturating_sub(1) as usize;
        }

        let view = view.map_err(damaged)?;
        let is_as_sent = saved.is_some_and(|saved| {
            saved.settings == setup.settings && saved.tokens == Some(view.tokens())
        });
        let pipeline = Pipeline::resume(Arc::new(setup), view, &checkpoint.state, is_as_sent);
        Ok(Resumed {
            pipeline,
            format: certain,
            newer,
            covers,
            repairs: repaired.repairs,
            awaited: Call::among(repaired.awaited),
            warnings,
            origins,
        })
    }

    async fn origins(&self, read: Vec<Read>) -> Result<Origins, Error> {
        let mut origins = HashMap::new();
        for Read { stored, role } in read {
            let stored = match role {
                None => Some(stored),
                // Recall must know where a repaired message stands, or it would bring it back.
                Some(_) if !stored.id.is_empty() => self.store.get(&self.name, &stored.id).await?,
                Some(_) => None,
            };
            origins.extend(stored.map(|stored| (stored.id.clone(), stored)));
        }
        Ok(Origins(origins))
    }

    /// One read for each run of neighbours.
    async fn read_kept(&self, kept: &[Kept]) -> Result<Vec<Read>, Error> {
        let follows = |before: &Kept, after: &Kept| match (before, after) {
            (Kept::Stored(before), Kept::Stored(after)) => after.checked_sub(*before) == Some(1),
            _ => false,
        };
        let mut read: Vec<Read> = Vec::new();
        for run in kept.chunk_by(follows).collect::<Vec<_>>() {
            match &run[0] {
                Kept::Stored(first) => {
                    read.extend(self.read(*first..=first + (run.len() as u64 - 1)).await?);
                }
                Kept::Repaired { id, role, json } => {
                    let near = read.last().map_or(1, |read| read.stored.position);
                    let stored = Stored::new(near, id.clone().unwrap_or_default(), json.clone());
                    read.push(Read { stored, role: Some(*role) });
                }
            }
        }
        Ok(read)
    }

    async fn read(&self, positions: RangeInclusive<u64>) -> Result<Vec<Read>, Error> {
        if positions.is_empty() {
            return Ok(Vec::new());
        }
        let stored = self.store.read(&self.name, positions.clone()).await?;
        if !stored.iter().map(|stored| stored.position).eq(positions) {
            return Err(damaged("the store lacks a message that it needs"));
        }
        Ok(stored.into_iter().map(|stored| Read { stored, role: None }).collect())
    }
}

impl Origins {
    /// The position in the store of the message that `message` is, or is a repair of.
    pub fn position(&self, message: &Message) -> Option<u64> {
        Some(self.stored(message)?.position)
    }

    fn stored(&self, message: &Message) -> Option<&Stored> {
        self.0.get(message.id.as_ref()?)
    }

    /// Where each message of `view` comes from.
    pub fn of(&self, view: &View<Message>) -> Vec<Kept> {
        let kept = |(_, Message { id, role, json, .. }): (usize, &Message)| {
            let stored = id.as_ref().and_then(|id| self.0.get(id));
            match stored.filter(|stored| stored.json.trim_ascii() == json) {
                Some(stored) => Kept::Stored(stored.position),
                None => Kept::Repaired { id: id.clone(), role: *role, json: json.clone() },
            }
        };
        view.originals().map(kept).collect()
    }
}

impl Read {
    fn decode(&self, codec: &Codec) -> Result<Message, history_format::Error> {
        let Stored { id, json, .. } = &self.stored;
        let mut message = codec.decode(json)?;
        message.id = (!id.is_empty()).then(|| id.clone());
        message.role = self.role.unwrap_or(message.role);
        Ok(message)
    }
}

/// What stands for a stored message that `codec` cannot read, so that it does not stop all others.
pub(super) fn quoted(Found { id, role, text, .. }: Found, codec: &Codec) -> Message {
    let mut message =
        codec.user_message(&format!("[A message in another format, from {role}]\n{text}"));
    (message.id, message.role) = (Some(id), if role == Role::User { role } else { Role::Other });
    message
}

/// Whether a step may end between two messages without parting a reply, or it from its results.
fn is_pause(pair: &[Message]) -> bool {
    matches!(pair, [before, after] if after.role == Role::Assistant && before.role != after.role)
}
