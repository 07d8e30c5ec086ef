//! The loop, over memory and over scripted pages, on a paused clock.

use std::sync::{Arc, Mutex};
use std::{ops::RangeInclusive, time::Duration};

use futures_util::{StreamExt, TryStreamExt};
use history_source::Order::{self, NewestFirst, OldestFirst};
use history_source::{Failure, Fault, LoadError, Loader, MemorySource, Page, PageSource};
use history_source::{Record, Retry, SourceError, async_trait, conformance};
use tokio::time::{Instant, timeout};

use crate::{ids, load, pages_for_a_window, told};

const SECOND: Duration = Duration::from_secs(1);

fn records(ids: RangeInclusive<u64>) -> Vec<Record> {
    ids.map(|id| Record::new(Some(id.to_string()), "{}")).collect()
}

/// Messages 1 to 6, two a page.
fn six() -> MemorySource {
    MemorySource::new(records(1..=6)).with_page_size(2)
}

/// A source whose cursors are numbers, from 0.
struct Pages<F>(Order, F);

#[async_trait]
impl<F: Fn(u64) -> Page + Send + Sync> PageSource for Pages<F> {
    fn offers(&self, order: Order) -> bool {
        order == self.0
    }

    async fn page(&self, _: Order, cursor: Option<&str>) -> Result<Page, SourceError> {
        Ok(self.1(cursor.unwrap_or("0").trim_start_matches('#').parse().unwrap_or(0)))
    }
}

/// Pages of one-letter ids, with cursors that start with `mark`.
fn script(order: Order, mark: &'static str, pages: &'static str) -> impl PageSource {
    Pages(order, move |at| {
        let mut pages = pages.split('|').skip(at as usize);
        let records = pages.next().unwrap().chars().map(|id| Record::new(Some(id.into()), "{}"));
        Page::new(records.collect(), pages.next().map(|_| format!("{mark}{}", at + 1)))
    })
}

async fn failure(source: impl PageSource + 'static) -> LoadError {
    Loader::new(source).with_max_pages(500).load().await.unwrap_err()
}

#[tokio::test]
async fn memory_conforms() {
    for (size, numbered) in [(1, false), (1, true), (4, false), (5, true)] {
        for only in [None, Some(OldestFirst), Some(NewestFirst)] {
            let source = MemorySource::new([]).with_page_size(size);
            let source = if numbered { source.numbered() } else { source };
            let source = only.into_iter().fold(source, MemorySource::only);
            let mut ids = 1..;
            let append = async |text: &str| {
                source.push(Record::new(ids.next().map(|id: u32| id.to_string()), text));
            };
            let boxed: Box<dyn PageSource> = Box::new(source.clone());
            conformance::run(boxed, append).await.unwrap();
        }
    }
}

#[tokio::test]
async fn the_conformance_suite_finds_faults() {
    type Serve = fn(Vec<Record>) -> Vec<Record>;
    let cases: [(Serve, &str); 5] = [
        (|all| all.into_iter().take(5).collect(), "it gave 5 messages for 6"),
        (|all| all.into_iter().rev().collect(), r#""message 002" came in place of "message 001""#),
        (|all| all.into_iter().map(|it| Record::new(None, it.json)).collect(), "has no id"),
        (
            |all| all.into_iter().map(|it| Record::new(Some(it.json.clone()), it.json)).collect(),
            "it gave 3 messages for 4",
        ),
        (|all| all, "sending a bad cursor: it gave a page"),
    ];
    for (serve, expected) in cases {
        let stored = Arc::new(Mutex::new(Vec::new()));
        let served = stored.clone();
        let source =
            Pages(OldestFirst, move |_| Page::new(serve(served.lock().unwrap().clone()), None));
        let append = async |text: &str| {
            let mut stored = stored.lock().unwrap();
            let id = stored.len().to_string();
            stored.push(Record::new(Some(id), text));
        };
        let violation = conformance::run(source, append).await.unwrap_err().to_string();
        assert!(violation.ends_with(expected), "{violation}");
    }
}

#[tokio::test]
async fn empty_pages_are_passed_and_repeats_dropped() {
    assert_eq!(ids(&load(script(OldestFirst, "", "|ab||bc|ad|")).await), "a b c d");
    assert_eq!(ids(&load(script(NewestFirst, "#", "|de||cd|ab|")).await), "a b c d e");
    // A thread's parent on every page.
    let thread = script(OldestFirst, "", "pa|pb|pc|pd|pe|pf|pg|ph|pi|pj|pk");
    assert_eq!(ids(&load(thread).await), "p a b c d e f g h i j k");
    assert_eq!(ids(&load(six().with_fault(2, Fault::EmptyPage)).await), "1 2 3 4 5 6");
}

#[tokio::test]
async fn equal_messages_without_ids_all_stay() {
    let source = MemorySource::new(vec![Record::new(None, "{}"); 60]).with_page_size(1).numbered();
    assert_eq!(load(source).await.len(), 60);
}

#[tokio::test]
async fn a_half_full_page_that_fills_up_leaves_no_hole() {
    let source = MemorySource::new(records(1..=2)).with_page_size(3).numbered();
    assert_eq!(ids(&load(source.with_fault(2, Fault::Append(records(3..=4)))).await), "1 2 3 4");
}

#[tokio::test]
async fn a_burst_is_not_taken_for_older_messages() {
    let source = six().numbered().only(NewestFirst).with_fault(2, Fault::Append(records(7..=20)));
    assert_eq!(ids(&load(source).await), "1 2 3 4 5 6");
    // Here `ef` is first, and `gh` and `ij` arrive. The cursors look like counts, or don't.
    assert_eq!(ids(&load(script(NewestFirst, "", "ef|gh|ef|cd|ab")).await), "a b c d e f");
    for pages in ["ef|gh|ef|cd|ab", "def|hij|fgh|cde"] {
        let error = failure(script(NewestFirst, "#", pages)).await;
        assert!(matches!(error.failure(), Failure::Shifted), "{error}");
    }
}

#[tokio::test]
async fn a_stray_repeat_that_looks_like_a_shift_is_never_a_short_success() {
    for pages in ["def|bdc|a", "ef|cd|be|a", "ef|fcd|ab"] {
        let error = failure(script(NewestFirst, "", pages)).await;
        assert!(matches!(error.failure(), Failure::Shifted), "{error}");
    }
}

#[tokio::test]
async fn paging_that_leads_nowhere_ends_with_its_name() {
    let stuck = failure(six().with_fault(2, Fault::RepeatCursor)).await;
    assert_eq!(told(&stuck), "page 2: its cursor leads back to a page that was already read");

    let cycle = |at| Page::new(records(at..=at), Some((at % 3 + 1).to_string()));
    let error = failure(Pages(OldestFirst, cycle)).await;
    assert!(matches!((error.page(), error.failure()), (4, Failure::CursorCycle)));

    let ignoring: [fn(u64) -> Page; 5] = [
        |at| Page::numbered(records(1..=3), at),
        |at| Page::numbered(records(1..=3 + at), at),
        |at| Page::numbered(records(at % 4..=at % 4), at),
        |at| Page::numbered(vec![Record::new(None, "{}")], at),
        |at| Page::new(records(1..=3), Some((at + 1).to_string())),
    ];
    for serve in ignoring {
        for order in [OldestFirst, NewestFirst] {
            let error = failure(Pages(order, serve)).await;
            assert!(matches!(error.failure(), Failure::RepeatedPage), "{error}");
        }
    }

    let endless = Pages(OldestFirst, |at: u64| Page::new(vec![], Some((at + 1).to_string())));
    assert_eq!(told(&failure(endless).await), "page 501: there is no end after 500 pages");
}

#[tokio::test(start_paused = true)]
async fn retries_wait_longer_each_time_and_as_long_as_asked() {
    let took = async |source| {
        let (start, retry) = (Instant::now(), Retry::default().with_backoff(SECOND));
        let loaded = Loader::new(source).with_retry(retry).load().await.unwrap();
        assert_eq!((ids(&loaded.records).as_str(), loaded.pages), ("1 2 3 4 5 6", 3));
        start.elapsed().as_secs_f64()
    };
    let flaky =
        || (2..=5).fold(six(), |source, request| source.with_fault(request, Fault::Transient));
    let waits = [took(flaky()).await, took(flaky()).await, took(flaky()).await];
    assert!(waits.iter().all(|wait| (7.5..15.1).contains(wait)), "{waits:?}");
    assert!(waits.iter().any(|wait| *wait != waits[0]), "no jitter in {waits:?}");
    assert!((60.5..61.1).contains(&took(six().with_fault(1, Fault::RateLimit(60 * SECOND))).await));
    assert!((30.5..31.1).contains(&took(six().with_fault(3, Fault::Hang)).await));
}

#[tokio::test(start_paused = true)]
async fn retries_end_at_the_attempt_limit_or_the_deadline() {
    let always =
        |fault: Fault| (2..20).fold(six(), |source, at| source.with_fault(at, fault.clone()));
    let error = failure(always(Fault::Transient)).await;
    assert_eq!(told(&error), "page 2: gave up after 6 attempts: scripted failure");
    assert_eq!(told(&failure(always(Fault::Permanent)).await), "page 2: scripted failure");

    let start = Instant::now();
    let error = failure(always(Fault::RateLimit(3600 * SECOND))).await;
    assert_eq!(
        told(&error),
        "page 2: gave up after 1 attempt, told to wait 3600 s: scripted limit"
    );
    failure(always(Fault::RateLimit(Duration::MAX))).await;
    assert_eq!(start.elapsed(), Duration::ZERO);

    let hang = async |retry| {
        let (start, loader) = (Instant::now(), Loader::new(always(Fault::Hang)).with_retry(retry));
        (told(&loader.load().await.unwrap_err()), start.elapsed().as_secs())
    };
    let (error, took) = hang(Retry::default().with_deadline(120 * SECOND)).await;
    assert!(error.starts_with("page 2: gave up after 4 attempts: no answer within"), "{error}");
    assert_eq!(took, 120);

    // Without a deadline of one's own, no attempt is cut short or left out.
    let (error, _) = hang(Retry::default().with_attempts(15).with_timeout(500 * SECOND)).await;
    assert_eq!(error, "page 2: gave up after 15 attempts: no answer within 500.0s");
    let (error, _) = hang(Retry::default().with_backoff(900 * SECOND)).await;
    assert_eq!(error, "page 2: gave up after 6 attempts: no answer within 30.0s");
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_is_asked_for_takes_nothing_from_the_attempts() {
    let limit = |seconds: u32| Fault::RateLimit(seconds * SECOND);
    let hasty = Retry::default().with_attempts(2).with_timeout(5 * SECOND);
    let source = six().with_fault(1, limit(299)).with_fault(2, Fault::Hang);
    let error = Loader::new(source).with_retry(hasty).load().await.unwrap_err();
    assert_eq!(told(&error), "page 1: gave up after 2 attempts: no answer within 5.0s");

    let twice = || six().with_fault(1, limit(200)).with_fault(2, limit(200));
    let error = told(&failure(twice()).await);
    assert_eq!(error, "page 1: gave up after 2 attempts, told to wait 200 s: scripted limit");
    let patient = Retry::default().with_deadline(500 * SECOND);
    assert_eq!(Loader::new(twice()).with_retry(patient).load().await.unwrap().pages, 3);
}

#[tokio::test]
async fn a_failed_load_resumes_without_reading_a_page_twice() {
    let source = six().with_fault(3, Fault::Permanent);
    let loader = Loader::new(source.clone());
    let bookmark = loader.load().await.unwrap_err().into_bookmark().unwrap();

    let other_way = Loader::new(six().only(NewestFirst)).resume(bookmark.clone()).await;
    assert!(matches!(other_way.unwrap_err().failure(), Failure::OrderNotOffered));

    assert_eq!(loader.resume(bookmark).await.unwrap().records, records(1..=6));
    assert_eq!(source.requests(), 4);
}

#[tokio::test]
async fn a_stream_is_lazy_and_its_error_holds_the_rest() {
    let source = six().with_fault(2, Fault::Permanent);
    let loader = Loader::new(source.clone());
    let mut stream = loader.stream(NewestFirst);
    let first: Vec<_> = stream.by_ref().take(2).try_collect().await.unwrap();
    assert_eq!((ids(&first).as_str(), source.requests()), ("6 5", 1));

    let bookmark = stream.next().await.unwrap().unwrap_err().into_bookmark().unwrap();
    assert!(stream.next().await.is_none());
    let rest: Vec<_> = loader.reader_at(bookmark).into_stream().try_collect().await.unwrap();
    assert_eq!(ids(&rest), "4 3 2 1");
}

#[tokio::test(start_paused = true)]
async fn a_dropped_future_loses_nothing() {
    let mut ends = Loader::new(six().with_fault(2, Fault::Hang)).ends();
    ends.grow_tail().await.unwrap();
    timeout(SECOND, ends.grow_tail()).await.unwrap_err();
    ends.grow_tail().await.unwrap();
    assert_eq!(ids(ends.tail()), "3 4 5 6");
}

#[tokio::test]
async fn catching_up_reads_only_the_newest_pages() {
    let source = MemorySource::new(records(1..=10_000)).with_page_size(10);
    let loader = Loader::new(source.clone());
    let bookmark = loader.load().await.unwrap().bookmark;
    assert!(serde_json::to_string(&bookmark).unwrap().len() < 8_000);

    records(10_001..=10_003).into_iter().for_each(|record| source.push(record));
    let (by_bookmark, by_id) = (loader.resume(bookmark).await, loader.load_after("10000").await);
    for (newer, pages) in [(by_bookmark.unwrap(), 2), (by_id.unwrap(), 1)] {
        assert_eq!((newer.records, newer.pages), (records(10_001..=10_003), pages));
    }
    for order in [OldestFirst, NewestFirst] {
        let error = Loader::new(six().only(order)).load_after("9").await.unwrap_err();
        assert_eq!(told(&error), r#"page 3: the conversation has no message with the id "9""#);
    }
}

#[tokio::test(start_paused = true)]
async fn progress_is_reported_after_each_page_and_before_each_wait() {
    let reports = Arc::new(Mutex::new(Vec::new()));
    let noted = reports.clone();
    let source = six().with_fault(2, Fault::RateLimit(8 * SECOND));
    let loader = Loader::new(source).on_progress(move |it| {
        noted.lock().unwrap().push((it.pages, it.messages, it.wait.map(|wait| wait.as_secs())))
    });
    // Spawned, which shows that the future is `Send`.
    tokio::spawn(async move { loader.load().await }).await.unwrap().unwrap();
    let expected = [(1, 2, None), (1, 2, Some(8)), (2, 4, None), (3, 6, None)];
    assert_eq!(*reports.lock().unwrap(), expected);
}

#[tokio::test]
async fn a_window_costs_its_pages_and_two() {
    let pages = tokio::spawn(pages_for_a_window(MemorySource::new(records(1..=100_000))));
    assert_eq!(pages.await.unwrap(), 4 + 2);
}

/// Taken when the third request failed. Never write them anew: users have such bookmarks stored.
#[tokio::test]
async fn bookmarks_of_version_1_still_resume() {
    let sources = [six(), six().numbered()].map(|it| [it.clone(), it.only(NewestFirst)]).concat();
    let bookmarks = include_str!("bookmarks-v1.jsonl").lines();
    assert_eq!(bookmarks.clone().count(), sources.len());
    for (source, bookmark) in sources.into_iter().zip(bookmarks) {
        let loaded = Loader::new(source).resume(serde_json::from_str(bookmark).unwrap()).await;
        assert_eq!(loaded.unwrap().records, records(1..=6));
    }
}
