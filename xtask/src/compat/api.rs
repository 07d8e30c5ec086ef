//! The libraries' public items and features are all still there.
//!
//! cargo-semver-checks compares the JSON that rustdoc writes. Left to make that itself, it would
//! compile the newest version of every dependency, anew for each crate on each side. We make it
//! instead, from the lock files and in one folder. The tool then sees no manifests, so we compare
//! the features.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env::consts::EXE_SUFFIX, fs, process::Command};

use anyhow::Result;
use serde_json::Value;

use super::release::{COMMIT, Release, between_cleanings};
use crate::interop::install::cached;
use crate::shell::{LIBRARIES, cargo, metadata, read, root, run};

const TOOL: &str = "cargo-semver-checks@0.51.0";

/// Those that the tool itself passes to rustdoc.
const RUSTDOC_FLAGS: &str = "-Z unstable-options --document-private-items \
                             --document-hidden-items --output-format=json --cap-lints=allow";

pub fn check(release: &Release) -> Result<Vec<String>> {
    let tool = install_tool()?;
    // The JSON's format changes with the toolchain.
    let toolchain = read(&mut cargo("--version"))?;
    let released = cached("release-api", (COMMIT, toolchain, RUSTDOC_FLAGS), |folder| {
        describe(&release.source, folder)
    })?;
    let ours = tempfile::tempdir()?;
    describe(root(), ours.path())?;

    let listed = read(cargo("metadata --no-deps --format-version 1").current_dir(&release.source))?;
    let mut broken = lost_features(&serde_json::from_str(&listed)?, &metadata()?);
    for name in LIBRARIES {
        let mut compare = Command::new(&tool);
        // A minor release may add and deprecate, and may break nothing.
        compare.args(["semver-checks", "--release-type", "minor"]);
        compare.arg("--baseline-rustdoc").arg(released.join(json_file(name)));
        compare.arg("--current-rustdoc").arg(ours.path().join(json_file(name)));
        if run(&mut compare).is_err() {
            broken.push(format!("history-{name} did not pass {TOOL}, which says why above"));
        }
    }
    Ok(broken)
}

fn install_tool() -> Result<PathBuf> {
    // Optimizing it would take far longer than it ever runs. `--debug` alone is not enough, since
    // its manifest has its dependencies optimized even then.
    let plain = r#"--config profile.dev.package."*".opt-level=0"#;
    let install = format!("install --debug {plain} --locked {TOOL} --root");
    let folder = cached("semver-checks", &install, |folder| {
        run(cargo(&install).arg(folder).env("CARGO_PROFILE_DEV_DEBUG", "false"))
    })?;
    Ok(folder.join(format!("bin/cargo-semver-checks{EXE_SUFFIX}")))
}

/// Writes rustdoc's JSON for each library of `workspace` into `folder`.
fn describe(workspace: &Path, folder: &Path) -> Result<()> {
    // The JSON is an unstable feature. Allowing those makes dependencies rebuild, hence a folder apart.
    let target = root().join("target/compat");
    let cargo = |args: &str| {
        let mut command = cargo(args);
        command.current_dir(workspace).env("CARGO_TARGET_DIR", &target);
        command.env("RUSTC_BOOTSTRAP", "1").env("RUSTDOCFLAGS", RUSTDOC_FLAGS);
        command
    };
    fs::create_dir_all(folder)?;
    between_cleanings(cargo, || {
        let packages = LIBRARIES.map(|name| format!("--package=history-{name}"));
        run(cargo("doc --lib --no-deps --all-features --locked").args(packages))?;
        for file in LIBRARIES.map(json_file) {
            fs::copy(target.join("doc").join(&file), folder.join(&file))?;
            // Or a later run could pass on what this one wrote.
            fs::remove_file(target.join("doc").join(&file))?;
        }
        Ok(())
    })
}

fn json_file(library: &str) -> String {
    format!("history_{library}.json")
}

/// Compares what `cargo metadata` says of two workspaces.
fn lost_features(released: &Value, ours: &Value) -> Vec<String> {
    let (released, ours) = (features(released), features(ours));
    released.difference(&ours).map(|feature| format!("{feature} is gone")).collect()
}

fn features(metadata: &Value) -> BTreeSet<String> {
    let mut features = BTreeSet::new();
    for package in metadata["packages"].as_array().into_iter().flatten() {
        let name = &package["name"];
        for (feature, enabled) in package["features"].as_object().into_iter().flatten() {
            features.insert(format!("the feature {feature:?} of {name}"));
            // Users count on the features that come with another, such as those of `default`.
            let enabled = enabled.as_array().into_iter().flatten().filter_map(Value::as_str);
            for other in enabled.filter(|other| package["features"].get(other).is_some()) {
                features.insert(format!("{other:?} in the feature {feature:?} of {name}"));
            }
        }
    }
    features
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn features_may_be_added_but_not_removed_or_taken_out_of_the_default() {
        let workspace = |features| json!({"packages": [{"name": "a", "features": features}]});
        let released = workspace(json!({"default": ["x"], "x": ["dep:old"], "y": []}));
        let lost = |features| lost_features(&released, &workspace(features));
        assert!(lost(json!({"default": ["x"], "x": ["dep:new"], "y": [], "z": []})).is_empty());
        assert_eq!(lost(json!({"default": ["x"], "x": []})), [r#"the feature "y" of "a" is gone"#]);
        assert_eq!(
            lost(json!({"default": [], "x": [], "y": []})),
            [r#""x" in the feature "default" of "a" is gone"#]
        );
    }
}
