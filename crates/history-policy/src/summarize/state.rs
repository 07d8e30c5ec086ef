//! What a summary remembers between compactions, and how much of it a prompt shows.

use history_core::{Part, Role};
use serde::{Deserialize, Serialize};

use super::summarizer::{Count, Quote};
use crate::digest::Notes;
use crate::{marking, text};

/// Checkpoints store this, so a change of shape needs a new version and a way from the old.
/// Theirs must rise with it, or an older release would take this for text and overwrite it.
const VERSION: u32 = 1;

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
        serde_json::from_str(stored).ok().filter(|state: &Self| state.version == VERSION)
    }

    pub fn write(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn from_text(body: &str) -> Self {
        let mut state = Self::default();
        state.absorb(body);
        state
    }

    /// Takes `quote` in if it is a summary that was fed back, and tells whether it was.
    pub fn absorb_summary(&mut self, quote: &Quote<'_>) -> bool {
        let body = marking::body(quote.parts.iter().copied()).filter(|_| quote.role == Role::User);
        body.inspect(|body| self.absorb(body)).is_some()
    }

    fn absorb(&mut self, body: &str) {
        let prose = self.notes.read_back(body);
        self.prose = join(&self.prose, &prose);
    }

    pub fn set_prose(&mut self, prose: Option<String>, allowance: u64, count: Count<'_>) {
        if let Some(prose) = prose {
            let fitted = text::clip_to_fit(prose.trim(), |prose| count(prose) <= allowance);
            self.prose = fitted.unwrap_or_default().into();
        }
    }

    /// The prose, then the notes that add most to it and to the `kept` messages.
    pub fn render(&self, kept: &[Quote<'_>], fits: &dyn Fn(&str) -> bool) -> String {
        // Prose may take two thirds: it has to fit with half of itself again.
        let leaves_room = |prose: &str| fits(&join(prose, &text::clip(prose, prose.len() / 2)));
        let prose = text::clip_to_fit(&self.prose, leaves_room).unwrap_or_default();
        let said = Quote { id: None, role: Role::Assistant, parts: vec![Part::Text(&prose)] };
        let visible: Vec<_> = [&said].into_iter().chain(kept).collect();
        join(&prose, &self.notes.render(&visible, |notes| fits(&join(&prose, notes))))
    }
}

fn join(first: &str, second: &str) -> String {
    let gap = if first.is_empty() || second.is_empty() { "" } else { "\n" };
    format!("{first}{gap}{second}")
}
