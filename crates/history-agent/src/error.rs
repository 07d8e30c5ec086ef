//! What can go wrong between a history and a request.

/// Why no request could be made.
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
}
