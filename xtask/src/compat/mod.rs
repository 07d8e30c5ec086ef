//! Holds this checkout to what the release promised, by comparing it with the release itself.
//!
//! A check returns what is broken, a line for each thing. An error means that it could not tell.

mod api;
mod flags;
mod folder;
mod inputs;
mod json;
mod release;
mod statuses;
mod store;

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;

use crate::shell::{BINARIES, cargo, metadata, run};
pub use release::Release;

type Check = fn(&Release) -> Result<Vec<String>>;

const CHECKS: [(&str, Check); 5] = [
    ("api", api::check),
    ("flags", |release| with_each_binary(release, flags::check)),
    ("statuses", |release| with_each_binary(release, statuses::check)),
    ("json", |release| with_each_binary(release, json::check)),
    ("store", |release| with_each_binary(release, store::check)),
];

pub fn names() -> PossibleValuesParser {
    PossibleValuesParser::new(CHECKS.map(|(name, _)| name))
}

/// Runs the checks that are `chosen`, or all. One that fails does not stop the rest.
pub fn all(chosen: &[String]) -> Result<()> {
    let release = Release::find()?;
    let fails = |(name, check): &(&str, Check)| {
        let broken = check(&release).unwrap_or_else(|error| vec![format!("{error:#}")]);
        broken.iter().for_each(|line| eprintln!("{name}: FAILED: {line}"));
        if broken.is_empty() {
            eprintln!("{name}: passed");
        }
        !broken.is_empty()
    };
    let is_chosen = |name: &str| chosen.is_empty() || chosen.iter().any(|it| it == name);
    let failed = CHECKS.into_iter().filter(|(name, _)| is_chosen(name)).filter(fails);
    let failed = Vec::from_iter(failed.map(|(name, _)| name));
    ensure!(failed.is_empty(), "not compatible with the release: {}", failed.join(", "));
    Ok(())
}

/// Gives `check` the released binary, and each of ours in turn.
fn with_each_binary(
    release: &Release,
    check: fn(&Path, &Path) -> Result<Vec<String>>,
) -> Result<Vec<String>> {
    let (released, built) = (release.binary()?, build()?);
    let mut broken = Vec::new();
    for name in BINARIES {
        let lines = check(&released, &built.join(format!("{name}{EXE_SUFFIX}")))?;
        broken.extend(lines.iter().map(|line| format!("{name} {line}")));
    }
    Ok(broken)
}

/// The folder with this checkout's binaries.
fn build() -> Result<PathBuf> {
    run(&mut cargo("build --quiet --locked --package history-cli"))?;
    let metadata = metadata()?;
    let target = metadata["target_directory"].as_str().context("cargo named no target folder")?;
    Ok(Path::new(target).join("debug"))
}
