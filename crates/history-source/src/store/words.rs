//! Splits text into the words that are indexed and searched for, the same for every store.
//!
//! Words are stored, so a change here is a change of the storage format.

use std::{borrow::Cow, cmp::Reverse, collections::BTreeSet};

use unicode_normalization::UnicodeNormalization;

use super::stem::stem;

/// Longer words are told apart by this many characters, since indexes limit their keys.
const LONGEST: usize = 64;
/// A search uses only this many of its terms, since a database limits the size of a query.
const MOST_TERMS: usize = 64;
/// What joins the parts of an id, date, path or address.
const JOINERS: [char; 7] = ['-', '_', '.', '/', '\\', ':', '@'];

/// The distinct words of a text, as a store indexes them. It displays with spaces between.
///
/// Words lose their case, accents and endings, so "Moved" and "moving" are both `move`. A word is
/// at most 513 bytes of letters and digits, with at most one `_` inside.
#[derive(Clone, Debug, Default, PartialEq, Eq, derive_more::Display)]
pub struct Words(String);

impl Words {
    /// The words that a message with this text is found by.
    pub fn of(text: &str) -> Self {
        let (folded, mut words) = (fold(text), Vec::new());
        split(&folded, true, |term| words.append(term));
        Self::stems(words)
    }

    /// One word as [`iter`](Self::iter) gave it, to look for with [`Store::find`](super::Store::find).
    ///
    /// [`Words::of`] will not do for that, since the stem of a stem may be shorter still. The result
    /// is empty if `word` has anything but letters, digits and `_`.
    ///
    /// ```
    /// use history_source::store::Words;
    ///
    /// let message = Words::of("We agreed on order A-17.");
    /// assert!(message.iter().all(|word| message.has(&Words::indexed(word))));
    /// ```
    pub fn indexed(word: &str) -> Self {
        let is_word = word.chars().all(|it| it.is_alphanumeric() || it == '_');
        if is_word { Self(word.into()) } else { Self::default() }
    }

    /// The words that a message must have in order to have every term of a `search`.
    pub fn of_search(search: &str) -> Self {
        let terms = Self::terms(search);
        Self::sorted(terms.iter().flat_map(Self::iter).map(Cow::from).collect())
    }

    /// Whether a message with these words has at least one whole term of a `search`. One with
    /// `W123-46` has a word of `W123-45`, but not the term.
    pub fn has_a_term_of(&self, search: &str) -> bool {
        Self::terms(search).iter().any(|term| self.has(term))
    }

    /// The first distinct terms of a search. A message has a term if it has its words.
    fn terms(text: &str) -> Vec<Self> {
        let mut terms = Vec::new();
        split(&fold(text), false, |term| {
            let term = Self::stems(std::mem::take(term));
            if terms.len() < MOST_TERMS && !terms.contains(&term) {
                terms.push(term);
            }
        });
        terms
    }

    /// The words of a message that version 1 of the tables indexed by these, which had no stems.
    #[cfg(any(feature = "postgres", feature = "sqlite"))]
    pub(super) fn from_version_1(words: &str) -> Self {
        Self::stems(words.split_terminator(' ').map(Cow::from).collect())
    }

    fn stems(mut words: Vec<Cow<'_, str>>) -> Self {
        // Stemming costs more than sorting, so a word that is repeated is stemmed only once.
        words.sort_unstable();
        words.dedup();
        Self::sorted(words.iter().map(|word| stem(word)).collect())
    }

    /// One string, since a large batch holds the words of all its messages at once.
    fn sorted(mut words: Vec<Cow<'_, str>>) -> Self {
        words.sort_unstable();
        words.dedup();
        Self(words.join(" "))
    }

    /// Each word, in the order of their bytes.
    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.split_terminator(' ')
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// At most `chars` characters of `text`, on one line, from where most of these words are. An
    /// ellipsis stands at an end that was cut. Use it to show a hit of a search.
    ///
    /// ```
    /// use history_source::store::Words;
    ///
    /// let text = "We spoke of many things, but the invoice was not among them.";
    /// assert_eq!(Words::of("invoice").excerpt(text, 15), "… the invoice wa…");
    /// ```
    pub fn excerpt(&self, text: &str, chars: usize) -> String {
        let line = Vec::from_iter(text.split_whitespace()).join(" ");
        let (places, lead_in) = (self.places(&line), chars / 3);
        // The total length of the different words that an excerpt from the place `first` shows.
        let score = |first: usize| {
            let from = places[first].0;
            let shown = places[first..].iter().take_while(|(at, _)| at - from < chars - lead_in);
            let words = BTreeSet::from_iter(shown.map(|(_, word)| word));
            words.iter().map(|word| word.len()).sum::<usize>()
        };
        let best = (0..places.len()).max_by_key(|first| (score(*first), Reverse(*first)));

        let length = line.chars().count();
        let start = best.map_or(0, |best| places[best].0).saturating_sub(lead_in);
        let start = start.min(length.saturating_sub(chars));
        let ellipsis = |is_cut| if is_cut { "…" } else { "" };
        let shown = String::from_iter(line.chars().skip(start).take(chars));
        format!("{}{shown}{}", ellipsis(start > 0), ellipsis(length - start > chars))
    }

    /// Where these words are in `text`, in order: the index of a character, and the word that
    /// starts there. Of joined words and pairs of letters, the parts are given.
    fn places(&self, text: &str) -> Vec<(usize, &str)> {
        let joins = |it: &char| it.is_alphanumeric() && !is_unspaced(*it) || is_accent(*it);
        let (letters, wanted) = (Vec::from_iter(text.chars()), Vec::from_iter(self.iter()));
        let (mut places, mut at) = (Vec::new(), 0);
        for run in letters.chunk_by(|before, after| joins(before) && joins(after)) {
            if run[0].is_alphanumeric() {
                let words = Self::of(&String::from_iter(run));
                let found = words.iter().filter_map(|word| wanted.binary_search(&word).ok());
                places.extend(found.map(|index| (at, wanted[index])));
            }
            at += run.len();
        }
        places
    }

    /// Whether every one of `other` is among these.
    pub fn has(&self, other: &Self) -> bool {
        let mut rest = self.iter();
        other.iter().all(|wanted| rest.find(|word| *word >= wanted) == Some(wanted))
    }
}

/// Gives the words of each term in a folded `text`. `A-17` is one term: `a`, `17` and, to keep them
/// adjacent, `a_17`.
///
/// Where a script has no spaces, each pair of letters is a term. So is each letter, if it stands
/// alone or `every_letter` is asked for.
fn split<'a>(text: &'a str, every_letter: bool, mut give: impl FnMut(&mut Vec<Cow<'a, str>>)) {
    let runs = text.split(|letter: char| !is_unspaced(letter) || !letter.is_alphanumeric());
    for run in runs.filter(|run| !run.is_empty()) {
        let letters = Vec::from_iter(run.chars());
        let singles = letters.chunks(1).filter(|_| every_letter || letters.len() == 1);
        for word in singles.chain(letters.windows(2)) {
            give(&mut vec![String::from_iter(word).into()]);
        }
    }
    let inside = |it: char| it.is_alphanumeric() && !is_unspaced(it) || JOINERS.contains(&it);
    // One buffer serves all terms, to spare an allocation for each.
    let mut words = Vec::new();
    for term in text.split(|letter| !inside(letter)) {
        words.clear();
        words.extend(
            term.split(JOINERS).filter(|part| !part.is_empty()).map(|it| Cow::from(word(it))),
        );
        for second in 1..words.len() {
            words.push(format!("{}_{}", words[second - 1], words[second]).into());
        }
        if !words.is_empty() {
            give(&mut words);
        }
    }
}

/// Takes away case, accents and the difference between full and half width.
fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    // Line by line, so that one arrow in a long listing does not send all of it the slow way.
    for line in text.split_inclusive('\n') {
        if line.is_ascii() {
            folded += &line.to_ascii_lowercase();
        } else {
            // By way of upper case, so that ß meets ss and ς meets σ.
            let lower = line.nfkd().flat_map(char::to_uppercase).flat_map(char::to_lowercase);
            folded.extend(lower.filter(|mark| !is_accent(*mark)).nfc());
        }
    }
    folded
}

fn is_accent(mark: char) -> bool {
    matches!(mark, '\u{300}'..='\u{36F}')
}

/// Without a plural's `s`, so that the joined pair `my_flight` finds `my_flights`.
fn word(part: &str) -> &str {
    let plural = part.len() > 3 && part.bytes().all(|it| it.is_ascii_alphabetic());
    let singular = part.strip_suffix('s').filter(|rest| plural && !rest.ends_with('s'));
    let word = singular.unwrap_or(part);
    word.char_indices().nth(LONGEST).map_or(word, |(end, _)| &word[..end])
}

fn is_unspaced(letter: char) -> bool {
    matches!(letter,
        '\u{0E00}'..='\u{0EFF}' // Thai, Lao
        | '\u{1000}'..='\u{109F}' // Myanmar
        | '\u{1780}'..='\u{17FF}' // Khmer
        | '\u{3005}'..='\u{9FFF}' // kana, Han
        | '\u{AC00}'..='\u{D7AF}' // Hangul, whose particles join their word
        | '\u{F900}'..='\u{FAFF}' | '\u{20000}'..='\u{3FFFF}' // more Han
    )
}
