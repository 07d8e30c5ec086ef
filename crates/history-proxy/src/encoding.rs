//! Undoes the compression of a body.

use std::io::Read;

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use http::{HeaderMap, header::CONTENT_ENCODING};

/// What a `Content-Encoding` header says.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Encoding {
    Identity,
    Gzip,
    Deflate,
    Brotli,
    Zstd,
    Unknown,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Undecodable {
    #[error("its compression is unknown or damaged")]
    Damaged,
    #[error("it unpacks to more than the limit on a body")]
    TooLarge,
}

impl Encoding {
    pub fn of(headers: &HeaderMap) -> Self {
        let name = headers.get(CONTENT_ENCODING).map(|name| name.as_bytes().to_ascii_lowercase());
        match name.as_deref().map(<[u8]>::trim_ascii) {
            None | Some(b"" | b"identity") => Self::Identity,
            Some(b"gzip" | b"x-gzip") => Self::Gzip,
            Some(b"deflate") => Self::Deflate,
            Some(b"br") => Self::Brotli,
            Some(b"zstd") => Self::Zstd,
            Some(_) => Self::Unknown,
        }
    }

    /// Stops as soon as the result passes `limit`, so a small body cannot fill the memory.
    pub fn decode(self, body: &[u8], limit: usize) -> Result<Vec<u8>, Undecodable> {
        let reader: Box<dyn Read> = match self {
            Self::Identity => Box::new(body),
            Self::Gzip => Box::new(MultiGzDecoder::new(body)),
            Self::Deflate => Box::new(ZlibDecoder::new(body)),
            Self::Brotli => Box::new(brotli_decompressor::Decompressor::new(body, 1 << 16)),
            Self::Zstd => Box::new(
                ruzstd::decoding::StreamingDecoder::new(body).map_err(|_| Undecodable::Damaged)?,
            ),
            Self::Unknown => return Err(Undecodable::Damaged),
        };
        let mut plain = Vec::with_capacity(body.len());
        let read = reader.take((limit as u64).saturating_add(1)).read_to_end(&mut plain);
        match read.map_err(|_| Undecodable::Damaged)? > limit {
            true => Err(Undecodable::TooLarge),
            false => Ok(plain),
        }
    }
}
