//! Applies the fixes that the rules propose.

use std::{collections::BTreeMap, ops::Range};

use history_core::{Message, Part};

use super::{Change, Flag, Repair, Review, STAGES, read};
use crate::{Codec, Format, Request, item::Item};

/// One fix can uncover another flaw, as when an emptied message leaves reasoning with nothing
/// after it. Such chains are short; the bound keeps the time linear whatever the input.
const MAX_ROUNDS: usize = 24;

/// A history as the provider accepts it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Repaired {
    /// The messages, with [`mid_call`](Message::mid_call) set.
    pub messages: Vec<Message>,
    /// For each, its index in the history that was given, or `None` if it is new. An index that
    /// is absent was removed, or merged into another message.
    pub origins: Vec<Option<usize>>,
    /// What was done, by position.
    pub repairs: Vec<Repair>,
    /// The index in the history that was given of the first unanswered call that the provider lets
    /// wait, such as an asynchronous call or a request for approval.
    pub pending: Option<usize>,
    /// Each [`Part::Call`] at the end of the history whose result is yet to come. It has the id
    /// that it was given with, which its result must name even if a repair has renamed the call.
    pub awaited: Vec<Part>,
}

/// Mends what [`check`](crate::check) would find, with the least loss and in linear time.
///
/// A valid history comes back as it was. Calls at the very end are left awaiting their results.
/// [`check`](crate::check) has an example.
pub fn repair(codec: &Codec, request: &Request, messages: Vec<Message>) -> Repaired {
    repair_after_cut(codec, request, messages, 0)
}

/// As [`repair`], where the first `kept` messages are what an earlier cut has left. Their gaps are
/// left for [`Bridges::insert`](crate::Bridges::insert).
pub(super) fn repair_after_cut(
    codec: &Codec,
    request: &Request,
    messages: Vec<Message>,
    kept: usize,
) -> Repaired {
    let (format, rules) = (codec.format(), codec.model_for(request).facts.rules);
    let draft = |(near, message)| Draft { message, near, is_new: false };
    let mut drafts = Vec::from_iter(messages.into_iter().enumerate().map(draft));
    let mut repairs = Vec::new();
    let (mut waits, mut pending, mut awaited) = (Vec::new(), None, None);
    for _ in 0..MAX_ROUNDS {
        let items = read(format, drafts.iter().map(|draft| &draft.message));
        let mut review = Review::new(format, rules, request.object(), &items);
        review.already_cut = drafts.iter().take_while(|draft| draft.near < kept).count();
        let has_fixes = STAGES.iter().any(|stage| {
            stage(&mut review);
            review.flags.retain(|flag| !flag.remedy.is_empty());
            !review.flags.is_empty()
        });
        // The first answer counts, since later rounds see calls that have been renamed.
        awaited = awaited.or(review.awaited);
        if !has_fixes {
            (waits, pending) = (review.waits, review.pending.map(|at| drafts[at].near));
            break;
        }
        let mut round = Round::default();
        for Flag { finding, remedy, changes } in review.flags {
            if round.add(changes) {
                let (position, text) =
                    (drafts[finding.position].near, finding.text + "; " + remedy);
                repairs.push(Repair { position, kind: finding.kind, text });
            }
        }
        let rewritten = round.rewrite(format, &items);
        drafts = round.arrange(codec, drafts, rewritten);
    }
    repairs.sort_by_key(|repair| repair.position);

    // How far the waits that start at each message reach.
    let mut reach = vec![0; drafts.len() + 1];
    waits.into_iter().for_each(|(first, last)| reach[first] = reach[first].max(last + 1));
    let mut end = 0;
    let finish = |(at, mut draft): (usize, Draft)| {
        end = end.max(reach[at]);
        draft.message.mid_call = at < end;
        (draft.message, (!draft.is_new).then_some(draft.near))
    };
    let (messages, origins) = drafts.into_iter().enumerate().map(finish).unzip();
    Repaired { messages, origins, repairs, pending, awaited: awaited.unwrap_or_default() }
}

struct Draft {
    message: Message,
    /// Its index in the history that was given or, if it is new, its neighbour's.
    near: usize,
    is_new: bool,
}

/// The changes that are made together, by position.
#[derive(Default)]
struct Round {
    edits: BTreeMap<usize, Edits>,
    arrivals: BTreeMap<usize, Vec<Arrival>>,
}

#[derive(Default)]
struct Edits {
    whole: Option<Option<String>>,
    prepended: Vec<String>,
    blocks: BTreeMap<usize, Option<String>>,
    /// The end and the new text of each span, by its start. A message that has any has no other edit.
    spans: BTreeMap<usize, (usize, String)>,
}

impl Edits {
    fn admits_span(&self, span: &Range<usize>) -> bool {
        let last_before = self.spans.range(..span.end).next_back();
        !self.spans.is_empty() && last_before.is_none_or(|(_, (end, _))| *end <= span.start)
    }
}

enum Arrival {
    New(String),
    From(usize),
}

impl Round {
    /// Takes a fix, unless another has rewritten its message. Then the next round finds it again.
    fn add(&mut self, changes: Vec<Change>) -> bool {
        let clashes = |change: &Change| match change {
            Change::Rewrite(at, _) | Change::Remove(at) => self.edits.contains_key(at),
            Change::Block(at, ..) => {
                self.edits.get(at).is_some_and(|it| it.whole.is_some() || !it.spans.is_empty())
            }
            Change::Replace(at, span, _) => {
                self.edits.get(at).is_some_and(|it| !it.admits_span(span))
            }
            _ => false,
        };
        if changes.iter().any(clashes) {
            return false;
        }
        for change in changes {
            match change {
                Change::Rewrite(at, json) => self.at(at).whole = Some(Some(json)),
                Change::Remove(at) => self.at(at).whole = Some(None),
                Change::Block(at, index, json) => drop(self.at(at).blocks.insert(index, json)),
                Change::Replace(at, span, text) => {
                    drop(self.at(at).spans.insert(span.start, (span.end, text)))
                }
                Change::Prepend(at, blocks) => self.at(at).prepended.extend(blocks),
                Change::Insert { before, json } => self.before(before).push(Arrival::New(json)),
                Change::Move { before, from } => self.before(before).push(Arrival::From(from)),
            }
        }
        true
    }

    fn at(&mut self, at: usize) -> &mut Edits {
        self.edits.entry(at).or_default()
    }

    fn before(&mut self, at: usize) -> &mut Vec<Arrival> {
        self.arrivals.entry(at).or_default()
    }

    /// The new JSON of each edited message, or `None` if it goes.
    fn rewrite(&self, format: Format, items: &[Item<'_>]) -> Vec<(usize, Option<String>)> {
        let rewrite = |edits: &Edits, item: &Item<'_>| match (&edits.whole, &item.blocks[..]) {
            (Some(whole), _) => whole.clone(),
            _ if !edits.spans.is_empty() => {
                let spans = edits.spans.iter().map(|(start, (end, text))| (*start..*end, text));
                Some(item.object.json.splice_all(spans))
            }
            (_, [only]) if only.json.0 == item.object.json.0 => edits.blocks.get(&0)?.clone(),
            (_, own) => {
                let own = own.iter().enumerate().filter_map(|(index, block)| {
                    edits.blocks.get(&index).map_or(Some(block.json.0), Option::as_deref)
                });
                let blocks = Vec::from_iter(edits.prepended.iter().map(String::as_str).chain(own));
                format.with_blocks(item, &blocks)
            }
        };
        self.edits.iter().map(|(at, edits)| (*at, rewrite(edits, &items[*at]))).collect()
    }

    fn arrange(
        mut self,
        codec: &Codec,
        drafts: Vec<Draft>,
        rewritten: Vec<(usize, Option<String>)>,
    ) -> Vec<Draft> {
        let mut old = Vec::from_iter(drafts.into_iter().map(Some));
        for (at, json) in rewritten {
            let revise = |(draft, json): (Draft, String)| Draft {
                message: codec.revise(&draft.message, &json),
                ..draft
            };
            old[at] = old[at].take().zip(json).map(revise);
        }
        let mut new: Vec<Draft> = Vec::with_capacity(old.len());
        for at in 0..=old.len() {
            for arrival in self.arrivals.remove(&at).unwrap_or_default() {
                let near = new.last().map_or(0, |draft| draft.near);
                new.extend(match arrival {
                    Arrival::From(from) => old[from].take(),
                    Arrival::New(json) => codec.decode(&json).ok().map(|message| Draft {
                        message,
                        near,
                        is_new: true,
                    }),
                });
            }
            new.extend(old.get_mut(at).and_then(Option::take));
        }
        new
    }
}
