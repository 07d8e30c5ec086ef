//! What a session knows that the history cannot tell it. `docs/checkpoints.md` describes the JSON.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use crate::envelope::{self, damaged};
use crate::history::{Answer, History, Prefix};
use crate::{Error, pipeline::Pipeline, setup::Settings, state::PromptState};

/// The most compactions that are remembered. Each holds a summary, so they cannot all be.
const MOST_POINTS: usize = 32;
/// The record of `auto` is large, so of those fewer are remembered, but always the latest two.
const MOST_BYTES: usize = 4 << 20;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct SessionCheckpoint {
    /// The envelope reads and writes it.
    #[serde(skip)]
    pub state: PromptState,
    /// The messages that the session has been through. After its latest point, none of their
    /// turns called for a compaction.
    pub covers: Prefix,
    pub settings: Option<Settings>,
    /// Oldest first. Clones of a session share them.
    pub points: Vec<Arc<Point>>,
    /// What the searches by meaning have found since the point before the latest.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nearest: Vec<Arc<Answer>>,
}

/// The view just after a compaction, which the session can go back to.
#[derive(Serialize, Deserialize)]
pub(super) struct Point {
    pub covers: Prefix,
    pub view: history_policy::Checkpoint,
    #[serde(skip)]
    bytes: OnceLock<usize>,
}

impl Point {
    fn bytes(&self) -> usize {
        *self.bytes.get_or_init(|| serde_json::to_vec(self).map_or(0, |json| json.len()))
    }
}

impl SessionCheckpoint {
    pub fn read(json: &str) -> Result<Self, Error> {
        let (state, checkpoint) = envelope::read::<Self>(json)?;
        let is_sound = |point: &Arc<Point>| {
            let Point { covers, view, .. } = &**point;
            covers.messages == view.pushed()
                && covers.messages <= checkpoint.covers.messages
                && view.positions().chain([covers.messages]).is_sorted_by(|a, b| a < b)
        };
        match checkpoint.points.iter().all(is_sound) {
            true => Ok(Self { state, ..checkpoint }),
            false => Err(damaged("it keeps a message that it does not cover")),
        }
    }

    pub fn write(&self) -> String {
        envelope::write(&self.state, self)
    }

    /// Notes how far `pipeline` has come in `history`.
    pub fn note_progress(&mut self, pipeline: &Pipeline, history: &History) {
        self.covers = history.prefix(pipeline.view.pushed()).unwrap_or_default();
        self.settings = Some(pipeline.setup.settings.clone());
        self.state = pipeline.state.clone();
    }

    /// Notes that `pipeline` has just compacted.
    pub fn note_compaction(&mut self, pipeline: &Pipeline, history: &History) {
        self.note_progress(pipeline, history);
        // After an overflow the same messages are compacted a second time.
        self.points.pop_if(|point| point.covers == self.covers);
        let (covers, view) = (self.covers, pipeline.view.checkpoint());
        self.points.push(Arc::new(Point { covers, view, bytes: OnceLock::new() }));
        while self.has_too_many_points() {
            // Edits are mostly recent, so it is every second one of the older half that goes.
            let (older, mut index) = (self.points.len() / 2, 0..);
            self.points.retain(|_| index.next().is_some_and(|n| n % 2 == 1 || n >= older));
        }
    }

    /// Keeps those of `answers` that a later turn may need. A retry or an edit of the latest
    /// request can undo the latest compaction, so they go back to the one before.
    pub fn note_answers(&mut self, answers: &[Arc<Answer>], history: &History) {
        let oldest = self.points.iter().nth_back(1).map_or(0, |point| point.covers.messages);
        let is_needed =
            |it: &&Arc<Answer>| it.covers.messages >= oldest && history.starts_with(it.covers);
        self.nearest = answers.iter().filter(is_needed).cloned().collect();
    }

    fn has_too_many_points(&self) -> bool {
        let bytes = self.points.iter().map(|point| point.bytes()).sum::<usize>();
        self.points.len() > MOST_POINTS || (self.points.len() > 2 && bytes > MOST_BYTES)
    }

    /// Forgets all points but the latest two, and returns the bytes of those.
    pub fn keep_latest_points(&mut self) -> usize {
        self.points.drain(..self.points.len().saturating_sub(2));
        self.points.iter().map(|point| point.bytes()).sum()
    }

    /// Whether the latest point is where the session stands, with no message after it.
    pub fn is_at_point(&self) -> bool {
        self.points.last().is_some_and(|point| point.covers == self.covers)
    }

    /// Goes back to the latest point for which `holds`, or else to the start.
    pub fn rewind(&mut self, holds: impl Fn(&Point) -> bool) {
        while self.points.pop_if(|point| !holds(point)).is_some() {}
        self.covers = self.points.last().map(|point| point.covers).unwrap_or_default();
        self.state.note_rewrite();
    }
}
