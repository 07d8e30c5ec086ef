//! Checks converted requests with the types of the providers' SDKs.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{command, proxy::python, server::isolated};
use crate::shell::{root, run};

const SAMPLES: [&str; 2] = ["crates/history-format/tests/requests", "xtask/fuzz/seeds/formats"];

/// The project's own samples.
pub fn samples(scratch: &Path) -> Result<()> {
    script("conversions.py", &SAMPLES.map(|folder| root().join(folder)), scratch)
}

/// The conversations in `paths`. With `litellm`, it shows how LiteLLM's conversion of them differs.
pub fn of_paths(paths: &[PathBuf], litellm: bool) -> Result<()> {
    let paths = paths.iter().map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
    let name = if litellm { "compare_litellm.py" } else { "conversions.py" };
    script(name, &paths, tempfile::tempdir()?.path())
}

fn script(name: &str, paths: &[PathBuf], scratch: &Path) -> Result<()> {
    let mut python = isolated(&python()?, scratch);
    // Without this, importing LiteLLM fetches its table of prices.
    python.env("LITELLM_LOCAL_MODEL_COST_MAP", "True");
    run(python
        .arg("-B")
        .arg(root().join("xtask/src/interop").join(name))
        .arg(command()?)
        .args(paths))
}
