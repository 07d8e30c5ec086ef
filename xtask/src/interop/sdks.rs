//! Compares the replies that we assemble from our test streams with those of the providers' SDKs.

use std::{fs, path::Path, process::Command};

use anyhow::Result;

use super::install::venv;
use crate::shell::{cargo, read, root, run};

pub fn compare(scratch: &Path) -> Result<()> {
    let bin = venv("sdks", &["openai==3.76.1", "anthropic==2.25.0"])?;
    let mut example = cargo("run --quiet --locked --package history-format --example replies --");
    for entry in fs::read_dir(root().join("crates/history-format/tests/streams"))? {
        example.arg(entry?.path());
    }
    let replies = scratch.join("replies.jsonl");
    fs::write(&replies, read(&mut example)?)?;

    let mut python = Command::new(bin.join("python"));
    python.env_clear().env("HOME", scratch);
    run(python.arg(root().join("xtask/src/interop/compare_replies.py")).arg(replies))
}
