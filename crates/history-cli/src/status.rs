//! How a run ends.

use std::process::ExitCode;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Status {
    Done,
    Failed,
    Usage,
    OverMax,
    /// That of the program which `run` ran.
    Program(i32),
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(match status {
            Status::Done => 0,
            Status::Failed => 1,
            Status::Usage => 2,
            Status::OverMax => 3,
            Status::Program(code) => code.try_into().unwrap_or(1),
        })
    }
}

/// A mistake in the arguments that only shows once they are read together.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(String);

pub fn usage(text: impl ToString) -> anyhow::Error {
    Usage(text.to_string()).into()
}
