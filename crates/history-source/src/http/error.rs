//! What can be wrong with a description, and with a reply. No error here holds a credential.

use std::time::Duration;

use crate::SourceError;

/// Why a description, or a source made from it, is unusable.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ApiError {
    /// The TOML is not a description.
    #[error("line {line}: {cause}")]
    #[non_exhaustive]
    Toml {
        /// Counting from 1.
        line: usize,
        /// What is wrong there.
        cause: String,
    },
    /// No preset has this name.
    #[error("there is no preset {0:?}; there are {presets}", presets = super::Api::presets().collect::<Vec<_>>().join(", "))]
    UnknownPreset(String),
    /// The description's settings are incomplete or contradict each other.
    #[error("{0}")]
    Invalid(String),
    /// The URL cannot be used, for this reason.
    #[error("the URL is not valid: {0}")]
    Url(String),
    /// The URL has `{conversation}`, and none was chosen.
    #[error("the URL has {{conversation}} in it, but no conversation was chosen")]
    NoConversation,
    /// A conversation was chosen, and the URL has no place for it.
    #[error("a conversation was chosen, but the URL has no {{conversation}} to put it in")]
    NoPlaceholder,
    /// The variable of this name holds no credential.
    #[error("the environment variable {0} is not set")]
    MissingCredential(String),
}

/// Why a page could not be had over HTTP.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum HttpError {
    /// The HTTP client could not be set up, for this reason.
    #[error("cannot set up the HTTP client: {0}")]
    Client(String),
    /// No whole reply came.
    #[error("no reply from {url}: {cause}")]
    #[non_exhaustive]
    Transport {
        /// Without its user, password and query.
        url: String,
        /// What the network said.
        cause: String,
    },
    /// The server refused, by its status or in the body.
    #[error("the server answered {status}{}{reason}", if reason.is_empty() { "" } else { ": " })]
    #[non_exhaustive]
    Refused {
        /// The HTTP status, which is 200 for an error sent as a success.
        status: u16,
        /// The server's own words, if any.
        reason: String,
        /// Whether asking again may help.
        transient: bool,
        /// How long the server asked to be left alone.
        wait: Option<Duration>,
    },
    /// The reply has more bytes than this limit.
    #[error("the reply is larger than the limit of {0} bytes")]
    TooLarge(u64),
    /// Redirects went on without end.
    #[error("there are too many redirects")]
    TooManyRedirects,
    /// The reply is not what the description says.
    #[error("{0}")]
    Unexpected(String),
    /// The description has no way to read in the order asked for.
    #[error("the description does not offer this order")]
    OrderNotDescribed,
}

impl HttpError {
    pub(super) fn classify(self) -> SourceError {
        match self {
            Self::Refused { transient: true, wait: Some(wait), .. } => {
                SourceError::retry_after(wait, self)
            }
            Self::Refused { transient: true, .. } | Self::Transport { .. } => {
                SourceError::transient(self)
            }
            _ => SourceError::permanent(self),
        }
    }
}
