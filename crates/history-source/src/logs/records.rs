//! Splits a file into its records: the lines of JSON Lines, or the elements of one array.

use std::io::{self, Read};

use history_format::{MAX_BYTES, decode_text};
use ruzstd::decoding::StreamingDecoder;
use serde_json::value::RawValue;

use super::LogError;
use super::json::{Json, Object};

#[derive(Default)]
pub(super) struct Records<'a> {
    pub objects: Vec<Object<'a>>,
    pub damaged_lines: Vec<usize>,
    pub is_unfinished: bool,
}

pub(super) fn is_compressed(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0x28, 0xB5, 0x2F, 0xFD])
}

pub(super) fn decode(mut bytes: Vec<u8>) -> Result<String, LogError> {
    if is_compressed(&bytes) {
        bytes = decompress(&bytes)?;
    }
    // A line that is still being written may stop within a character.
    if let Err(error) = str::from_utf8(&bytes)
        && error.error_len().is_none()
    {
        bytes.truncate(error.valid_up_to());
    }
    Ok(decode_text(bytes)?)
}

/// A compressed log may unpack to this many times its size, or to [`ALWAYS_UNPACKED`] bytes if that
/// is more. Logs compress about tenfold.
const MOST_EXPANSION: usize = 200;
const ALWAYS_UNPACKED: usize = 4 << 20;

/// Stops as soon as the text passes its limit, so a small file cannot fill the memory.
fn decompress(mut frames: &[u8]) -> Result<Vec<u8>, LogError> {
    let limit = frames.len().saturating_mul(MOST_EXPANSION).clamp(ALWAYS_UNPACKED, MAX_BYTES);
    let mut bytes = Vec::new();
    while !frames.is_empty() {
        let frame = StreamingDecoder::new(&mut frames).map_err(io::Error::other);
        let room = (limit + 1 - bytes.len()) as u64;
        frame.and_then(|it| it.take(room).read_to_end(&mut bytes)).map_err(LogError::Compressed)?;
        if bytes.len() > limit {
            return Err(LogError::Expansion { limit });
        }
    }
    Ok(bytes)
}

impl<'a> Records<'a> {
    pub fn split(text: &'a str) -> Result<Self, LogError> {
        let values = match Json::sequence(text).collect::<Result<Vec<_>, _>>() {
            Ok(values) => values,
            Err(error) => return Self::line_by_line(text).ok_or(LogError::Syntax(error)),
        };
        let values = match values[..] {
            [only] if only.is_array() => only.items(),
            _ => values,
        };
        Ok(Self {
            objects: values.into_iter().map(|value| value.object().shrunk()).collect(),
            ..Self::default()
        })
    }

    /// Passes over the lines that are not JSON. If the first is one, this is not JSON Lines.
    fn line_by_line(text: &'a str) -> Option<Self> {
        let mut records = Self::default();
        let mut lines = (1..).zip(text.lines()).filter(|it| !it.1.trim().is_empty()).peekable();
        while let Some((number, line)) = lines.next() {
            match serde_json::from_str::<&RawValue>(line) {
                Ok(raw) => records.objects.push(Json::from(raw).object().shrunk()),
                Err(_) if records.objects.is_empty() => return None,
                Err(error) if error.is_eof() && lines.peek().is_none() => {
                    records.is_unfinished = true;
                }
                Err(_) => records.damaged_lines.push(number),
            }
        }
        Some(records)
    }
}
