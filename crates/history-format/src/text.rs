//! Turns the bytes of a file, as editors and shells leave them, into text.

use crate::{Error, ErrorKind, Place, density};

/// The largest input that is read: 1 GiB.
pub const MAX_BYTES: usize = 1 << 30;

/// The text of a file in UTF-8 or UTF-16, without any byte-order mark or CRLF. Input that is UTF-8
/// already is not copied.
///
/// # Errors
///
/// If it is neither, passes [`MAX_BYTES`], or has more JSON values than its size allows.
pub fn decode(mut bytes: Vec<u8>) -> Result<String, Error> {
    if bytes.len() > MAX_BYTES {
        return Err(Error::new(ErrorKind::Limit, "the input is larger than the limit of 1 GiB"));
    }
    // JSON opens with an ASCII character, so a zero byte tells UTF-16 that has no mark.
    match bytes[..] {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => {
            let cause = "the text is in UTF-32; save it as UTF-8";
            return Err(Error::new(ErrorKind::Encoding, cause).at(Place::line(1)));
        }
        [0xFF, 0xFE, ..] | [1..=127, 0, ..] => bytes = utf16(&bytes, u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] | [0, 1..=127, ..] => bytes = utf16(&bytes, u16::from_be_bytes)?,
        _ => {}
    }
    density::check(&bytes)?;
    if bytes.contains(&b'\r') {
        tidy_line_ends(&mut bytes);
    }
    String::from_utf8(bytes).map(without_marks).map_err(|error| {
        let (bytes, error) = (error.as_bytes(), error.utf8_error());
        let place = Place::line(line_at(bytes, error.valid_up_to()));
        match error.error_len() {
            Some(_) => Error::new(ErrorKind::Encoding, "the text is not valid UTF-8").at(place),
            None => cut_off().at(place),
        }
    })
}

/// The line, from 1, that holds the byte at `offset`.
pub(crate) fn line_at(text: &[u8], offset: usize) -> usize {
    1 + text.iter().take(offset).filter(|byte| **byte == b'\n').count()
}

const BOM: char = '\u{feff}';

/// Files that were joined have a byte-order mark where each began. One within a line may be text.
fn without_marks(mut text: String) -> String {
    text.drain(..text.len() - text.trim_start_matches(BOM).len());
    if text.contains("\n\u{feff}") {
        text = text.split_inclusive('\n').map(|line| line.trim_start_matches(BOM)).collect();
    }
    text
}

fn cut_off() -> Error {
    Error::new(ErrorKind::CutOff, "the text is cut off in a character")
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<Vec<u8>, Error> {
    let (pairs, rest) = bytes.as_chunks();
    let mut text = String::with_capacity(pairs.len());
    let whole = char::decode_utf16(pairs.iter().copied().map(unit))
        .try_for_each(|character| character.map(|character| text.push(character)));
    if whole.is_err() || !rest.is_empty() {
        let invalid = |_| Error::new(ErrorKind::Encoding, "the text is not valid UTF-16");
        let error = whole.map_or_else(invalid, |()| cut_off());
        return Err(error.at(Place::line(line_at(text.as_bytes(), text.len()))));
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
