//! Leaves out of a call's arguments what an earlier entry has spelled out.

use std::collections::{HashMap, HashSet};

use super::work;

/// How the arguments of a call that writes files are noted, ahead of their paths.
pub(super) const WRITING: &str = "writing to ";

/// A shorter repeat is quicker to read again than to look up.
const SHORTEST_REPEAT: usize = 40;

/// What the entries so far have shown.
#[derive(Default)]
pub(super) struct Brief<'a> {
    written: HashSet<&'a str>,
    /// The arguments of each tool's latest call.
    latest: HashMap<&'a str, &'a str>,
}

impl<'a> Brief<'a> {
    pub fn arguments(&mut self, tool: &'a str, arguments: &'a str) -> String {
        if let Some(path) = arguments.strip_prefix(WRITING) {
            let (folder, name) = work::split(path);
            let is_clear = self.written.iter().all(|it| *it == path || work::split(it).1 != name);
            let is_known = !self.written.insert(path) && is_clear && !path.contains(' ');
            return match is_known && folder.len() > SHORTEST_REPEAT / 2 {
                true => format!("{WRITING}…/{name}"),
                false => arguments.into(),
            };
        }
        // Many tools take the same folder and limits on every call.
        let before = self.latest.insert(tool, arguments).unwrap_or_default();
        let mut splits = arguments.match_indices(", ").map(|(at, _)| arguments.split_at(at));
        let repeats = |(_, rest): &(&str, &str)| {
            let key = rest[2..].split_once('=').map(|(key, _)| key);
            rest.len() >= SHORTEST_REPEAT
                && key.is_some_and(|it| !it.contains(' '))
                && before.ends_with(rest)
        };
        splits.find(repeats).map_or(arguments.into(), |(own, _)| format!("{own}, rest as before"))
    }
}
