//! Holds a long conversation with each of four real coding agents, behind the proxy.
//!
//! `run_agents.py` is the driver, and says how to run it by hand with another binary.

use std::path::Path;

use anyhow::Result;

use super::install::{conda, node, npm};
use super::{command, server::isolated};
use crate::shell::{root, run};

/// The guide names the same versions.
const AGENTS: [&str; 4] = [
    "@anthropic-ai/claude-code@2.1.358",
    "@google/gemini-cli@0.72.0",
    "@openai/codex@0.177.4",
    "opencode-ai@1.19.5",
];

/// Tests the scripted provider first, since a check that cannot fail would pass every agent.
pub fn check(scratch: &Path) -> Result<()> {
    let scripts = root().join("xtask/src/interop");
    let python = super::proxy::python()?;

    let mut tests = isolated(&python, scratch);
    tests.env("PYTHONPATH", scripts.join("proxy")).arg("-B");
    run(tests.arg(scripts.join("agents/test_provider.py")))?;

    // opencode needs ripgrep to load a skill, and would try to download it.
    let ripgrep = conda("ripgrep", &["ripgrep"], &[])?;
    let mut driver = isolated(&python, scratch);
    driver.arg(scripts.join("agents/run_agents.py")).arg(command()?);
    driver.arg("--modules").arg(npm("agents", &AGENTS)?);
    run(driver.arg("--node").arg(node()?.join("node")).arg("--rg").arg(ripgrep.join("rg")))
}
