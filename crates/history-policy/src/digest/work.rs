//! What the agent has changed and what it plans. Both are short, and needed whatever comes next.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::text;

/// Of more files than this only the number is remembered.
const MOST_FILES: usize = 1_000;
const MOST_STEPS: usize = 100;
const LONGEST_LINE: usize = 400;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Work {
    /// The latest last.
    files: Vec<String>,
    forgotten_files: usize,
    plan: Vec<String>,
}

impl Work {
    pub fn note_change(&mut self, path: &str) {
        let path = text::one_line(&text::clip(path, LONGEST_LINE));
        self.files.retain(|known| *known != path);
        self.files.push(path);
        self.forgotten_files +=
            self.files.drain(..self.files.len().saturating_sub(MOST_FILES)).len();
    }

    pub fn note_plan(&mut self, steps: &[String]) {
        let step = |step: &String| text::one_line(&text::clip(step, LONGEST_LINE));
        self.plan = steps.iter().take(MOST_STEPS).map(step).collect();
    }

    /// The sizes of the plan's steps, first to last.
    pub fn steps(&self) -> impl Iterator<Item = usize> {
        self.plan.iter().map(String::len)
    }

    /// The sizes of the files' names, the latest first.
    pub fn files(&self) -> impl Iterator<Item = usize> {
        self.files.iter().rev().map(|path| split(path).1.len())
    }

    /// The entries that show this many `files` and `steps`.
    pub fn lines(&self, files: usize, steps: usize) -> Vec<String> {
        let (older, shown) = self.files.split_at(self.files.len() - files);
        let mut folders = BTreeMap::<&str, Vec<&str>>::new();
        for (folder, name) in shown.iter().map(|path| split(path)) {
            folders.entry(folder).or_default().push(name);
        }
        let folders = folders.into_iter().map(|(folder, names)| match &names[..] {
            [_, _, ..] if !folder.is_empty() => format!("in {folder}: {}", names.join(", ")),
            _ => format!("{folder}{}", names.join(", ")),
        });
        let files = list("Files changed", folders.collect(), older.len() + self.forgotten_files);
        let plan = list("Latest plan", self.plan[..steps].to_vec(), self.plan.len() - steps);
        files.into_iter().chain(plan).collect()
    }
}

fn list(heading: &str, items: Vec<String>, left_out: usize) -> Option<String> {
    let more = if left_out > 0 { format!("\n  (+{left_out} more)") } else { String::new() };
    (!items.is_empty()).then(|| format!("- {heading}:\n  {}{more}", items.join("\n  ")))
}

/// The folder, with its last separator, and the name.
pub(super) fn split(path: &str) -> (&str, &str) {
    path.split_at(path.rfind(['/', '\\']).map_or(0, |at| at + 1))
}
