//! What a conversion reports.

use std::fmt;

use serde::Serialize;

/// Something that the new format has no place for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Loss {
    /// The index of its message, from 0, or `None` if it was elsewhere in the request. It is
    /// displayed from 1.
    pub position: Option<usize>,
    /// The rule that was applied.
    pub kind: LossKind,
    /// What it was and what became of it, in words.
    pub text: String,
}

/// The rule for one kind of [`Loss`]. It is displayed and serialized as its name, such as
/// `provider-tool`, which never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum LossKind {
    /// The model's reasoning, or a signature of it, was dropped.
    Reasoning,
    /// A tool that the provider defines was dropped. A call to it was quoted, and its result dropped.
    ProviderTool,
    /// A file was replaced by its text, or else by a note that names it.
    File,
    /// What only the provider can read, such as a reference to an item that it stores, was dropped.
    ProviderState,
    /// A block that the new format does not have was quoted as text.
    Block,
    /// A field of a message or a block, such as its citations, was dropped.
    Field,
    /// A tool's definition was changed.
    Tool,
    /// A setting of the request was dropped.
    Setting,
}

/// The losses so far, and the position that the next one gets.
#[derive(Default)]
pub(super) struct Losses {
    pub position: Option<usize>,
    pub all: Vec<Loss>,
}

impl Losses {
    pub fn add(&mut self, kind: LossKind, text: impl Into<String>) {
        let loss = Loss { position: self.position, kind, text: text.into() };
        if self.all.last() != Some(&loss) {
            self.all.push(loss);
        }
    }
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.position {
            Some(position) => write!(f, "message {}: {} [{}]", position + 1, self.text, self.kind),
            None => write!(f, "request: {} [{}]", self.text, self.kind),
        }
    }
}

impl fmt::Display for LossKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
