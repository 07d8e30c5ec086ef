//! Paging is complete, and the ends are true, whatever the service does meanwhile.
#![allow(clippy::unwrap_used, clippy::panic)]

mod world;

use std::ops::Range;

use history_core::{Budget, Gap, Message, Role, Rule, Rules, Scope, Side, Tie};
use history_source::{Bookmark, Order, Record};
use history_source::{Ends, Failure, Fault, LoadError, Loaded, Loader, MemorySource};
use proptest::collection::vec;
use proptest::prelude::*;
use world::{World, orders, services};

fn paused<T>(future: impl Future<Output = T>) -> T {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_time().start_paused(true).build().unwrap().block_on(future)
}

fn numbers(records: &[Record]) -> Vec<usize> {
    let number = |record: &Record| match &record.id {
        Some(id) => id.parse().unwrap(),
        None => record.json.parse().unwrap(),
    };
    records.iter().map(number).collect()
}

/// `records` go on from `start` with no hole, and reach `end` at least.
#[track_caller]
fn assert_run(records: &[Record], start: usize, end: usize) {
    assert_eq!(numbers(records), Vec::from_iter(start..end.max(start + records.len())));
}

/// Counts the errors of one load, which must be those that the trouble explains.
#[derive(Default)]
struct Setbacks(u32);

impl Setbacks {
    fn note(&mut self, error: &LoadError) {
        use Failure::*;
        let expected =
            matches!(error.failure(), Source(_) | GaveUp { .. } | CursorCycle | RepeatedPage);
        self.0 += 1;
        assert!(expected && self.0 < 100, "setback {}: {error}", self.0);
    }
}

fn stored(bookmark: &Bookmark) -> Bookmark {
    serde_json::from_str(&serde_json::to_string(bookmark).unwrap()).unwrap()
}

/// Resumes from a stored bookmark until the load is done.
async fn persist(loader: &Loader, mut result: Result<Loaded, LoadError>) -> Loaded {
    let mut setbacks = Setbacks::default();
    loop {
        match result {
            Ok(loaded) => return loaded,
            Err(error) => {
                setbacks.note(&error);
                result = loader.resume(stored(&error.into_bookmark().unwrap())).await;
            }
        }
    }
}

/// Loads everything, then catches up twice by bookmark and, given ids, once by message.
async fn load_and_catch_up(loader: Loader, messages: impl Fn() -> usize) {
    let existed = messages();
    let mut loaded = persist(&loader, loader.load().await).await;
    assert_run(&loaded.records, 0, existed);
    let (mut have, middle) = (loaded.records.len(), loaded.records.get(existed / 2).cloned());
    for _ in 0..2 {
        let existed = messages();
        loaded = persist(&loader, loader.resume(stored(&loaded.bookmark)).await).await;
        assert_run(&loaded.records, have, existed);
        have += loaded.records.len();
    }
    if let Some(id) = middle.and_then(|record| record.id) {
        let newer = persist(&loader, loader.load_after(&id).await).await;
        assert_run(&newer.records, existed / 2 + 1, have);
    }
}

async fn read_lazily(loader: Loader, order: Order, existed: usize) {
    let (mut reader, mut records, mut setbacks) = (loader.reader(order), vec![], Setbacks(0));
    loop {
        match reader.next().await {
            Ok(Some(record)) => records.push(record),
            Ok(None) => break,
            Err(error) => {
                setbacks.note(&error);
                reader = loader.reader_at(stored(&reader.bookmark()));
            }
        }
    }
    if order == Order::NewestFirst {
        records.reverse();
    }
    assert_run(&records, 0, existed);
}

/// Grows one end, and checks both.
async fn grow(ends: &mut Ends, side: Side, existed: usize) {
    let (before, mut setbacks) = (ends.head().len() + ends.tail().len(), Setbacks(0));
    while let Err(error) = match side {
        Side::Older => ends.grow_head().await,
        Side::Newer => ends.grow_tail().await,
    } {
        setbacks.note(&error);
    }
    let (head, tail) = (ends.head(), ends.tail());
    assert!(ends.is_whole() || head.len() + tail.len() > before, "it did not grow");
    assert_run(head, 0, 0);
    if let Some(&start) = numbers(tail).first() {
        assert!(start >= head.len(), "the ends overlap");
        assert_run(tail, start, existed);
    }
    if ends.is_whole() {
        assert_run(&[head, tail].concat(), 0, existed);
    }
}

/// Pins the leading system messages, and keeps a tool's result with the message before it.
struct Usual;

impl Rule<Message> for Usual {
    fn name(&self) -> String {
        "usual".into()
    }

    fn pins(&self, message: &Message) -> bool {
        message.role == Role::System
    }

    fn scope(&self) -> Scope {
        Scope::Leading
    }

    fn tie(&self, _: &Message, after: &Message) -> Tie {
        if after.role == Role::Tool { Tie::Unit } else { Tie::None }
    }
}

fn message(n: usize) -> Message {
    let roles = [Role::User, Role::Assistant, Role::Tool, Role::Tool, Role::Assistant];
    Message::new(if n < 2 { Role::System } else { roles[n % 5] }, n as u64 * 7 % 5 + 1)
}

fn kept(numbers: &[usize], budget: Budget) -> Vec<usize> {
    let messages = Vec::from_iter(numbers.iter().copied().map(message));
    Rules::new().with(Usual).plan(&messages, budget).apply(numbers).copied().collect()
}

/// A source in memory, with messages arriving at each request.
fn arriving(ids: bool, start: usize, bursts: &[usize]) -> MemorySource {
    let records = |range: Range<usize>| {
        range.map(move |n| Record::new(ids.then(|| n.to_string()), n.to_string()))
    };
    let (mut source, mut count) = (MemorySource::new(records(0..start)), start);
    for (request, burst) in (1..).zip(bursts) {
        source = source.with_fault(request, Fault::Append(records(count..count + burst).collect()));
        count += burst;
    }
    source
}

prop_compose! {
    /// With how many messages it starts.
    fn memories()(
        (start, size) in (0..25usize, 1..5usize),
        bursts in vec(prop_oneof![3 => 0..2usize, 1 => 0..14usize], 0..12),
        (numbered, ids) in (any::<bool>(), prop::bool::weighted(0.8)),
        only in prop::option::of(orders()),
    ) -> (MemorySource, usize) {
        // Only ids can tell what a shifted page repeats.
        let ids = ids || numbered && only != Some(Order::OldestFirst);
        let source = arriving(ids, start, &bursts).with_page_size(size);
        let source = if numbered { source.numbered() } else { source };
        (only.into_iter().fold(source, MemorySource::only), start)
    }
}

proptest! {
    #[test]
    fn every_style_loads_and_catches_up(service in services()) {
        let world = World::start(service);
        paused(load_and_catch_up(Loader::new(world.clone()), || world.messages()));
    }

    #[test]
    fn every_style_reads_lazily(service in services(), order in orders()) {
        let existed = service.messages;
        paused(read_lazily(Loader::new(World::start(service)), order, existed));
    }

    #[test]
    fn every_style_has_ends_that_compact_as_the_whole_does(service in services(), max in 1..50u64) {
        let (existed, budget) = (service.messages, Budget::new(max, max.div_ceil(2)).unwrap());
        let (mut ends, rules) = (Loader::new(World::start(service)).ends(), Rules::new().with(Usual));
        paused(async {
            while !ends.is_whole() {
                let loaded = numbers(&[ends.head(), ends.tail()].concat());
                let messages = Vec::from_iter(loaded.iter().copied().map(message));
                match rules.plan_partial(&messages, &[Gap::before(ends.head().len())], budget) {
                    Err(need) => grow(&mut ends, need.side, existed).await,
                    Ok(plan) => {
                        let whole = Vec::from_iter(0..=*loaded.last().unwrap());
                        let from_ends = Vec::from_iter(plan.apply(&loaded).copied());
                        return assert_eq!(from_ends, kept(&whole, budget));
                    }
                }
            }
        });
    }

    // With no socket to cross, each of the next cases affords many conversations.

    #[test]
    fn bursts_never_spoil_a_load(cases in vec(memories(), 8)) {
        for (source, start) in cases {
            paused(load_and_catch_up(Loader::new(source), || start));
        }
    }

    #[test]
    fn bursts_never_spoil_a_lazy_read(cases in vec((memories(), orders()), 8)) {
        for ((source, start), order) in cases {
            paused(read_lazily(Loader::new(source), order, start));
        }
    }

    #[test]
    fn bursts_never_spoil_the_ends(cases in vec((memories(), any::<u64>()), 8)) {
        for ((source, start), mut choices) in cases {
            let mut ends = Loader::new(source).ends();
            while !ends.is_whole() {
                choices = choices.rotate_left(1);
                paused(grow(&mut ends, [Side::Older, Side::Newer][choices as usize % 2], start));
            }
        }
    }
}
