//! Installs programs in a cache that outlives `cargo clean`, once for each recipe.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, process::Command};

use anyhow::{Context, Result, ensure};

use crate::shell::run;

/// The `bin` folder of a Python environment with these PyPI packages.
pub fn venv(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let folder = cached(name, packages, |folder| {
        let mut uv = uv_install()?;
        run(Command::new("python3").args(["-m", "venv", "--without-pip"]).arg(folder))?;
        run(uv.arg("--python").arg(folder).args(packages))
    })?;
    Ok(folder.join("bin"))
}

/// The `bin` folder of an environment with these conda-forge packages, and then any from PyPI.
pub fn conda(name: &str, packages: &[&str], from_pypi: &[&str]) -> Result<PathBuf> {
    let folder = cached(name, (packages, from_pypi), |folder| {
        need("micromamba", "it as https://mamba.readthedocs.io describes")?;
        let create = "create --yes --quiet --override-channels --channel conda-forge --prefix";
        run(Command::new("micromamba").args(create.split(' ')).arg(folder).args(packages))?;
        if from_pypi.is_empty() {
            return Ok(());
        }
        run(uv_install()?.arg("--python").arg(folder).args(from_pypi))
    })?;
    Ok(folder.join("bin"))
}

/// The `bin` folder of Node.js.
pub fn node() -> Result<PathBuf> {
    conda("node", &["nodejs=22"], &[])
}

/// A `node_modules` folder with these npm packages. Their install scripts are not run.
pub fn npm(name: &str, packages: &[&str]) -> Result<PathBuf> {
    let node = node()?;
    let folder = cached(name, packages, |folder| {
        fs::create_dir_all(folder)?;
        let mut npm = Command::new(node.join("node"));
        npm.arg(node.join("npm")).args(["install", "--ignore-scripts", "--no-audit", "--no-fund"]);
        run(npm.arg("--prefix").arg(folder).args(packages))
    })?;
    Ok(folder.join("node_modules"))
}

/// The folder that `make` creates, unless it already has for this `recipe`.
pub fn cached(
    name: &str,
    recipe: impl Hash,
    make: impl FnOnce(&Path) -> Result<()>,
) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    recipe.hash(&mut hasher);
    let folder = cache()?.join(format!("{name}-{:016x}", hasher.finish()));

    // Another checkout may be installing the same thing.
    let lock = fs::File::create(folder.with_added_extension("lock"))?;
    lock.lock()?;
    let ready = folder.join(".ready");
    if !ready.exists() {
        if folder.exists() {
            fs::remove_dir_all(&folder)?;
        }
        make(&folder).with_context(|| format!("cannot install {name}"))?;
        fs::write(ready, "")?;
    }
    Ok(folder)
}

fn cache() -> Result<PathBuf> {
    let caches = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
    let caches = caches.or_else(|| Some(env::home_dir()?.join(".cache")));
    let cache = caches.context("set XDG_CACHE_HOME or HOME")?.join("history-interop");
    fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;
    Ok(cache)
}

/// `uv pip install`, which takes seconds where pip takes a minute.
pub fn uv_install() -> Result<Command> {
    const UV: &str = "uv==0.13.15";
    let folder = cached("uv", UV, |folder| {
        need("python3", "Python 3.11 or later")?;
        run(Command::new("python3").args(["-m", "venv"]).arg(folder))?;
        run(Command::new(folder.join("bin/python")).args(["-m", "pip", "install", "--quiet", UV]))
    })?;
    let mut uv = Command::new(folder.join("bin/uv"));
    uv.args(["pip", "install", "--quiet", "--no-python-downloads"]);
    Ok(uv)
}

fn need(program: &str, what: &str) -> Result<()> {
    let found = Command::new(program).arg("--version").output().is_ok_and(|it| it.status.success());
    ensure!(found, "`{program}` is not on the PATH; install {what}");
    Ok(())
}
