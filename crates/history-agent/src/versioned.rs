//! Reads a checkpoint, unless a newer release wrote it.

use serde::{Deserialize, de::DeserializeOwned};

use crate::Error;

/// The version is read alone first, since a newer checkpoint may have any shape.
pub(crate) fn read<T: DeserializeOwned>(json: &str, newest: u64) -> Result<T, Error> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u64,
    }
    match serde_json::from_str(json).map_err(damaged)? {
        Versioned { version } if version > newest => Err(Error::NewerCheckpoint { version }),
        _ => serde_json::from_str(json).map_err(damaged),
    }
}

pub(crate) fn damaged(why: impl ToString) -> Error {
    Error::DamagedCheckpoint { reason: why.to_string() }
}
