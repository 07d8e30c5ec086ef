//! Reads what agents, chat products and libraries leave on disk, as a provider's messages.
//!
//! ```
//! use history_source::logs::{Log, LogKind};
//!
//! let file = r#"{"conversations":[{"from":"human","value":"Hi"},{"from":"gpt","value":"Hello"}]}"#;
//! let log = Log::parse(file)?;
//! assert_eq!(log.kind, LogKind::ShareGpt);
//!
//! let document = log.recordings[0].to_document();
//! assert_eq!(document.get(0), Some(r#"{"role":"user","content":"Hi"}"#));
//! # Ok::<(), history_source::logs::LogError>(())
//! ```

mod chat;
mod chatgpt;
mod claude_code;
mod codex;
mod json;
mod langchain;
mod lists;
mod ollama;
mod recording;
mod records;
mod sharegpt;
mod vercel;

pub use recording::{Entry, Omissions, Recording};
use records::Records;

/// The conversations in one file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Log {
    /// What wrote it.
    pub kind: LogKind,
    /// Its conversations, in the file's order.
    pub recordings: Vec<Recording>,
    /// The lines that are not JSON and were passed over, from 1.
    pub damaged_lines: Vec<usize>,
    /// Whether its last line stops short, as in a log that is still being written.
    pub is_unfinished: bool,
}

/// What wrote a log. It displays as a phrase, such as "a Codex rollout".
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
#[non_exhaustive]
pub enum LogKind {
    /// A Claude Code transcript. It gives Anthropic's messages.
    #[display("a Claude Code transcript")]
    ClaudeCode,
    /// A Codex rollout. It gives Responses items. All kinds below give Chat messages.
    #[display("a Codex rollout")]
    Codex,
    /// A ChatGPT export, or one conversation of it.
    #[display("a ChatGPT export")]
    ChatGpt,
    /// Conversations in the ShareGPT convention.
    #[display("a ShareGPT file")]
    ShareGpt,
    /// LangChain's messages, from `messages_to_dict`, `dumps` or `model_dump`.
    #[display("LangChain's messages")]
    LangChain,
    /// The Vercel AI SDK's model or UI messages.
    #[display("the Vercel AI SDK's messages")]
    Vercel,
    /// The messages of Ollama's `/api/chat`, if a call among them has no id. Others are Chat's.
    #[display("an Ollama chat")]
    Ollama,
}

/// Why a file could not be read as a log.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LogError {
    /// It is JSON of no [`LogKind`]. It may be a provider's own, which `Document` reads.
    #[error("it is not a log of a known kind")]
    UnknownKind,
    /// It is not text, or is larger than [`MAX_BYTES`](history_format::MAX_BYTES).
    #[error(transparent)]
    Text(#[from] history_format::Error),
    /// It is neither JSON nor JSON Lines.
    #[error("it is not valid JSON")]
    Syntax(#[source] serde_json::Error),
    /// It is compressed with Zstandard, and is damaged or cut off.
    #[error("it cannot be decompressed")]
    Compressed(#[source] std::io::Error),
    /// It is compressed, and unpacks to far more than a log of its size would.
    #[error("it unpacks to more than {limit} bytes, the limit for its size; unpack it first")]
    #[non_exhaustive]
    Expansion {
        /// The most bytes that it may unpack to.
        limit: usize,
    },
}

/// Gives the conversations in a file's records, unless they are of another kind.
type Reader = fn(&[json::Object<'_>]) -> Option<Vec<Recording>>;

const READERS: [(LogKind, Reader); 7] = [
    (LogKind::ClaudeCode, claude_code::read),
    (LogKind::Codex, codex::read),
    (LogKind::ChatGpt, chatgpt::read),
    (LogKind::ShareGpt, sharegpt::read),
    (LogKind::LangChain, langchain::read),
    (LogKind::Vercel, vercel::read),
    (LogKind::Ollama, ollama::read),
];

impl Log {
    /// Tells what wrote a file, and reads it. The file is JSON or JSON Lines, in UTF-8 or UTF-16,
    /// and may be compressed with Zstandard.
    ///
    /// # Errors
    ///
    /// If it is not JSON, or is of no known kind.
    pub fn parse(bytes: impl Into<Vec<u8>>) -> Result<Self, LogError> {
        let text = records::decode(bytes.into())?;
        let Records { objects, damaged_lines, is_unfinished } = Records::split(&text)?;
        let read = READERS.iter().find_map(|(kind, read)| Some((*kind, read(&objects)?)));
        let (kind, recordings) = read.ok_or(LogError::UnknownKind)?;
        Ok(Self { kind, recordings, damaged_lines, is_unfinished })
    }

    /// Whether a file that begins with `start` is a log in JSON Lines, or is compressed as a log may
    /// be. Use it to tell a large file's kind before you read it all. `start` may end within a line.
    /// A log that is one JSON value, such as a ChatGPT export, is recognized only whole.
    pub fn starts_with(start: &[u8]) -> bool {
        records::is_compressed(start) || Self::parse(start).is_ok()
    }
}
