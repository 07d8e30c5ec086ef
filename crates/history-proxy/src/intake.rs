//! Takes in the body of a request to a model, within the limits on its size, time and memory.

use std::{io, time::Duration};

use bytes::Bytes;
use history_agent::format::json::has_more_values;
use http_body::Body as _;
use http_body_util::BodyExt;
use tokio::time::timeout;

use crate::failure::{Failure, OverLimit};
use crate::{Body, Proxy, conversations::Scope, encoding::Encoding, uploads::Reservation};

/// The longest that a body may take to arrive.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(300);

/// How long the rest of a refused body is taken in, so that its sender gets to read the refusal.
const DISCARD_TIMEOUT: Duration = Duration::from_secs(5);

/// A body may have one JSON value for this many bytes of the limit on its size, or
/// [`ALWAYS_ALLOWED_VALUES`] if that is more. Reading a value takes far more memory than its text.
const BYTES_A_VALUE: usize = 64;
const ALWAYS_ALLOWED_VALUES: usize = 100_000;

/// A body may have one message for this many of the values that it may have.
const VALUES_A_MESSAGE: usize = 10;

/// A compressed body may unpack to this many times its size, or to [`ALWAYS_UNPACKED_BYTES`] if that
/// is more. Otherwise a few kilobytes would take as much memory and time as the largest request.
const MOST_EXPANSION: usize = 200;
const ALWAYS_UNPACKED_BYTES: usize = 4 << 20;

/// All of `body`, if it has at most `limit` bytes and `reservation` can grow to hold them.
pub(crate) async fn receive(
    mut body: Body,
    limit: usize,
    reservation: &mut Reservation,
) -> Result<Bytes, OverLimit> {
    let received = timeout(UPLOAD_TIMEOUT, read(&mut body, limit, reservation)).await;
    let received = received.unwrap_or(Err(OverLimit::Time));
    if let Err(OverLimit::Bytes(_) | OverLimit::Memory) = received {
        let discard = async move { while body.frame().await.is_some_and(|frame| frame.is_ok()) {} };
        tokio::spawn(timeout(DISCARD_TIMEOUT, discard));
    }
    received
}

async fn read(
    body: &mut Body,
    limit: usize,
    reservation: &mut Reservation,
) -> Result<Bytes, OverLimit> {
    if body.size_hint().lower() > limit as u64 {
        return Err(OverLimit::Bytes(limit));
    }
    // Growing step by step would copy the body several times. The announced length may be a lie.
    let mut whole = Vec::with_capacity(body.size_hint().lower().min(1 << 20) as usize);
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| match error.downcast_ref().map(io::Error::kind) {
            Some(io::ErrorKind::TimedOut) => OverLimit::Time,
            _ => OverLimit::BrokeOff,
        })?;
        let Ok(bytes) = frame.into_data() else { continue };
        if whole.len() + bytes.len() > limit {
            return Err(OverLimit::Bytes(limit));
        }
        reservation.grow_to(whole.len() + bytes.len())?;
        whole.extend_from_slice(&bytes);
    }
    whole.shrink_to_fit();
    Ok(whole.into())
}

impl Proxy {
    /// An empty reservation for a request with these `credentials`.
    pub(crate) fn reserve(&self, credentials: Scope) -> Reservation {
        let limit = self.settings.max_body.max(self.settings.memory / 2);
        Reservation::new(&self.uploads, credentials, limit)
    }

    /// `body` without its compression, if it is within the limits. What it grows by is added to
    /// `reservation`.
    pub(crate) fn unpack(
        &self,
        body: Bytes,
        encoding: Encoding,
        reservation: &mut Reservation,
    ) -> Result<Bytes, Failure> {
        let plausible = body.len().saturating_mul(MOST_EXPANSION).max(ALWAYS_UNPACKED_BYTES);
        let limit = self.settings.max_body.min(plausible);
        let admit = |unpacked: usize| match unpacked <= limit {
            true => reservation.grow_to(unpacked.saturating_sub(body.len())),
            false => Err(OverLimit::Bytes(limit)),
        };
        let plain = match encoding {
            Encoding::Identity => body,
            packed => packed.decode_while(&body, admit)?.into(),
        };
        match has_more_values(&plain, self.most_values()) {
            true => Err(OverLimit::Values(self.most_values()).into()),
            false => Ok(plain),
        }
    }

    /// Refuses a history of too many `messages`. Each takes time and memory, however short it is.
    pub(crate) fn check_length(&self, messages: usize) -> Result<(), OverLimit> {
        let limit = self.most_values() / VALUES_A_MESSAGE;
        if messages > limit { Err(OverLimit::Messages(limit)) } else { Ok(()) }
    }

    fn most_values(&self) -> usize {
        (self.settings.max_body / BYTES_A_VALUE).max(ALWAYS_ALLOWED_VALUES)
    }
}
