//! Finds what a later result says otherwise of the same thing.

use std::collections::HashMap;

use super::values::{HANDLE, is_handle, weight, words};
use super::{Fact, Item, Note, Pick, Record, Source};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Change {
    /// No longer true, so it would mislead.
    Outdated,
    /// What holds instead.
    Current,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Thing<'a> {
    Handle(&'a str),
    /// Whatever this call asks about.
    Call(&'a Source),
}

pub(super) fn changes(notes: &[Note]) -> HashMap<Pick, Change> {
    let mut latest: HashMap<(Thing<'_>, &str), (Pick, &str)> = HashMap::new();
    let mut changes = HashMap::new();
    for (note, Note { source, records, .. }) in notes.iter().enumerate().rev() {
        for (r, record) in records.iter().enumerate() {
            let Some((changed, described)) = things(source, record) else { continue };
            // A handle names another thing rather than a state, and so may a line of many.
            let is_state = |(_, fact): &(usize, &Fact)| {
                !is_handle(&fact.key, &fact.text) && (!fact.key.is_empty() || is_verdict(record))
            };
            for (f, fact) in record.facts.iter().enumerate().filter(is_state) {
                let pick = Pick { note, item: Item::Fact(r, f) };
                if let Some(&(later, text)) = latest.get(&(described, &fact.key))
                    && later.note > note
                    && text != fact.text
                {
                    // Another tool may speak of something else: an order's status is not that of
                    // its refund.
                    let is_sure = tool(source) == tool(&notes[later.note].source)
                        || own_handle(record).map(Thing::Handle) == Some(described);
                    changes.extend(is_sure.then_some((pick, Change::Outdated)));
                    changes.insert(later, Change::Current);
                }
                latest.entry((changed, &fact.key)).or_insert((pick, &fact.text));
            }
        }
    }
    changes
}

/// The thing that `record` has news of, and the thing that it describes. They differ where a call
/// that is given several handles makes something new of them.
fn things<'a>(source: &'a Source, record: &'a Record) -> Option<(Thing<'a>, Thing<'a>)> {
    let Source::Call { arguments, .. } = source else { return None };
    let own = own_handle(record).map(Thing::Handle);
    let mut given = words(arguments).filter(|word| weight(word) >= HANDLE).map(Thing::Handle);
    let call = Some(Thing::Call(source));
    match (given.next(), given.next()) {
        _ if !record.label.is_empty() => own.zip(own),
        _ if is_verdict(record) => call.zip(call),
        (None, _) => own.or(call).zip(own.or(call)),
        (first, None) => first.zip(first),
        (first, Some(_)) => first.zip(own.or(call)),
    }
}

fn own_handle(record: &Record) -> Option<&str> {
    record.facts.iter().find(|fact| is_handle(&fact.key, &fact.text)).map(|fact| &*fact.text)
}

fn tool(source: &Source) -> Option<&str> {
    if let Source::Call { tool, .. } = source { Some(tool) } else { None }
}

/// One line without a handle, such as `3 passed`.
fn is_verdict(record: &Record) -> bool {
    matches!(&record.facts[..], [Fact { key, text, .. }]
        if key.is_empty() && words(text).all(|word| weight(word) < HANDLE))
}
