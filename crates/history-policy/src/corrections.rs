//! Finds what the user said later that may change an earlier statement.
//!
//! "We moved. Send things to 9 Harbour Road" has no word of a question about the delivery address,
//! and none of the old address. A ranking by the question alone would show only the old one.

use std::collections::{BTreeMap, BTreeSet};

use history_core::{MessageLike, Part, Role};

use crate::ranking::{CommonWords, Ranking, passages};
use crate::{Archive, harness, words::words};

/// The words with which people announce a change. The index finds their other forms too.
const CHANGES: &str = "actually anymore cancel change correction instead longer mistake move new \
                       now replace stop switch update wrong";
/// The most messages that are read for each word of change, and for the statements' own words.
const MOST_READ: usize = 12;
/// The most corrections that are given.
const MOST_FOUND: usize = 3;
/// A message that has this share of a statement's words is on the same subject.
const SAME_SUBJECT: f32 = 0.3;
/// This smaller share is enough for a message that announces a change.
const RELATED: f32 = 0.1;

/// A passage of the user's, in the message at `position`.
pub(crate) struct Statement {
    pub position: u64,
    pub text: String,
}

/// The user's latest passages before the position `end` that bear on any of `statements`, newest
/// first. A later passage bears on a statement if it is on the same subject. So does one that
/// announces a change, and is related to it or has a value of the same shape.
pub(crate) async fn corrections<M: MessageLike>(
    archive: &dyn Archive<M>,
    statements: &[Statement],
    end: u64,
) -> Vec<Statement> {
    let Some(first) = statements.iter().map(|it| it.position).min() else { return Vec::new() };
    let later = first + 1..end;
    let mut related = BTreeMap::<u64, f32>::new();
    for Statement { position, text } in statements {
        let ranking =
            Ranking::by_words(archive, text, position + 1..end, CommonWords::Ignored).await;
        for (position, share) in ranking.matches() {
            let best = related.entry(position).or_default();
            *best = best.max(share);
        }
    }
    let same_subject = related.iter().rev().filter(|(_, share)| **share >= SAME_SUBJECT);
    let mut candidates = BTreeSet::from_iter(same_subject.map(|(at, _)| *at).take(MOST_READ));

    // The rarest announcements are read, since a word such as "now" may be in every other message.
    let changes = Ranking::by_words(archive, CHANGES, later, CommonWords::Ignored).await.matches();
    let mut announcing = Vec::from_iter(changes.into_iter().rev());
    let promise = |(at, share): &(u64, f32)| share + related.get(at).unwrap_or(&0.0);
    announcing.sort_by(|a, b| promise(b).total_cmp(&promise(a)));
    candidates.extend(announcing.iter().take(MOST_READ).map(|(position, _)| position));

    let (change_words, mut found) = (archive.words(CHANGES), Vec::new());
    for position in candidates.into_iter().rev() {
        let Some(text) = archive.read(position).await.and_then(|it| said_by_user(&it)) else {
            continue;
        };
        let earlier = statements.iter().filter(|it| it.position < position);
        let earlier = Vec::from_iter(earlier.map(|it| &*it.text)).join("\n");
        let (earlier_words, earlier_shapes) = (archive.words(&earlier), shapes(&earlier));
        let share = related.get(&position).copied().unwrap_or(0.0);
        let judge = |passage: &str| {
            let own = archive.words(passage);
            let is_change = own.iter().any(|word| change_words.contains(word));
            let has_like_value = !shapes(passage).is_disjoint(&earlier_shapes);
            let bears = share >= SAME_SUBJECT || is_change && (share >= RELATED || has_like_value);
            let shared = own.iter().filter(|word| earlier_words.contains(word)).count();
            bears.then_some((is_change && has_like_value, shared))
        };
        let judged = passages(&text).into_iter().filter_map(|it| Some((judge(it)?, it)));
        found.extend(
            judged
                .max()
                .map(|((is_sure, _), it)| (is_sure, Statement { position, text: it.into() })),
        );
    }
    // A change with a new value is not pushed out by later talk on the subject.
    found.sort_by_key(|(is_sure, _)| !is_sure);
    found.into_iter().map(|(_, statement)| statement).take(MOST_FOUND).collect()
}

/// The person's own words in `message`, if it is a user's.
pub(crate) fn said_by_user(message: &impl MessageLike) -> Option<String> {
    let said =
        |part| if let Part::Text(text) = part { Some(harness::persons_words(text)) } else { None };
    (message.role() == Role::User)
        .then(|| Vec::from_iter(message.parts().filter_map(said)).join("\n"))
}

/// The shapes of the values in `text`. Each run of digits is `9` and each of letters `a`, so that
/// two e-mail addresses or two times are alike. A number before a name, as in a street, is `9 A`.
fn shapes(text: &str) -> BTreeSet<String> {
    let (words, mut shapes) = (Vec::from_iter(words(text)), BTreeSet::new());
    for (at, word) in words.iter().enumerate() {
        let class = |c: char| {
            if c.is_numeric() {
                '9'
            } else if c.is_alphabetic() {
                'a'
            } else {
                c
            }
        };
        let mut shape = Vec::from_iter(word.chars().map(class));
        shape.dedup();
        let is_before_name = words.get(at + 1).is_some_and(|it| it.starts_with(char::is_uppercase));
        if shape.contains(&'@') {
            shapes.insert("@".into());
        } else if shape.first() == Some(&'9') && is_before_name {
            shapes.insert("9 A".into());
        } else if shape.contains(&'9') {
            shapes.insert(String::from_iter(shape));
        }
    }
    shapes
}
