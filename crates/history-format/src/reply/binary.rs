//! Splits AWS's binary event stream, wherever its bytes were divided.
//!
//! A frame is a prelude (its length, that of its headers, and a checksum of the two), the headers,
//! a payload and a checksum of it all. AWS's own crate would bring much of its SDK's runtime along.

use super::events::{Event, Frame};
use crate::json::quote;
use crate::{Error, ErrorKind};

pub(super) const PRELUDE: usize = 12;
const CHECKSUM: usize = 4;

#[derive(Debug, Default)]
pub(super) struct Binary {
    /// The start of the next frame.
    bytes: Vec<u8>,
    frames_read: usize,
}

impl Binary {
    /// The frames that `new` completes.
    pub fn push(&mut self, new: &[u8]) -> Vec<Frame> {
        self.bytes.extend(new);
        let (mut frames, mut rest) = (Vec::new(), &self.bytes[..]);
        while rest.len() >= PRELUDE {
            let length = number(&rest[..4]);
            if is_prelude(rest) && rest.len() < length {
                break;
            }
            self.frames_read += 1;
            let frame = rest.get(..length).filter(|it| is_prelude(it) && is_intact(it));
            let Some((headers, payload)) = frame.and_then(split) else {
                let cause = format!("frame {} of the event stream is damaged", self.frames_read);
                frames.push(Frame::Broken(Error::new(ErrorKind::Syntax, cause)));
                break;
            };
            frames.push(event(&headers, payload, self.frames_read));
            rest = &rest[length..];
        }
        self.bytes.drain(..self.bytes.len() - rest.len());
        frames
    }

    pub fn is_unfinished(&self) -> bool {
        !self.bytes.is_empty()
    }
}

/// Whether `bytes` start as a frame does.
pub(super) fn is_prelude(bytes: &[u8]) -> bool {
    bytes.get(..PRELUDE).is_some_and(is_intact)
}

/// A name and a value.
type Header<'a> = (&'a [u8], &'a [u8]);

/// The headers and the payload, unless the lengths in `frame` do not add up.
fn split(frame: &[u8]) -> Option<(Vec<Header<'_>>, &[u8])> {
    let inner = frame.get(PRELUDE..frame.len() - CHECKSUM)?;
    let (mut rest, payload) = inner.split_at_checked(number(&frame[4..8]))?;
    let mut headers = Vec::new();
    while let Some(length) = rest.split_off(..1) {
        let name = rest.split_off(..number(length))?;
        // By the value's type: two booleans, four integers, bytes, a string, a time and a UUID.
        let length = match rest.split_off_first()? {
            0 | 1 => 0,
            2 => 1,
            3 => 2,
            4 => 4,
            5 | 8 => 8,
            6 | 7 => number(rest.split_off(..2)?),
            9 => 16,
            _ => return None,
        };
        headers.push((name, rest.split_off(..length)?));
    }
    Some((headers, payload))
}

/// The event as AWS's SDKs give it: an object whose one field is named for its type.
fn event(headers: &[Header<'_>], payload: &[u8], line: usize) -> Frame {
    let header = |name: &str| headers.iter().find(|it| it.0 == name.as_bytes()).map(|it| it.1);
    match header(":event-type").or(header(":exception-type")) {
        Some(b"chunk") => Frame::Broken(Error::shape(
            "this is a stream of Bedrock's InvokeModel, and only that of Converse is read",
        )),
        Some(kind) => {
            let kind = quote(&String::from_utf8_lossy(kind));
            let payload = if payload.is_empty() { b"{}" } else { payload };
            let data = [b"{", kind.as_bytes(), b":", payload, b"}"].concat();
            Frame::Event(Event { name: Vec::new(), data, line })
        }
        None => {
            let said = header(":error-message").or(header(":error-code")).unwrap_or(payload);
            Frame::Event(Event { name: b"error".into(), data: said.into(), line })
        }
    }
}

/// Whether `bytes` end with the CRC-32 of the rest.
fn is_intact(bytes: &[u8]) -> bool {
    let parts = bytes.split_last_chunk::<CHECKSUM>();
    parts.is_some_and(|(rest, sum)| crc32fast::hash(rest) == u32::from_be_bytes(*sum))
}

/// A number of up to four bytes, with the most significant first.
fn number(bytes: &[u8]) -> usize {
    bytes.iter().fold(0, |number, byte| number << 8 | usize::from(*byte))
}
