//! Repairs and plans two ends of a history as if they were the whole of it.

use history_core::{Fate, Message, Need, Outcome, Part, Plan};
use history_format::{Document, Flaw, Format, Repaired, repair};
use history_policy::{Compaction, View};

use crate::{Compacted, Error, Report, setup::Setup};

/// The two ends as far as they have been counted, so that no message is counted twice.
#[derive(Default)]
pub(super) struct Decoded {
    format: Option<Format>,
    head: Vec<Message>,
    /// Newest first.
    tail: Vec<Message>,
    /// How often the ends were not enough although the tail passed `max`.
    pub misses: usize,
}

pub(super) enum Tried {
    Enough(Box<Settled>),
    Short(Need),
}

/// Ends that are enough, repaired, and the plan for them.
pub(super) struct Settled {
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
        let decode = |at| {
            codec
                .decode(document.get(at).unwrap_or_default())
                .map_err(|error| error.at(document.place(at)))
        };
        for at in self.head.len()..head {
            self.head.push(decode(at)?);
        }
        for back in self.tail.len()..tail {
            self.tail.push(decode(len - 1 - back)?);
        }
        Ok(())
    }

    /// Tries the first `head` and the last `tail` messages of `document`.
    pub fn settle(
        &mut self,
        setup: &Setup,
        document: &Document,
        head: usize,
        tail: usize,
    ) -> Result<Tried, Error> {
        let (codec, len) = (&setup.codec, document.len());
        self.grow(setup, document, head, tail)?;
        if setup.budget.over_max(self.tail.iter().map(|m| u128::from(m.tokens)).sum()) == 0 {
            return Ok(Tried::Short(Need::Tail));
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
        let plan = match rules.plan_ends(&ends.messages, gap, setup.budget) {
            Ok(plan) => plan,
            Err(need) => return Ok(Tried::Short(need)),
        };
        let mut outcomes = rules.report(&ends.messages, &plan);
        outcomes[gap..].iter_mut().for_each(|it| it.position += older.saturating_sub(gap));
        Ok(Tried::Enough(Box::new(Settled { ends, plan, outcomes })))
    }

    /// Counts what is left of `document`, and gives all its messages.
    pub fn all(mut self, setup: &Setup, document: &Document) -> Result<Vec<Message>, Error> {
        self.grow(setup, document, document.len() - self.tail.len(), 0)?;
        self.head.extend(self.tail.into_iter().rev());
        Ok(self.head)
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
    pub async fn finish(mut self, setup: &Setup, document: Document) -> Result<Compacted, Error> {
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
