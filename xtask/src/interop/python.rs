//! Lints every Python file in the repository.

use std::{path::Path, process::Command};

use anyhow::Result;

use super::install::venv;
use crate::shell::{root, run};

pub fn lint(scratch: &Path) -> Result<()> {
    let bin = venv("lint", &["ruff==0.17.8", "mypy==2.5.0"])?;
    let tool = |name: &str, args: &str| {
        let mut command = Command::new(bin.join(name));
        command.current_dir(root()).args(args.split(' '));
        run(command.env("RUFF_CACHE_DIR", scratch).env("MYPY_CACHE_DIR", scratch))
    };
    tool("ruff", "format --check --line-length 100 .")?;
    tool("ruff", "check --line-length 100 --extend-select I,B,UP .")?;
    // Each script has an environment of its own, so its imports are not to be had here.
    tool("mypy", "--strict --ignore-missing-imports --scripts-are-modules --exclude-gitignore .")
}
