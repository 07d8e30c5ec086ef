//! Turns the bytes of a file, as editors and shells leave them, into text.

use crate::{Error, ErrorKind, Place};

/// The largest input that is read: 1 GiB.
pub const MAX_BYTES: usize = 1 << 30;

/// The text of a file in UTF-8 or UTF-16, without any byte-order mark or CRLF. Input that is UTF-8
/// already is not copied.
///
/// # Errors
///
/// If it is neither, or passes [`MAX_BYTES`].
pub fn decode(mut bytes: Vec<u8>) -> Result<String, Error> {
    if bytes.len() > MAX_BYTES {
        return Err(Error::new(ErrorKind::Limit, "the input is larger than the limit of 1 GiB"));
    }
    // JSON opens with an ASCII character, so a zero byte tells UTF-16 that has no mark.
    match bytes[..] {
        [0xFF, 0xFE, ..] | [1..=127, 0, ..] => bytes = utf16(&bytes, u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] | [0, 1..=127, ..] => bytes = utf16(&bytes, u16::from_be_bytes)?,
        _ => {}
    }
    if bytes.starts_with(BOM) {
        bytes.drain(..BOM.len());
    }
    if bytes.contains(&b'\r') {
        tidy_line_ends(&mut bytes);
    }
    String::from_utf8(bytes).map_err(|error| {
        let (bytes, error) = (error.as_bytes(), error.utf8_error());
        let place = Place::line(line_at(bytes, error.valid_up_to()));
        match error.error_len() {
            Some(_) => Error::new(ErrorKind::Encoding, "the text is not valid UTF-8").at(place),
            None => Error::new(ErrorKind::CutOff, "the text is cut off in a character").at(place),
        }
    })
}

/// The line, from 1, that holds the byte at `offset`.
pub(crate) fn line_at(text: &[u8], offset: usize) -> usize {
    1 + text.iter().take(offset).filter(|byte| **byte == b'\n').count()
}

const BOM: &[u8] = "\u{feff}".as_bytes();

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Vec<u8>, Error> {
    let (pairs, rest) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    let whole = char::decode_utf16(pairs.iter().copied().map(unit))
        .try_for_each(|character| character.map(|character| text.push(character)));
    if whole.is_err() || !rest.is_empty() {
        let place = Place::line(line_at(text.as_bytes(), text.len()));
        return Err(Error::new(ErrorKind::Encoding, "the text is not valid UTF-16").at(place));
    }
    Ok(text.into_bytes())
}

/// No JSON string holds a bare line end, so this touches only the space between tokens.
fn tidy_line_ends(bytes: &mut Vec<u8>) {
    bytes.dedup_by(|next, last| {
        let is_pair = (*last, *next) == (b'\r', b'\n');
        if is_pair {
            *last = b'\n';
        }
        is_pair
    });
}
