//! Times the optimized Python package beside `json.dumps` and Headroom.

use std::process::Command;

use anyhow::Result;

use crate::interop::python::{environment, install, wheel};
use crate::shell::{root, run};

/// By default Headroom and its libraries send telemetry, look for updates and download files.
const OFFLINE: [(&str, &str); 7] = [
    ("DO_NOT_TRACK", "1"),
    ("HEADROOM_BEACON", "off"),
    ("HEADROOM_OFFLINE", "1"),
    ("HEADROOM_TELEMETRY", "off"),
    ("HEADROOM_UPDATE_CHECK", "off"),
    ("HF_HUB_OFFLINE", "1"),
    ("LITELLM_LOCAL_MODEL_COST_MAP", "True"),
];

pub fn bench() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (home, site) = (scratch.path(), scratch.path().join("site"));
    install(&wheel(root(), "release", home)?, &site)?;
    let peer = environment("headroom-library", &["headroom-ai==0.42.0", "litellm==1.115.1"])?;

    let mut python = Command::new(peer.join("python"));
    python.current_dir(home).env_clear().envs(OFFLINE).env("HOME", home).env("PYTHONPATH", site);
    run(python.arg(root().join("xtask/src/bench/turn.py")))
}
