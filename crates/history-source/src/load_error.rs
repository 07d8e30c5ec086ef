//! Why a load failed, and where it can be resumed.

use std::error::Error;

use crate::{Bookmark, Failure};

/// A load that stopped short: at which page, why, and where to go on from.
#[derive(Debug, derive_more::Display)]
#[display("page {page}: {failure}")]
pub struct LoadError {
    pub(crate) page: u64,
    pub(crate) failure: Failure,
    pub(crate) bookmark: Option<Box<Bookmark>>,
}

impl LoadError {
    /// The page that failed, counting from 1 at the end where reading began.
    pub fn page(&self) -> u64 {
        self.page
    }

    /// What went wrong.
    pub fn failure(&self) -> &Failure {
        &self.failure
    }

    /// Where to [resume](crate::Loader::resume), with all that was loaded and not yet handed out.
    ///
    /// `None` from a [`Reader`](crate::Reader) or [`Ends`](crate::Ends), which keep their place
    /// and can be asked again.
    pub fn into_bookmark(self) -> Option<Bookmark> {
        self.bookmark.map(|bookmark| *bookmark)
    }
}

impl Error for LoadError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.failure.source()
    }
}
