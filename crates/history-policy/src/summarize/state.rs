//! What a summary remembers between compactions, and how much of it a prompt shows.

use history_core::{Part, Role};
use serde::{Deserialize, Serialize};

use super::summarizer::{Count, Quote};
use crate::digest::Notes;
use crate::text;

/// Checkpoints store this, so a change of shape needs a new version and a way from the old.
/// Theirs must rise with it, or an older release would take this for text and overwrite it.
const VERSION: u32 = 3;

#[derive(Serialize, Deserialize)]
pub(super) struct State {
    version: u32,
    prose: String,
    pub notes: Notes,
}

impl Default for State {
    fn default() -> Self {
        Self { version: VERSION, prose: String::new(), notes: Notes::default() }
    }
}

impl State {
    pub fn read(stored: &str) -> Option<Self> {
        // Later versions only add fields that have a default, and kinds of note.
        let state = serde_json::from_str(stored)
            .ok()
            .filter(|it: &Self| (1..=VERSION).contains(&it.version))?;
        Some(Self { version: VERSION, ..state })
    }

    pub fn write(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn from_text(body: &str) -> Self {
        Self { prose: body.into(), ..Self::default() }
    }

    pub fn set_prose(&mut self, prose: Option<String>, allowance: u64, count: Count<'_>) {
        if let Some(prose) = prose {
            let fitted = text::clip_to_fit(prose.trim(), |prose| count(prose) <= allowance);
            self.prose = fitted.unwrap_or_default().into();
        }
    }

    /// The prose, then the notes that add most to it and to the `kept` messages, within `room`.
    pub fn render(&self, kept: &[Quote<'_>], room: u64, measure: &dyn Fn(&str) -> u64) -> String {
        // A model may have been talked into writing what looks like one of the notes.
        let apart =
            |line: &str| if line.starts_with('-') { format!("  {line}") } else { line.into() };
        let prose = Vec::from_iter(text::lines(&self.prose).map(apart)).join("\n");
        // Prose may take two thirds: it has to fit with half of itself again.
        let leaves_room =
            |prose: &str| measure(&join(prose, &text::clip(prose, prose.len() / 2))) <= room;
        let prose = text::clip_to_fit(&prose, leaves_room).unwrap_or_default();
        let said = Quote { id: None, role: Role::Assistant, parts: vec![Part::Text(&prose)] };
        let visible = Vec::from_iter([said].into_iter().chain(kept.iter().cloned()));
        join(&prose, &self.notes.render(&visible, room, |notes| measure(&join(&prose, notes))))
    }
}

fn join(first: &str, second: &str) -> String {
    let gap = if first.is_empty() || second.is_empty() { "" } else { "\n" };
    format!("{first}{gap}{second}")
}
