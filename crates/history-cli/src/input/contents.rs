//! Tells a provider's JSON from a log, and reads whichever a file is.

use anyhow::{Result, bail};
use history_format::{Document, Error, ErrorKind, Format};
use history_source::logs::Log;

pub enum Contents {
    /// They may still turn out to be unreadable.
    Documents(Vec<Document>),
    Log(Log),
}

/// Whether a provider's JSON may hold more than one conversation.
#[derive(Clone, Copy)]
pub enum Expect {
    One,
    Many,
}

impl Contents {
    /// Whatever can be read as a provider's JSON is. Only the rest is tried as a log.
    pub fn parse(bytes: Vec<u8>, format: Option<Format>, expect: Expect) -> Result<Self> {
        match bytes[..] {
            [b'P', b'K', 3, 4, ..] => bail!("this is a zip archive; unpack it first"),
            [0x1F, 0x8B, ..] => bail!("this is compressed with gzip; unpack it first"),
            _ => {}
        }
        // Parsing takes the bytes, and a large file is not copied on the mere chance of a log.
        const SMALL: usize = 256 << 10;
        let copy =
            (bytes.len() <= SMALL || Log::starts_with(&bytes[..SMALL])).then(|| bytes.clone());
        let parsed = match expect {
            Expect::One => Document::parse(bytes).map(|document| vec![document]),
            Expect::Many => Document::parse_many(bytes),
        };
        match parsed {
            Ok(documents) if documents.iter().all(|it| validate(it, format).is_ok()) => {
                Ok(Self::Documents(documents))
            }
            Ok(documents) => {
                let written = || documents.iter().map(|it| it.write(it.messages()));
                let log = Log::parse(copy.unwrap_or_else(|| String::from_iter(written()).into()));
                Ok(log.map_or(Self::Documents(documents), Self::Log))
            }
            Err(refusal) => match copy.map(Log::parse) {
                Some(Ok(log)) => Ok(Self::Log(log)),
                // What is not text may be compressed, which only the reader of logs knows.
                Some(Err(error)) if refusal.kind() == ErrorKind::Encoding => Err(error.into()),
                _ => Err(refusal.into()),
            },
        }
    }
}

/// Makes sure that every message is of `format`, or else of the one that is detected.
pub fn validate(document: &Document, format: Option<Format>) -> Result<(), Error> {
    document.validate(format.map_or_else(|| document.detect(), Ok)?)
}
