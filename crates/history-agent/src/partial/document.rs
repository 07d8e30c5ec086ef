//! Counts only the ends of a long document, and the stretches around its pins.

use std::ops::Range;

use history_core::{Need, Side};
use history_format::Document;

use super::{compact_whole, counted::Counted, excerpt::Excerpt, needs_all, suspects::Suspects};
use crate::{BoxFuture, Compacted, Compactor, Error, setup::Setup};

/// A document up to this long is simply read whole, which also reports every repair.
const SHORT: usize = 1_000;

pub(crate) fn compact_document(
    compactor: &Compactor,
    mut document: Document,
) -> BoxFuture<'_, Result<Compacted, Error>> {
    Box::pin(async move {
        let setup = Setup::for_document(compactor, &mut document)?;
        let (format, len) = (setup.codec.format(), document.len());
        if len <= SHORT || needs_all(compactor, &setup) || document.superseded(format) > 0 {
            return compact_whole(compactor, document, Counted::default()).await;
        }
        document.validate(format)?;

        let (mut counted, mut stretches) =
            (Counted::default(), Stretches(vec![0..8, len - 64..len]));
        let mut suspects = Suspects::new(&document, format);
        let mut margin = 8;
        // Each try repairs them all again, so past a point the whole is cheaper.
        while stretches.0.len() > 1 && stretches.size() <= SHORT.max(len / 4) {
            let decode = |it: &Range<usize>| {
                counted
                    .decode(&setup.codec, &document, it.clone())
                    .map(|messages| (it.start, messages))
            };
            let excerpt =
                Excerpt::new(&setup, stretches.0.iter().map(decode).collect::<Result<_, _>>()?);
            let need = loop {
                match excerpt.plan(&setup, |gap| suspects.ruled_out(gap)) {
                    Ok(plan) => return excerpt.finish(setup, &plan, document).await,
                    Err(Need { clue: Some(clue), .. }) if !suspects.knows(&clue) => {
                        suspects.seek(clue)
                    }
                    Err(need) => break need,
                }
            };
            let (gap, side) = (excerpt.gap(&need), need.side);
            if let Some(at) = need.clue.and_then(|clue| suspects.nearest(&clue, &gap, side)) {
                let around = at.saturating_sub(margin)..len.min(at + margin);
                // A call that waits over many messages ties them all. A stretch between two gaps would
                // show neither it nor its result, so the nearer one grows instead.
                stretches.add(match setup.codec.constraints(&setup.request).calls_may_wait {
                    true if at - gap.start < gap.end - at => gap.start..around.end,
                    true => around.start..gap.end,
                    false => around,
                });
                // So that there are few tries, however many suspects turn out not to be pinned.
                margin = len.min(margin * 2);
            } else {
                stretches.double(&gap, side, len);
            }
        }
        compact_whole(compactor, document, counted).await
    })
}

/// In order, and none touching the next. They start with the first message and end with the last.
struct Stretches(Vec<Range<usize>>);

impl Stretches {
    fn size(&self) -> usize {
        self.0.iter().map(Range::len).sum()
    }

    fn add(&mut self, Range { start, end }: Range<usize>) {
        let touched = self.0.extract_if(.., |old| old.start <= end && start <= old.end);
        let new = touched.fold(start..end, |a, b| a.start.min(b.start)..a.end.max(b.end));
        self.0.insert(self.0.partition_point(|old| old.end < new.start), new);
    }

    /// Doubles the one that lies on `side` of `gap`, into it.
    fn double(&mut self, gap: &Range<usize>, side: Side, len: usize) {
        let new = match side {
            Side::Older => {
                let old = self.0.iter().rfind(|it| it.start <= gap.start);
                old.map(|old| old.end..len.min(old.end + old.len()))
            }
            Side::Newer => {
                let old = self.0.iter().find(|it| it.end >= gap.end);
                old.map(|old| old.start.saturating_sub(old.len())..old.start)
            }
        };
        self.add(new.unwrap_or(0..len));
    }
}
