//! Tells a conversation's format, which the messages that showed it may have left.

use history_format::{Codec, Document, Format, Request};

use super::Conversation;
use crate::Error;

impl Conversation {
    /// The format that the compactor names, or that was `recorded`. They must not differ, since
    /// messages read in another format would be repaired for it, and the repairs saved.
    pub(super) fn known(&self, recorded: Option<Format>) -> Result<Option<Format>, Error> {
        agree(recorded, self.compactor.format)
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

/// The format that `messages` must be of, if they tell: then no request changes what is detected.
pub(super) fn claim(messages: Vec<String>) -> Result<Option<Format>, Error> {
    let mut document = Document::from_messages(messages);
    let alone = document.detect()?;
    document.set_request(Request::parse(r#"{"input":[]}"#)?);
    Ok((document.detect()? == alone).then_some(alone))
}

/// The format of messages that several would read.
pub(super) fn guess(messages: Vec<String>, request: &Request) -> Result<Format, Error> {
    let mut document = Document::from_messages(messages);
    document.set_request(request.clone());
    Ok(document.detect()?)
}

/// Reads messages without counting them. Chat reads those that tell no format.
pub(super) fn reader(format: Option<Format>) -> Codec {
    Codec::without_vocabulary(format.unwrap_or(Format::Chat), None).with_counter(|_: &str| 0)
}
