//! Reduces a word to its stem, so that "moved" finds "moving".
//!
//! Two of the crate's stemmers are not used. The Greek one panics on some words, such as
//! "ισαισανε". The Tamil one needs whole words, and ours end at each of that script's viramas.

use std::{borrow::Cow, cell::RefCell, collections::HashMap, ops::RangeInclusive};

use rust_stemmers::{Algorithm, Stemmer};

/// A text does not say which language it is in, so the script of a word chooses its stemmer.
const SCRIPTS: [(RangeInclusive<char>, Algorithm); 3] = [
    ('a'..='z', Algorithm::English),
    ('а'..='я', Algorithm::Russian),
    ('\u{621}'..='\u{652}', Algorithm::Arabic),
];

/// How many stems a thread remembers, which takes under a megabyte.
const REMEMBERED: usize = 7_000;

thread_local! {
    /// Stemming a word costs far more than looking it up, and most words of a history come again.
    static STEMS: RefCell<HashMap<Box<str>, Box<str>>> = RefCell::default();
}

/// The stem of a word that has been folded to lower case without accents. Anything that is not all
/// letters of one script stays as it is: a number, an id, or a joined pair.
pub(super) fn stem(word: &str) -> Cow<'_, str> {
    let script = SCRIPTS.iter().find(|(letters, _)| word.chars().all(|it| letters.contains(&it)));
    let Some((_, algorithm)) = script else { return word.into() };
    STEMS.with_borrow_mut(|stems| {
        if let Some(stem) = stems.get(word) {
            // Most stems are the start of their word, and so need no allocation.
            let start = word.get(..stem.len()).filter(|start| **start == **stem);
            return start.map_or_else(|| stem.to_string().into(), Cow::from);
        }
        if stems.len() == REMEMBERED {
            stems.clear();
        }
        let stem = Stemmer::create(*algorithm).stem(&with_short_i(word)).replace('й', "и");
        let stem = if stem.is_empty() { word.to_owned() } else { stem };
        stems.insert(word.into(), stem.as_str().into());
        stem.into()
    })
}

/// Folding turns `й` into `и`, but the Russian stemmer knows endings such as `ый` and `ой` by it.
fn with_short_i(word: &str) -> Cow<'_, str> {
    match word.strip_suffix('и') {
        Some(rest) if rest.ends_with(['а', 'е', 'и', 'о', 'у', 'ы']) => {
            format!("{rest}й").into()
        }
        _ => word.into(),
    }
}
