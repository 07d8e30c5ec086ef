//! Fetches a source's pages from both ends inwards, until they settle the outcome.

use history_core::{Clue, Fate, Part, Plan, Side};
use history_format::{Document, Request};
use history_source::{Ends, Loader};

use super::{compact_whole, counted::Counted, excerpt::Excerpt, needs_all};
use crate::{BoxFuture, Compacted, Compactor, Error, setup::Setup};

enum Tried {
    Enough(Box<Excerpt>, Plan),
    /// The tail is still within `max`.
    Fits,
    Short(Side),
}

pub(crate) fn compact_source<'a>(
    compactor: &'a Compactor,
    loader: &'a Loader,
    request: Option<Request>,
) -> BoxFuture<'a, Result<Compacted, Error>> {
    Box::pin(async move {
        let (mut ends, mut counted) = (loader.ends(), Counted::default());
        let (mut side, mut misses) = (Some(Side::Newer), 0);
        let mut compacted = loop {
            // Each try costs all that is loaded, so far from the ends they come ever more rarely.
            for _ in 0..=if misses < 16 { 0 } else { ends.pages() / 4 } {
                match side {
                    Some(Side::Older) => ends.grow_head().await?,
                    _ => ends.grow_tail().await?,
                }
            }
            while side.is_none() && !ends.is_whole() {
                ends.grow_tail().await?;
            }
            let (mut document, head) = document(&ends, request.as_ref());
            if ends.is_whole() {
                break compact_whole(compactor, document, Counted::default()).await?;
            }
            // A place among some of the messages would mislead, so an error is met again in the whole.
            let setup = Setup::for_document(compactor, &mut document).ok();
            let setup = setup.filter(|setup| !needs_all(compactor, setup));
            side = match setup.map(|setup| (settle(&setup, &mut counted, &document, head), setup)) {
                Some((Ok(Tried::Enough(excerpt, plan)), setup)) => {
                    let compacted = excerpt.finish(setup, &plan, document).await?;
                    // A shortened message is cited by its position, which takes every page to tell.
                    if compacted.report().count(Fate::Edited) == 0 {
                        break compacted;
                    }
                    None
                }
                Some((Ok(Tried::Fits), _)) => Some(Side::Newer),
                Some((Ok(Tried::Short(side)), _)) => {
                    misses += 1;
                    Some(side)
                }
                _ => None,
            };
        };
        if let Some(request) = &request {
            compactor.check_model(request, compacted.report().format)?;
        }
        compacted.prompt.report.pages = Some(ends.pages());
        Ok(compacted)
    })
}

/// What is loaded, as the messages of `request`, and how many of them precede the gap.
fn document(ends: &Ends, request: Option<&Request>) -> (Document, usize) {
    // The request's system messages follow those at the history's very start, and not a tail's.
    let headless = request.filter(|_| ends.head().is_empty() && !ends.is_whole());
    let lead = headless.map(Request::system_messages).unwrap_or_default();
    let loaded = ends.head().iter().chain(ends.tail());
    let jsons = lead.iter().chain(loaded.clone().map(|record| &record.json));
    let mut document = Document::from_messages(jsons.cloned().collect());
    document.set_times(lead.iter().map(|_| None).chain(loaded.map(|record| record.time)));
    if let Some(request) = request {
        document.set_request(request.clone());
    }
    let head = document.len() - ends.tail().len();
    (document, head)
}

/// Tries `ends`, of which the first `head` messages are the oldest and the rest the newest.
fn settle(
    setup: &Setup,
    counted: &mut Counted,
    ends: &Document,
    head: usize,
) -> Result<Tried, Error> {
    let oldest = counted.decode(&setup.codec, ends, 0..head)?;
    let newest = counted.decode(&setup.codec, ends, head..ends.len())?;
    if setup.budget.over_max(newest.iter().map(|it| u128::from(it.tokens)).sum()) == 0 {
        return Ok(Tried::Fits);
    }
    // To rule out a provider's compaction item or a setting would take every page. So neither is
    // sought, unless one was seen.
    let (format, loaded) = (setup.codec.format(), || oldest.iter().chain(&newest));
    let seen = [
        (Clue::Compaction, loaded().any(|it| it.parts.contains(&Part::Compaction))),
        (Clue::Setting, loaded().any(|it| format.is_setting(it))),
    ];
    let unseen = Vec::from_iter(seen.into_iter().filter(|(_, is_seen)| !is_seen).map(|it| it.0));
    let excerpt = Excerpt::new(setup, vec![(0, oldest), (head, newest)]);
    Ok(match excerpt.plan(setup, |_| unseen.clone()) {
        Ok(plan) => Tried::Enough(Box::new(excerpt), plan),
        Err(need) => Tried::Short(need.side),
    })
}
