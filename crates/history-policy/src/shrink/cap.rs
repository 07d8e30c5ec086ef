//! Keeps any one result from crowding out all else.

use std::collections::BTreeSet;

use history_core::MessageLike;

use super::shortened;
use crate::{Entry, Reducer, text};

/// As a result enters, shortens it if it passes a cap. Its ends and its failures stay, and a
/// marker says what was cut and how to get it.
///
/// ```
/// use history_core::Message;
/// use history_policy::{CapResults, Policy};
///
/// let cap = CapResults::new().with_tokens(4_000).except("load_skill");
/// let policy = Policy::<Message>::standard().with_reducer(cap);
/// ```
#[derive(Clone, Debug, Default)]
pub struct CapResults {
    tokens: Option<u64>,
    exempt: BTreeSet<String>,
}

impl CapResults {
    /// The cap is a quarter of the budget's `max`, but at least 10,000 tokens and at most 25,000.
    /// A result below that is usually one that the model asked for in full.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the cap.
    #[must_use]
    pub fn with_tokens(self, tokens: u64) -> Self {
        Self { tokens: Some(tokens), ..self }
    }

    /// Spares the results of `tool`.
    #[must_use]
    pub fn except(mut self, tool: impl Into<String>) -> Self {
        self.exempt.insert(tool.into());
        self
    }
}

impl<M: MessageLike + Send + Sync> Reducer<M> for CapResults {
    fn name(&self) -> String {
        let tokens = self.tokens.iter().map(u64::to_string);
        let settings = tokens.chain(self.exempt.iter().cloned()).map(|it| format!(":{it}"));
        format!("cap-results{}", String::from_iter(settings))
    }

    fn on_entry(&self, entry: &mut Entry<'_, M>) {
        let cap = self.tokens.unwrap_or((entry.budget().max() / 4).clamp(10_000, 25_000));
        if entry.message().tokens() <= cap {
            return;
        }
        entry.rewrite_results("capped", |entry, text, call| {
            let is_exempt = call.is_some_and(|(name, _)| self.exempt.contains(name));
            let tokens = entry.count(text);
            let shorten = |bytes| shortened(text, bytes, entry.citation());
            (!is_exempt && tokens > cap).then(|| {
                text::scaled_to_fit(text.len(), tokens, cap, shorten, |it| entry.count(it))
            })
        });
    }
}
