//! The ways to load a conversation, and the step that they share.

use std::{fmt, sync::Arc, time::Duration};

use futures_util::Stream;

use crate::{
    Bookmark, Ends, Failure, LoadError, Order, PageSource, Reader, Record, Retry, walk::Walk,
};

/// Loads a conversation from a [`PageSource`].
///
/// Each message that existed when a load began comes once and in order, also while others are
/// appended, provided that ids are stable. Otherwise the load fails; it never ends short.
///
/// It needs a Tokio runtime with the timer enabled. Clones share the source.
///
/// ```
/// use history_source::{Loader, MemorySource, Record};
///
/// # #[tokio::main] async fn main() -> Result<(), history_source::LoadError> {
/// let say = |id: &str| Record::new(Some(id.into()), r#"{"role":"user","content":"Hi"}"#);
/// let source = MemorySource::new([say("a"), say("b"), say("c")]).with_page_size(2);
/// let loader = Loader::new(source.clone());
///
/// let loaded = loader.load().await?;
/// assert_eq!((loaded.records.len(), loaded.pages), (3, 2));
///
/// source.push(say("d"));
/// assert_eq!(loader.resume(loaded.bookmark).await?.records, [say("d")]);
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Loader {
    source: Arc<dyn PageSource>,
    retry: Retry,
    max_pages: u64,
    on_progress: Arc<dyn Fn(Progress) + Send + Sync>,
}

/// A load that reached its end.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Loaded {
    /// Oldest first.
    pub records: Vec<Record>,
    /// How many pages were fetched.
    pub pages: u64,
    /// [Resume](Loader::resume) from here to get only what is appended later.
    pub bookmark: Bookmark,
}

/// How far a load has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// Pages fetched. Failed attempts don't count; a page that had to be read again does.
    pub pages: u64,
    /// Messages on those pages, repeats included.
    pub messages: u64,
    /// How long it is about to wait, if an attempt has just failed.
    pub wait: Option<Duration>,
}

impl Loader {
    /// A loader with the default [`Retry`] and page limit.
    pub fn new(source: impl PageSource + 'static) -> Self {
        Self {
            source: Arc::new(source),
            retry: Retry::default(),
            max_pages: 100_000,
            on_progress: Arc::new(|_| {}),
        }
    }

    /// How hard to try for each page.
    #[must_use]
    pub fn with_retry(self, retry: Retry) -> Self {
        Self { retry, ..self }
    }

    /// Fails a load that needs more pages than this. The default is 100,000.
    #[must_use]
    pub fn with_max_pages(self, max_pages: u64) -> Self {
        Self { max_pages, ..self }
    }

    /// Calls `report` after each page, and before each wait for another attempt.
    #[must_use]
    pub fn on_progress(self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self { on_progress: Arc::new(report), ..self }
    }

    /// The whole conversation.
    ///
    /// # Errors
    ///
    /// With the page, the cause and a bookmark to [resume](Self::resume) from.
    pub async fn load(&self) -> Result<Loaded, LoadError> {
        self.reader(Order::OldestFirst).finish().await
    }

    /// What is newer than the message with this id, read from the newest end where possible.
    ///
    /// # Errors
    ///
    /// As [`load`](Self::load), and if there is no such message.
    pub async fn load_after(&self, id: &str) -> Result<Loaded, LoadError> {
        let walk = Walk::new(self.nearest(Order::NewestFirst), Some(id.to_owned()));
        self.resume(Bookmark::new(walk, Order::OldestFirst)).await
    }

    /// All that had not been handed out at `bookmark`.
    ///
    /// After a failed load that is the whole conversation, though no page is fetched twice. After
    /// a finished one it is what has been appended since.
    ///
    /// # Errors
    ///
    /// As [`load`](Self::load).
    pub async fn resume(&self, bookmark: Bookmark) -> Result<Loaded, LoadError> {
        self.reader_at(bookmark).finish().await
    }

    /// The messages one by one, as a stream. See [`reader`](Self::reader).
    ///
    /// ```
    /// use futures_util::TryStreamExt;
    /// use history_source::{Loader, MemorySource, Order, Record};
    ///
    /// # #[tokio::main] async fn main() -> Result<(), history_source::LoadError> {
    /// let records = ["a", "b"].map(|id| Record::new(Some(id.into()), "{}"));
    /// let mut stream = Loader::new(MemorySource::new(records.clone())).stream(Order::NewestFirst);
    /// assert_eq!(stream.try_next().await?.as_ref(), records.last());
    /// # Ok(()) }
    /// ```
    pub fn stream(
        &self,
        order: Order,
    ) -> impl Stream<Item = Result<Record, LoadError>> + Send + Unpin + use<> {
        self.reader(order).into_stream()
    }

    /// The messages one by one, with each page fetched only when it is needed. If the source does
    /// not offer `order`, all its pages are needed for the first message.
    pub fn reader(&self, order: Order) -> Reader {
        self.reader_at(Bookmark::new(Walk::new(self.nearest(order), None), order))
    }

    /// A reader that goes on from `bookmark`.
    pub fn reader_at(&self, bookmark: Bookmark) -> Reader {
        Reader::new(self.clone(), bookmark)
    }

    /// The conversation's two ends, to be loaded only as far as they are needed.
    pub fn ends(&self) -> Ends {
        Ends::new(self.clone())
    }

    /// `order` if the source offers it, else the other.
    pub(crate) fn nearest(&self, order: Order) -> Order {
        if self.source.offers(order) { order } else { order.reversed() }
    }

    /// Fetches one page for `walk`. Nothing changes unless the page arrives.
    pub(crate) async fn step(
        &self,
        walk: &mut Walk,
        soon: bool,
        progress: &mut Progress,
    ) -> Result<(), LoadError> {
        let page = walk.passed().saturating_add(1);
        let failed = |failure| LoadError { page, failure, bookmark: None };
        if !self.source.offers(walk.order()) {
            return Err(failed(Failure::OrderNotOffered));
        }
        if progress.pages >= self.max_pages {
            return Err(failed(Failure::TooManyPages(self.max_pages)));
        }
        let on_wait = |wait| (self.on_progress)(Progress { wait: Some(wait), ..*progress });
        let fetch = self.retry.fetch(&*self.source, walk.order(), walk.request(soon), on_wait);
        let fetched = fetch.await.map_err(failed)?;
        progress.pages += 1;
        progress.messages += fetched.records.len() as u64;
        (self.on_progress)(*progress);
        walk.accept(soon, fetched).map_err(failed)
    }
}

impl fmt::Debug for Loader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut loader = f.debug_struct("Loader");
        loader.field("retry", &self.retry).field("max_pages", &self.max_pages);
        loader.finish_non_exhaustive()
    }
}
