//! The one decision of whether an undo or a redaction goes ahead.

use super::pending::is_object;
use super::{Entry, State, StoreError, check_checkpoint};

/// The arguments of one [`Store::redact`](super::Store::redact), for
/// [`Store::redact_all`](super::Store::redact_all).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Redaction {
    /// The conversation's name.
    pub conversation: String,
    /// The state that it must still have.
    pub seen: State,
    /// The position of the message.
    pub position: u64,
    /// What takes the message's place.
    pub entry: Entry,
    /// What takes the checkpoint's place.
    pub checkpoint: String,
}

/// Tells whether to carry out an undo, for those who implement [`Store::undo`](super::Store::undo).
///
/// Call it under the conversation's lock. `now` is its state then, or the default state if there
/// is no such conversation; its checkpoint makes no difference. The rest are as `undo` got
/// them.
///
/// # Errors
///
/// If the checkpoint has a NUL, or the conversation is as seen and is shorter than `keep`.
pub fn check_undo(
    now: &State,
    seen: &State,
    keep: u64,
    checkpoint: &str,
) -> Result<bool, StoreError> {
    check_checkpoint(checkpoint)?;
    let goes_ahead = is_as_seen(now, seen) && now.messages == seen.messages;
    if goes_ahead && keep > now.messages {
        return Err(out_of_range(keep, now));
    }
    Ok(goes_ahead)
}

/// Tells whether to carry out a redaction, for those who implement
/// [`Store::redact`](super::Store::redact). Call it as you call [`check_undo`].
///
/// # Errors
///
/// If the checkpoint has a NUL, `entry` is not a JSON object, or the conversation is as seen and
/// has no message at `position`.
pub fn check_redact(
    now: &State,
    seen: &State,
    position: u64,
    entry: &Entry,
    checkpoint: &str,
) -> Result<bool, StoreError> {
    check_checkpoint(checkpoint)?;
    if !is_object(&entry.json) {
        return Err(StoreError::Invalid("the replacement is not a JSON object".into()));
    }
    let goes_ahead = is_as_seen(now, seen);
    if goes_ahead && !(1..=now.messages).contains(&position) {
        return Err(out_of_range(position, now));
    }
    Ok(goes_ahead)
}

/// A conversation that is not there has the serial 0, and cannot be changed.
fn is_as_seen(now: &State, seen: &State) -> bool {
    now.serial != 0 && (now.serial, now.revision) == (seen.serial, seen.revision)
}

fn out_of_range(position: u64, now: &State) -> StoreError {
    let length = now.messages;
    StoreError::Invalid(format!("there is no message {position} in a conversation of {length}"))
}
