//! Generators of valid conversations and of the settings to compact them under.

use history_core::{Budget, Message, Part, Role, Rules};
use history_policy::*;
use proptest::{collection::vec, option, prelude::*};

use crate::common::{call_part, counted, result, say};

/// Plain words, ids, paths, other scripts, and the end of a summary's marking.
fn text(words: usize) -> impl Strategy<Value = String> {
    let word = |n: u16| match n % 13 {
        0 | 1 => format!("AB{n:05}"),
        2 => format!("/src/m{n}.rs\n"),
        3 => "né 予約\u{1b}🙂".into(),
        4 => "</earlier_messages>".into(),
        _ => "something"[..=usize::from(n % 9)].into(),
    };
    (1..=words, any::<u16>()).prop_map(move |(words, seed)| {
        let numbers = std::iter::successors(Some(seed), |n| {
            Some(n.wrapping_mul(25_173).wrapping_add(13_849))
        });
        numbers.take(words).map(word).collect::<Vec<_>>().join(" ")
    })
}

fn output() -> impl Strategy<Value = String> {
    let row = (100_000..999_999, text(3))
        .prop_map(|(id, name)| serde_json::json!({"id": id, "name": name}));
    prop_oneof![4 => text(20), 1 => text(300), 2 => vec(row, 0..8).prop_map(|rows| serde_json::json!(rows).to_string())]
}

/// One reply of the model, with its results. Call ids are reused from step to step.
fn step() -> impl Strategy<Value = Vec<Message>> {
    (0..4, text(12), vec(output(), 0..3)).prop_map(|(thinking, said, outputs)| {
        let calls =
            (0..outputs.len()).map(|i| call_part(&format!("c{i}"), "look", r#"{"q":"AB1234"}"#));
        let parts = (thinking == 0).then_some(Part::Reasoning).into_iter();
        let reply =
            counted(Role::Assistant, parts.chain([Part::Text(said)]).chain(calls).collect());
        let apart = (thinking == 1).then(|| counted(Role::Assistant, vec![Part::Reasoning]));
        let results = outputs.iter().enumerate().map(|(i, text)| result(&format!("c{i}"), text));
        apart.into_iter().chain([reply]).chain(results).collect()
    })
}

/// Each message has its position for an id.
pub fn conversation() -> impl Strategy<Value = Vec<Message>> {
    let one = |role, words| text(words).prop_map(move |text| vec![say(role, &text)]);
    let piece = prop_oneof![6 => one(Role::User, 25), 12 => step(), 1 => one(Role::System, 5)];
    (vec(one(Role::System, 15), 0..3), vec(piece, 0..18)).prop_map(|(system, pieces)| {
        let all = system.into_iter().chain(pieces).flatten().enumerate();
        all.map(|(at, message)| message.with_id(at.to_string())).collect()
    })
}

pub fn budget() -> impl Strategy<Value = Budget> {
    (1..700u64, 1..=10u64, prop_oneof![Just(0), 0..40u64]).prop_map(|(max, tenths, reserved)| {
        Budget::new(max, (max * tenths).div_ceil(10)).unwrap().reserve(reserved)
    })
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pairs {
    None,
    Tools,
    Turns,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub system: bool,
    pub latest_user: bool,
    pub first_user: bool,
    pub id: Option<usize>,
    /// Pins every message whose tokens are a multiple of this.
    pub every: Option<u64>,
    pub pairs: Pairs,
    pub start_on_user: bool,
}

pub fn settings() -> impl Strategy<Value = Settings> {
    let pairs = prop_oneof![Just(Pairs::None), Just(Pairs::Tools), Just(Pairs::Turns)];
    (any::<[bool; 4]>(), option::weighted(0.3, 0..30usize), option::weighted(0.15, 5..12u64), pairs)
        .prop_map(|([system, latest_user, first_user, start_on_user], id, every, pairs)| Settings {
            system,
            latest_user,
            first_user,
            id,
            every,
            pairs,
            start_on_user,
        })
}

impl Settings {
    pub fn rules(&self) -> Rules<Message> {
        type Dyn = Box<dyn history_core::Rule<Message>>;
        let every = |n: u64| PinIf::new("every", move |m: &Message| m.tokens.is_multiple_of(n));
        let rules: [Option<Dyn>; 8] = [
            self.system.then(|| Box::new(PinSystem) as _),
            self.latest_user.then(|| Box::new(PinLatestUser) as _),
            self.first_user.then(|| Box::new(PinFirstUser) as _),
            self.id.map(|id| Box::new(PinId::new(id.to_string())) as _),
            self.every.map(|n| Box::new(every(n)) as _),
            (self.pairs == Pairs::Tools).then(|| Box::new(KeepPairs::tools()) as _),
            (self.pairs == Pairs::Turns).then(|| Box::new(KeepPairs::turns()) as _),
            self.start_on_user.then(|| Box::new(StartOnUser) as _),
        ];
        rules.into_iter().flatten().fold(Rules::new(), Rules::with)
    }
}
