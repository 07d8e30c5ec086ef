//! Hashes texts.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// Stands for a text that is only ever compared, in far less memory.
pub fn hash(text: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(text)
}
