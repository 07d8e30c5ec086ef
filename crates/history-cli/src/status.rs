//! How a run ends.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Done = 0,
    Failed = 1,
    Usage = 2,
    OverMax = 3,
}

/// A mistake in the arguments that only shows once they are read together.
#[derive(Debug)]
pub struct Usage(String);

impl fmt::Display for Usage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Usage {}

pub fn usage(text: impl ToString) -> anyhow::Error {
    Usage(text.to_string()).into()
}
