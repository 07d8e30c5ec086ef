//! Matches results to their calls.

use std::collections::{HashMap, VecDeque};

/// The calls that await a result. Ids get reused, so a result answers the oldest with its id.
#[derive(Default)]
pub(crate) struct OpenCalls<'a>(HashMap<&'a str, VecDeque<(&'a str, &'a str)>>);

impl<'a> OpenCalls<'a> {
    pub fn add(&mut self, id: &'a str, name: &'a str, arguments: &'a str) {
        self.0.entry(id).or_default().push_back((name, arguments));
    }

    /// The name and arguments of the call that a result with `id` answers.
    pub fn answer(&mut self, id: &str) -> Option<(&'a str, &'a str)> {
        self.0.get_mut(id)?.pop_front()
    }
}
