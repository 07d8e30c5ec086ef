//! Checks against other people's real programs, installed on demand and run on loopback.
//!
//! A part installs what it needs ([`install`]), starts it ([`server`]) and runs ignored tests with
//! the address in their environment ([`ignored_tests`]). To add one, add a line to [`PARTS`].

mod alternation;
pub mod install;
mod llama;
#[cfg(unix)]
mod postgres;
mod proxy;
pub mod python;
mod sdks;
mod server;
mod sources;

use std::path::{Path, PathBuf};
use std::{env::consts::EXE_SUFFIX, time::Instant};

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;

use crate::shell::{cargo, read, root, run};

/// A part is given an empty folder, which is removed afterwards.
type Part = fn(&Path) -> Result<()>;

const PARTS: &[(&str, Part)] = &[
    ("python", python::package),
    ("sdks", sdks::compare),
    ("llama", llama::llama),
    ("alternation", alternation::check),
    ("proxy", proxy::clients),
    ("proxy-llama", proxy::real_model),
    #[cfg(target_os = "linux")]
    ("proxy-soak", proxy::soak),
    ("ogx", sources::ogx),
    ("synapse", sources::synapse),
    ("datasette", sources::datasette),
    ("sessions", sources::sessions),
    #[cfg(unix)]
    ("postgres", postgres::store),
];

pub fn names() -> PossibleValuesParser {
    PossibleValuesParser::new(PARTS.iter().map(|(name, _)| name))
}

/// Runs the parts that are `chosen`, or all. One that fails does not stop the rest.
pub fn all(chosen: &[String]) -> Result<()> {
    let mut failed = Vec::new();
    for (name, part) in PARTS {
        if chosen.is_empty() || chosen.iter().any(|chosen| chosen == name) {
            let (start, folder) = (Instant::now(), tempfile::tempdir()?);
            match part(folder.path()) {
                Ok(()) => eprintln!("{name}: passed in {:.0?}", start.elapsed()),
                Err(error) => {
                    eprintln!("{name}: FAILED: {error:#}");
                    failed.push(*name);
                }
            }
        }
    }
    ensure!(failed.is_empty(), "failed: {}", failed.join(", "));
    Ok(())
}

/// Runs the ignored tests with `filter` in their name, from the test targets called `target`.
///
/// The whole workspace is selected, so that what `cargo xtask test` built is used as it is.
fn ignored_tests(target: &str, filter: &str, env: &[(&str, &str)]) -> Result<()> {
    let tests = || {
        let mut command = cargo("test --workspace --all-features --locked --test");
        command.args([target, "--", "--ignored", filter]).envs(env.iter().copied());
        command
    };
    let listed = read(tests().arg("--list"))?;
    ensure!(listed.contains(": test"), "{target} has no ignored test named like {filter}");
    run(&mut tests())
}

/// `history-cli`, built with the same selection for the same reason.
fn command() -> Result<PathBuf> {
    let build = "test --workspace --all-features --locked --test cli --no-run --target-dir target";
    run(&mut cargo(build))?;
    Ok(root().join(format!("target/debug/history-cli{EXE_SUFFIX}")))
}

/// `path`, for an environment variable or a configuration file.
fn text(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("{} is not UTF-8", path.display()))
}
