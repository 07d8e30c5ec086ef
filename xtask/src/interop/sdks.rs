//! Compares the replies that we assemble from our test streams with those of the providers' SDKs.

use std::{fs, path::Path, process::Command};

use anyhow::Result;

use super::python::tools;
use crate::shell::{cargo, read, root, run};

pub fn compare(scratch: &Path) -> Result<()> {
    // With these options it is the example that `cargo xtask test` built.
    let mut example =
        cargo("run --quiet --locked --all-features --profile test --example replies --");
    for entry in fs::read_dir(root().join("crates/history-format/tests/streams"))? {
        example.arg(entry?.path());
    }
    let replies = scratch.join("replies.jsonl");
    fs::write(&replies, read(&mut example)?)?;

    let mut python = Command::new(tools()?.join("python"));
    python.env_clear().env("HOME", scratch);
    run(python.arg(root().join("xtask/src/interop/compare_replies.py")).arg(replies))
}
