//! The formats that messages can be written in.

/// How messages are written.
///
/// As a [`Rule`](history_core::Rule) it keeps together what its provider needs beyond calls and their results.
/// [`Bridges::rule`](crate::Bridges::rule) adds what depends on the request.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, derive_more::Display)]
#[display("{}", self.layout().name)]
#[non_exhaustive]
pub enum Format {
    /// `{"id", "role", "content", "token_count"}`, meant for no provider in particular.
    Plain,
    /// OpenAI Chat Completions, and the many servers that follow it. It is the default, as
    /// which messages with only a role and a text are read.
    #[default]
    Chat,
    /// OpenAI Responses.
    Responses,
    /// Anthropic Messages.
    Anthropic,
    /// Gemini `generateContent`.
    Gemini,
    /// Amazon Bedrock's Converse.
    Converse,
}

impl Format {
    /// Every format.
    pub const ALL: &[Self] =
        &[Self::Plain, Self::Chat, Self::Responses, Self::Anthropic, Self::Gemini, Self::Converse];
}
