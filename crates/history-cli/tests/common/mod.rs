//! Runs the real binary in a folder of its own.
#![allow(dead_code, clippy::unwrap_used)]

use std::io::Write;
use std::process::{Command, Stdio};
use std::{ffi::OsStr, fs, path::PathBuf};

use serde_json::Value;
use tempfile::TempDir;

pub const SAMPLE: &str = include_str!("../../../../docs/sample.json");

/// A working folder that holds `sample.json`.
pub struct Folder(TempDir);

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap()).with("sample.json", SAMPLE)
    }

    pub fn with(self, name: &str, text: impl ToString) -> Self {
        fs::write(self.path(name), text.to_string()).unwrap();
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap().map(|entry| entry.unwrap().file_name());
        let mut names = Vec::from_iter(entries.map(|name| name.into_string().unwrap()));
        names.sort();
        names
    }

    /// `history-cli` with `args` split at spaces, and all three streams piped.
    pub fn command(&self, args: &str) -> Command {
        self.command_of(env!("CARGO_BIN_EXE_history-cli"), args)
    }

    pub fn command_of(&self, program: impl AsRef<OsStr>, args: &str) -> Command {
        let mut command = Command::new(program);
        command.args(args.split_whitespace()).current_dir(&self.0);
        command.env_remove("COLUMNS").env_remove("OPENAI_API_KEY");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn run(&self, args: &str) -> Ran {
        self.pipe(args, "")
    }

    pub fn pipe(&self, args: &str, input: impl ToString) -> Ran {
        Ran::of(&mut self.command(args), input)
    }
}

impl Ran {
    pub fn of(command: &mut Command, input: impl ToString) -> Self {
        let mut child = command.spawn().unwrap();
        // It may end without reading.
        let _ = child.stdin.take().unwrap().write_all(input.to_string().as_bytes());
        let done = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { status: done.status.code().unwrap(), out: text(done.stdout), err: text(done.stderr) }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 0, "{}", self.err);
        serde_json::from_str(&self.out).unwrap()
    }

    /// It ended with `status`, wrote no data and said all of `words`.
    #[track_caller]
    pub fn fails(&self, status: i32, words: &[&str]) {
        assert_eq!((self.status, &*self.out), (status, ""), "{}", self.err);
        assert!(words.iter().all(|word| self.err.contains(word)), "{words:?} in {}", self.err);
    }
}
