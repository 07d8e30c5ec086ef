//! The command's two names: `history-cli`, and `history`, under which it was first released.

use std::{fs, path::Path};

use crate::common::{Folder, Ran};

const NEW: &str = env!("CARGO_BIN_EXE_history-cli");
const OLD: &str = env!("CARGO_BIN_EXE_history");

#[test]
fn each_binary_calls_itself_by_its_own_name() {
    for (program, name) in [(NEW, "history-cli"), (OLD, "history")] {
        let folder = Folder::new();
        let run = |args| Ran::of(&mut folder.command_of(program, args), "");
        assert_eq!(run("--version").out, format!("{name} {}\n", env!("CARGO_PKG_VERSION")));
        run("fetch").fails(2, &[&format!("Usage: {name} fetch")]);
        assert!(run("completions zsh").out.starts_with(&format!("#compdef {name}\n")));
    }
}

#[test]
fn the_old_binary_works_with_no_other_beside_it() {
    // A link rather than a copy, since a file that any thread has open for writing cannot be run.
    let elsewhere = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let alone = elsewhere.path().join(Path::new(OLD).file_name().unwrap());
    fs::hard_link(OLD, &alone).unwrap();

    let (folder, args) = (Folder::new(), "compact sample.json --max 2k --summarize digest");
    let old = Ran::of(folder.command_of(alone, args).env("PATH", ""), "");
    assert_eq!(old.json(), folder.run(args).json());
}
