//! Tells a conversation's format, which the messages that showed it may have left.

use history_format::{Codec, Document, Format, Request};
use history_source::store::State;

use super::{Conversation, checkpoint::StoredCheckpoint};
use crate::Error;

/// How many of the newest messages must agree with one that settles the format.
const CHECKED: u64 = 1024;

impl Conversation {
    /// The format that the compactor names, or that was `recorded`. They must not differ, since
    /// messages read in another format would be repaired for it, and the repairs saved.
    pub(super) fn known(&self, recorded: Option<Format>) -> Result<Option<Format>, Error> {
        agree(recorded, self.compactor.format)
    }

    /// The format of a conversation that has none recorded, once messages that have `told` theirs
    /// are added. Stored ones may tell it too: their writer has yet to note it, or has died.
    pub(super) async fn settled(
        &self,
        state: &State,
        told: Option<Format>,
    ) -> Result<Option<Format>, Error> {
        if state.messages == 0 {
            return Ok(told);
        }
        let before = state.messages.saturating_sub(if told.is_some() { CHECKED } else { 1 });
        let stored = self.store.read(&self.name, before + 1..=state.messages).await?;
        let stored = Vec::from_iter(stored.into_iter().map(|stored| stored.json));
        let own = first_claim(&stored).filter(|_| self.compactor.format.is_none());
        if let Some(told) = told.filter(|_| own.is_none()) {
            check_readable(&stored, told)?;
        }
        agree(own, told)
    }

    /// The format to send `messages` in, and the same again if they are the first to tell it.
    pub(super) fn format_for(
        &self,
        checkpoint: &StoredCheckpoint,
        messages: &[String],
        request: &Request,
    ) -> Result<(Format, Option<Format>), Error> {
        let known = self.known(checkpoint.format())?;
        let told = checkpoint.format().or_else(|| first_claim(messages));
        let format = known.or(told).map_or_else(|| guess(messages, request), Ok)?;
        request.check_format(format)?;
        match told {
            Some(_) => self.compactor.check_model(request, format)?,
            None => check_readable(messages, format)?,
        }
        Ok((format, told.filter(|_| known.is_none())))
    }

    /// The format as far as it is known, whatever state the checkpoint is in.
    pub(super) async fn format(&self) -> Result<Option<Format>, Error> {
        let recorded = StoredCheckpoint::read(&self.state().await?).ok().and_then(|it| it.format());
        Ok(self.compactor.format.or(recorded))
    }
}

/// The format that either gives, unless they give two.
pub(super) fn agree(ours: Option<Format>, new: Option<Format>) -> Result<Option<Format>, Error> {
    match (ours, new) {
        (Some(expected), Some(found)) if found != expected => {
            Err(Error::OtherFormat { expected, found })
        }
        _ => Ok(ours.or(new)),
    }
}

/// The format that `messages` must be of, if they tell.
pub(super) fn claim(messages: Vec<String>) -> Result<Option<Format>, Error> {
    Ok(Document::from_messages(messages).claim()?)
}

/// As [`claim`], for messages that are stored and cannot be refused: the first to tell decides.
fn first_claim(messages: &[String]) -> Option<Format> {
    let first = |_| messages.iter().find_map(|json| claim(vec![json.clone()]).ok().flatten());
    claim(messages.to_vec()).unwrap_or_else(first)
}

/// The format of messages that several would read.
fn guess(messages: &[String], request: &Request) -> Result<Format, Error> {
    let detect = |messages: &[String]| {
        let mut document = Document::from_messages(messages.to_vec());
        document.set_request(request.clone());
        document.detect()
    };
    // Only the request may be at fault, as only it can be put right.
    Ok(detect(messages).or_else(|_| detect(&[]))?)
}

/// Refuses `found` if it cannot read messages that tell no format.
fn check_readable(messages: &[String], found: Format) -> Result<(), Error> {
    let (ours, theirs) = (reader(None), reader(Some(found)));
    let is_lost = |json: &String| theirs.decode(json).is_err() && ours.decode(json).is_ok();
    match found != Format::default() && messages.iter().any(is_lost) {
        true => Err(Error::OtherFormat { expected: Format::default(), found }),
        false => Ok(()),
    }
}

/// Reads messages without counting them. The default format reads those that tell no format.
pub(super) fn reader(format: Option<Format>) -> Codec {
    Codec::without_vocabulary(format.unwrap_or_default(), None).with_counter(|_: &str| 0)
}
