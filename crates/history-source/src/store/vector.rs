//! What a store keeps of a message's meaning.

use super::{State, StoreError};

/// The embedding of one stored message. A store keeps its bytes, and does not read them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Vector {
    /// The position of its message, from 1.
    pub position: u64,
    /// The name of the model that made it. It is any text without a NUL.
    pub model: String,
    /// The numbers, in the form that their writer chose.
    pub bytes: Vec<u8>,
}

impl Vector {
    /// The vector that `model` made of the message at `position`.
    pub fn new(position: u64, model: impl Into<String>, bytes: Vec<u8>) -> Self {
        Self { position, model: model.into(), bytes }
    }
}

/// Tells whether to save `vectors`, for those who implement
/// [`Store::save_vectors`](super::Store::save_vectors). Call it as you call
/// [`check_undo`](super::check_undo).
///
/// # Errors
///
/// If the conversation is as seen, and a vector has no message or has a NUL in its model's name.
pub fn check_vectors(now: &State, seen: &State, vectors: &[Vector]) -> Result<bool, StoreError> {
    if now.serial == 0 || now.serial != seen.serial {
        return Ok(false);
    }
    for Vector { position, model, .. } in vectors {
        if !(1..=now.messages).contains(position) {
            return Err(StoreError::Invalid(format!(
                "there is no message {position} for a vector"
            )));
        }
        if model.contains('\0') {
            return Err(StoreError::Invalid("a model's name cannot have a NUL".into()));
        }
    }
    Ok(true)
}
