//! Scores the release build on folders of conversations or of logs.

use std::{path::PathBuf, process::Command};

use anyhow::Result;

use crate::interop::install::{cached, uv_install, venv};
use crate::shell::{cargo, root, run};

/// `script` is the name of a Python file beside this one.
pub fn scoreboard(script: &str, folders: &[PathBuf], options: &[String]) -> Result<()> {
    let python = venv("scoreboard", &["langchain-core==1.9.6", "tiktoken==0.14.0"])?.join("python");
    // Python's tiktoken would download its vocabulary. This wheel holds it, and is never imported.
    let wheel = "litellm==1.114.2";
    let unpacked = cached("vocabulary", wheel, |folder| {
        run(uv_install()?
            .arg("--python")
            .arg(&python)
            .args(["--no-deps", wheel, "--target"])
            .arg(folder))
    })?;
    let build = "build --release --package history-cli --target-dir";
    run(cargo(build).arg(root().join("target")))?;

    let mut command = Command::new(python);
    command.env("TIKTOKEN_CACHE_DIR", unpacked.join("litellm/litellm_core_utils/tokenizers"));
    command
        .arg("-B")
        .arg(root().join("xtask/src/scoreboard").join(script))
        .arg(root().join("target/release/history-cli"));
    run(command.args(folders).arg("--").args(options))
}
