//! Builds the Python package, and tests it with the real libraries that it plugs into.

use std::path::{Path, PathBuf};
use std::{fs, process::Command, sync::Mutex};

use anyhow::{Context, Result};

use super::install::{uv_install, venv};
use super::{command, server::isolated, text};
use crate::dist::build_apart;
use crate::shell::{root, run};

/// The hosts, and the tools that build, lint and test. `pyproject.toml` names the same versions.
const PACKAGES: [&str; 12] = [
    "anthropic==2.25.0",
    "langchain==1.7.1",
    "langchain-anthropic==1.9.3",
    "langchain-openai==1.8.11",
    "maturin==1.17.1",
    "mypy==2.5.0",
    "openai==3.76.1",
    "openai-agents==0.30.0",
    "opentelemetry-sdk==1.46.2",
    "pydantic-ai-slim==2.84.0",
    "pytest==9.2.0",
    "ruff==0.17.8",
];

/// The package's own tests, and the comparison of its stubs with the native module.
pub fn package(scratch: &Path) -> Result<()> {
    let runs = std::env::var("HISTORY_RUNS").unwrap_or_default();
    test(scratch, "", &[("HISTORY_CLI", text(&command()?)?), ("HISTORY_RUNS", &runs)])?;
    run(with_package(scratch)?.args(["-m", "mypy.stubtest", "history_agent._native"]))
}

/// Installs the package in `scratch`, and runs the tests that have `filter` in their name.
pub fn test(scratch: &Path, filter: &str, env: &[(&str, &str)]) -> Result<()> {
    install(&wheel(root(), "dev", scratch)?, &scratch.join("site"))?;
    let mut pytest = with_package(scratch)?;
    pytest.args(["-m", "pytest", "-q", "-rs", "-k", filter]).envs(env.iter().copied());
    run(pytest.arg(root().join("crates/history-py/tests")))
}

/// The hosts' Python, with the package and none of the user's environment.
fn with_package(scratch: &Path) -> Result<Command> {
    let mut python = isolated(&tools()?.join("python"), scratch);
    python.current_dir(scratch).env("PYTHONPATH", scratch.join("site"));
    Ok(python)
}

/// The `bin` folder of the one environment that has all of [`PACKAGES`].
pub fn tools() -> Result<PathBuf> {
    venv("hosts", &PACKAGES)
}

/// Unpacks `wheel` into a folder for `PYTHONPATH`.
pub fn install(wheel: &Path, site: &Path) -> Result<()> {
    let mut uv = uv_install()?;
    uv.args(["--no-cache", "--compile-bytecode", "--python"]).arg(tools()?.join("python"));
    run(uv.arg("--target").arg(site).arg(wheel))
}

/// Builds the wheel of `checkout` under this cargo `profile`, into a new folder in `scratch`.
pub fn wheel(checkout: &Path, profile: &str, scratch: &Path) -> Result<PathBuf> {
    maturin(checkout, &["build", "--locked", "--profile", profile], &scratch.join("wheel"))
}

/// The file that maturin makes with these `args`, in the new folder `out`.
pub fn maturin(checkout: &Path, args: &[&str], out: &Path) -> Result<PathBuf> {
    // It moves its library about in the target folder, so two must not run at once.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock();
    let mut maturin = Command::new(tools()?.join("maturin"));
    run(build_apart(&mut maturin, checkout).args(args).arg("--out").arg(out))?;
    Ok(fs::read_dir(out)?.next().context("maturin made no file")??.path())
}
