//! What can go wrong between a history and a request.

use history_format::ReplyError;

use crate::Call;

/// Why a request could not be made, or a message stored.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A message or the request could not be read.
    #[error(transparent)]
    Format(#[from] history_format::Error),
    /// The source failed.
    #[error(transparent)]
    Load(#[from] history_source::LoadError),
    /// What must stay passes `max`, and the policy is to refuse.
    #[error(transparent)]
    Oversize(#[from] history_policy::OversizeError),
    /// The store refused or failed.
    #[error(transparent)]
    Store(#[from] history_source::store::StoreError),
    /// The conversation ends with calls. Push their results, or a user's message, after which
    /// they count as interrupted.
    #[error("{}", awaiting(.calls))]
    #[non_exhaustive]
    AwaitingResults {
        /// Those that have no result yet, in order.
        calls: Vec<Call>,
    },
    /// The context was made for another conversation, or for one that has been deleted.
    #[error("the context is of another conversation, or of one that was deleted: {name:?}")]
    #[non_exhaustive]
    OtherConversation {
        /// That conversation's name.
        name: String,
    },
    /// Messages were added, undone or redacted after the context was made, so the reply does not
    /// answer the conversation as it is, and was not stored. Ask for the context again.
    #[error("the conversation changed while the model replied; ask for the context again")]
    #[non_exhaustive]
    Outdated {},
    /// The conversation was deleted while this handle was open, so nothing was stored. To begin a
    /// new one of that name, open it again.
    #[error("the conversation {name:?} was deleted; open it again to begin a new one")]
    #[non_exhaustive]
    Deleted {
        /// Its name.
        name: String,
    },
    /// No message of the conversation has this id.
    #[error("there is no message {id:?}")]
    #[non_exhaustive]
    UnknownMessage {
        /// The id.
        id: String,
    },
    /// A newer release wrote the checkpoint.
    #[error(
        "the checkpoint has version {version}, which needs a newer release; it was left as it is"
    )]
    #[non_exhaustive]
    NewerCheckpoint {
        /// The checkpoint's.
        version: u64,
    },
    /// The checkpoint cannot be used. [`reset`](crate::Conversation::reset) replaces it.
    #[error(
        "the checkpoint is damaged: {reason}; a reset or a new session replaces it, and loses no message"
    )]
    #[non_exhaustive]
    DamagedCheckpoint {
        /// What is wrong with it.
        reason: String,
    },
    /// The provider found the prompt too long. That has been noted, so ask for the context again.
    #[error("{}; the next one will be shorter", refused(*.tokens, *.limit))]
    #[non_exhaustive]
    Overflow {
        /// The prompt's, by the provider's count or by ours, whichever is higher.
        tokens: u64,
        /// The size of the model's context, if the provider gave it.
        limit: Option<u64>,
    },
    /// The provider found the request too long, and cutting cannot help: all that is in the prompt
    /// must stay, or it takes at most half of the context. Change the request.
    #[error("{}, and cutting cannot help; ask for a shorter reply, or send less", refused(*.tokens, *.limit))]
    #[non_exhaustive]
    Irreducible {
        /// The prompt's, by the provider's count or by ours, whichever is higher.
        tokens: u64,
        /// The size of the model's context, if the provider gave it.
        limit: Option<u64>,
    },
    /// The provider refused the signed thinking in the prompt. That has been noted, so ask for the
    /// context again.
    #[error("the provider refused the signed thinking; the next prompt will be without it")]
    #[non_exhaustive]
    ThinkingRefused {},
    /// The provider's response holds no reply, or only a part of one.
    #[error("{cause}")]
    #[non_exhaustive]
    NoReply {
        /// What it says instead, or else what is wrong with it.
        said: String,
        /// Whether it reports an error, is cut off or cannot be read.
        cause: ReplyError,
    },
}

impl Error {
    pub(crate) fn no_reply(cause: ReplyError) -> Self {
        let said = match &cause {
            ReplyError::Provider { said } => said.clone(),
            other => other.to_string(),
        };
        Self::NoReply { said, cause }
    }
}

fn awaiting(calls: &[Call]) -> String {
    let awaits = |call: &Call| format!("the call {:?} awaits its result", call.id);
    Vec::from_iter(calls.iter().map(awaits)).join("; ")
}

fn refused(tokens: u64, limit: Option<u64>) -> String {
    let limit = limit.map(|limit| format!(" of {limit}")).unwrap_or_default();
    format!(
        "with a prompt of {tokens} tokens the request is too long for the model's context{limit}"
    )
}
