//! Why a load failed, and where it can be resumed.

use std::{error::Error, fmt};

use crate::{Bookmark, Failure};

/// A load that stopped short: at which page, why, and where to go on from.
#[derive(Debug)]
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

impl fmt::Display for LoadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "page {}: {}", self.page, self.failure)
    }
}

impl Error for LoadError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.failure.source()
    }
}
