//! Compacts a history from its two ends, where they settle the outcome, and else as a whole.

use history_core::{Fate, Message, Need, Outcome, Part, Plan};
use history_format::{Document, Flaw, Format, Repaired, Request, repair};
use history_policy::{Compaction, View};
use history_source::{Loader, Record};

use crate::{Compacted, Compactor, Error, Playback, Report, setup::Setup};

/// A document up to this long is simply read whole, which also reports every repair.
const SHORT: usize = 1_000;

pub(crate) async fn compact_document(
    compactor: &Compactor,
    mut document: Document,
) -> Result<Compacted, Error> {
    let setup = Setup::for_document(compactor, &mut document)?;
    if document.len() <= SHORT || needs_all(compactor, &setup) {
        return compact_whole(compactor, document).await;
    }
    document.validate(setup.codec.format())?;
    // Any compaction item has the word in it, and it takes the whole history to find the latest.
    if document.messages().any(|json| has_compaction(&setup, json)) {
        return compact_whole(compactor, document).await;
    }
    let (mut decoded, mut head, mut tail) = (Decoded::default(), 8, 64);
    while head + tail < document.len() {
        match decoded.settle(&setup, &document, head, tail)? {
            Ok(settled) => return settled.finish(&setup, document).await,
            Err(Need::Head) => head *= 2,
            Err(Need::Tail) => tail *= 2,
        }
    }
    decoded.grow(&setup, &document, document.len() - decoded.tail.len(), 0)?;
    decoded.head.extend(decoded.tail.into_iter().rev());
    Playback::of_decoded(setup, document, decoded.head).finish().await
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
            break compact_whole(compactor, document).await?;
        }
        // A place among some of the messages would mislead, so an error is met again in the whole.
        let setup = Setup::for_document(compactor, &mut document).ok();
        let setup = setup.filter(|setup| !needs_all(compactor, setup));
        let (head, tail) = (ends.head().len(), ends.tail().len());
        need = match setup.map(|setup| (decoded.settle(&setup, &document, head, tail), setup)) {
            Some((Ok(Ok(settled)), setup)) => break settled.finish(&setup, document).await?,
            Some((Ok(Err(need)), _)) => Some(need),
            _ => None,
        };
    };
    compacted.report.pages = Some(ends.pages());
    Ok(compacted)
}

async fn compact_whole(compactor: &Compactor, document: Document) -> Result<Compacted, Error> {
    let mut playback = Playback::new(compactor, document)?;
    while compactor.stable && playback.next_turn().await?.is_some() {}
    playback.finish().await
}

fn needs_all(compactor: &Compactor, setup: &Setup) -> bool {
    compactor.whole || compactor.stable || setup.policy.has_reducers()
}

fn has_compaction(setup: &Setup, json: &str) -> bool {
    let is_one = |message: Message| message.parts.contains(&Part::Compaction);
    json.contains("\"compaction\"") && setup.codec.decode(json).is_ok_and(is_one)
}

/// The two ends as far as they have been counted, so that no message is counted twice.
#[derive(Default)]
struct Decoded {
    format: Option<Format>,
    head: Vec<Message>,
    /// Newest first.
    tail: Vec<Message>,
    /// How often the ends were not enough although the tail passed `max`.
    misses: usize,
}

/// Ends that are enough, repaired, and the plan for them.
struct Settled {
    ends: Repaired,
    plan: Plan,
    outcomes: Vec<Outcome>,
}

impl Decoded {
    /// Makes sure that the first `head` and the last `tail` messages of `document` are counted.
    fn grow(
        &mut self,
        setup: &Setup,
        document: &Document,
        head: usize,
        tail: usize,
    ) -> Result<(), Error> {
        let (codec, len) = (&setup.codec, document.len());
        if self.format.replace(codec.format()) != Some(codec.format()) {
            (self.head, self.tail) = Default::default();
        }
        let decode =
            |at| codec.decode(document.json(at)).map_err(|error| error.at(document.place(at)));
        for at in self.head.len()..head {
            self.head.push(decode(at)?);
        }
        for back in self.tail.len()..tail {
            self.tail.push(decode(len - 1 - back)?);
        }
        Ok(())
    }

    /// Tries the first `head` and the last `tail` messages of `document`.
    fn settle(
        &mut self,
        setup: &Setup,
        document: &Document,
        head: usize,
        tail: usize,
    ) -> Result<Result<Settled, Need>, Error> {
        let (codec, len) = (&setup.codec, document.len());
        self.grow(setup, document, head, tail)?;
        if setup.budget.over_max(self.tail.iter().map(|m| u128::from(m.tokens)).sum()) == 0 {
            return Ok(Err(Need::Tail));
        }
        self.misses += 1;

        let mut ends = sound_head(repair(codec, &setup.request, self.head.clone()));
        let gap = ends.messages.len();
        let older = len - tail;
        let tail =
            sound_tail(repair(codec, &setup.request, self.tail.iter().rev().cloned().collect()));
        ends.messages.extend(tail.messages);
        ends.repairs.extend(tail.repairs.into_iter().map(|mut repair| {
            repair.position += older;
            repair
        }));

        let seen = ends.messages.iter().any(|message| message.parts.contains(&Part::Compaction));
        let rules = if seen { &setup.policy } else { &setup.policy_for_ends }.rules();
        Ok(rules.plan_ends(&ends.messages, gap, setup.budget).map(|plan| {
            let mut outcomes = rules.report(&ends.messages, &plan);
            outcomes[gap..]
                .iter_mut()
                .for_each(|outcome| outcome.position += older.saturating_sub(gap));
            Settled { ends, plan, outcomes }
        }))
    }
}

/// Up to the first call without a result, which may yet lie in the gap.
fn sound_head(mut head: Repaired) -> Repaired {
    let open = head.repairs.iter().find(|repair| repair.kind == Flaw::CallWithoutResult);
    if let Some(open) = open.map(|repair| repair.position) {
        head.messages
            .truncate(head.origins.iter().take_while(|origin| **origin < Some(open)).count());
        head.repairs.retain(|repair| repair.position < open);
    }
    head
}

/// From after the last result without a call, which may yet lie in the gap. Other repairs to the
/// first message may be due only to its being first.
fn sound_tail(mut tail: Repaired) -> Repaired {
    let orphan = tail.repairs.iter().rfind(|repair| repair.kind == Flaw::ResultWithoutCall);
    let unsure = orphan.map(|repair| repair.position);
    let from = tail.origins.iter().position(|origin| origin.is_some() && *origin > unsure);
    tail.messages.drain(..from.unwrap_or(tail.messages.len()));
    tail.repairs.retain(|repair| repair.position > unsure.unwrap_or(0));
    tail
}

impl Settled {
    async fn finish(mut self, setup: &Setup, document: Document) -> Result<Compacted, Error> {
        // Ids that each end has once may clash between them.
        let kept = repair(
            &setup.codec,
            &setup.request,
            self.plan.apply(&self.ends.messages).cloned().collect(),
        );
        let mut view = View::from_iter(kept.messages);
        let shortened: Vec<Compaction> = setup.compact(&mut view).await?.into_iter().collect();
        let mut report = Report::new(setup, &view, shortened);

        let kept = self.outcomes.iter_mut().filter(|outcome| outcome.fate == Fate::Kept);
        for (outcome, last) in
            kept.zip(&report.messages).filter(|(_, last)| last.fate != Fate::Kept)
        {
            (outcome.fate, outcome.reason) = (last.fate, last.reason.clone());
        }
        if report.compactions == 0 {
            report.warnings.extend(setup.thinking_warning(&view));
        }
        let report = Report {
            compactions: 1,
            repairs: self.ends.repairs,
            whole: false,
            messages: self.outcomes,
            ..report
        };
        Ok(Compacted::new(setup, document, &view, report))
    }
}
