//! Compacts a history from its two ends, where they settle the outcome, and else as a whole.

mod settle;

use history_core::{Message, Need, Part};
use history_format::{Document, Request};
use history_source::{Loader, Record};

use crate::{Compacted, Compactor, Error, Playback, setup::Setup};
use settle::{Decoded, Tried};

/// A document up to this long is simply read whole, which also reports every repair.
const SHORT: usize = 1_000;

pub(crate) async fn compact_document(
    compactor: &Compactor,
    mut document: Document,
) -> Result<Compacted, Error> {
    let setup = Setup::for_document(compactor, &mut document)?;
    if document.len() <= SHORT || needs_all(compactor, &setup) {
        return compact_whole(compactor, setup, document).await;
    }
    document.validate(setup.codec.format())?;
    // Any compaction item has the word in it, and it takes the whole history to find the latest.
    if document.messages().any(|json| has_compaction(&setup, json)) {
        return compact_whole(compactor, setup, document).await;
    }
    let (mut decoded, mut head, mut tail) = (Decoded::default(), 8, 64);
    while head + tail < document.len() {
        match decoded.settle(&setup, &document, head, tail)? {
            Tried::Enough(settled) => return settled.finish(&setup, document).await,
            Tried::Short(Need::Head) => head *= 2,
            Tried::Short(Need::Tail) => tail *= 2,
        }
    }
    let messages = decoded.all(&setup, &document)?;
    Playback::of_decoded(setup, document, messages).finish().await
}

pub(crate) async fn compact_source(
    compactor: &Compactor,
    loader: &Loader,
    request: Option<Request>,
) -> Result<Compacted, Error> {
    let document = |records: &mut dyn Iterator<Item = &Record>| {
        let mut document =
            Document::from_messages(records.map(|record| record.json.clone()).collect());
        request.iter().for_each(|request| document.set_request(request.clone()));
        document
    };
    let (mut ends, mut decoded, mut need) = (loader.ends(), Decoded::default(), Some(Need::Tail));
    let mut compacted = loop {
        // Each try costs all that is loaded, so far from the ends they come ever more rarely.
        for _ in 0..=if decoded.misses < 16 { 0 } else { ends.pages() / 4 } {
            match need {
                Some(Need::Head) => ends.grow_head().await?,
                _ => ends.grow_tail().await?,
            }
        }
        while need.is_none() && !ends.is_whole() {
            ends.grow_tail().await?;
        }
        let mut document = document(&mut ends.head().iter().chain(ends.tail()));
        if ends.is_whole() {
            let setup = Setup::for_document(compactor, &mut document)?;
            break compact_whole(compactor, setup, document).await?;
        }
        // A place among some of the messages would mislead, so an error is met again in the whole.
        let setup = Setup::for_document(compactor, &mut document).ok();
        let setup = setup.filter(|setup| !needs_all(compactor, setup));
        let (head, tail) = (ends.head().len(), ends.tail().len());
        need = match setup.map(|setup| (decoded.settle(&setup, &document, head, tail), setup)) {
            Some((Ok(Tried::Enough(settled)), setup)) => {
                break settled.finish(&setup, document).await?;
            }
            Some((Ok(Tried::Short(need)), _)) => Some(need),
            _ => None,
        };
    };
    compacted.report.pages = Some(ends.pages());
    Ok(compacted)
}

async fn compact_whole(
    compactor: &Compactor,
    setup: Setup,
    document: Document,
) -> Result<Compacted, Error> {
    let mut playback = Playback::new(setup, document)?;
    // A turn that was too large is over by now, and must not refuse all that follow.
    while compactor.stable && !matches!(playback.next_turn().await, Ok(None)) {}
    playback.finish().await
}

fn needs_all(compactor: &Compactor, setup: &Setup) -> bool {
    compactor.whole || compactor.stable || setup.policy.has_reducers()
}

fn has_compaction(setup: &Setup, json: &str) -> bool {
    let is_one = |message: Message| message.parts.contains(&Part::Compaction);
    json.contains("\"compaction\"") && setup.codec.decode(json).is_ok_and(is_one)
}
