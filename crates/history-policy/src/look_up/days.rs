//! Answers a query that names a day or a range of days.
//!
//! Messages are taken to be in the order of their days, so a day is found by bisection. That needs
//! no index, and also serves messages whose date is only in their text.

use history_core::MessageLike;

use super::{LookUp, answer, target::Target};
use crate::dates::{Day, WEEKDAYS};

/// A message without a day has that of the nearest one before it, among this many.
const LOOK_BACK: usize = 32;

/// A query such as `2026-02-01..2026-02-07 suitcase`.
pub(super) struct DayQuery {
    first: Day,
    last: Day,
    words: String,
}

impl DayQuery {
    /// Returns `None` if `query` has no date. The range runs from its earliest date to its latest.
    pub fn parse(query: &str) -> Option<Self> {
        let query = query.replace("..", " ");
        let (mut days, mut words) = (Vec::new(), Vec::<&str>::new());
        for word in query.split([' ', ',', '–']).filter(|word| !word.is_empty()) {
            match Day::parse(word) {
                Some(day) => {
                    // A model may copy a date with its weekday, or write a range in words.
                    while words.pop_if(|it| is_filler(it)).is_some() {}
                    days.push(day);
                }
                None => words.push(word),
            }
        }
        let (first, last) = (*days.iter().min()?, *days.iter().max()?);
        Some(Self { first, last, words: words.join(" ") })
    }
}

fn is_filler(word: &str) -> bool {
    WEEKDAYS.contains(&word) || ["-", "from", "to", "on"].contains(&word)
}

impl<M: MessageLike + Send + Sync> LookUp<'_, M> {
    /// The messages of those days, or the ones among them that match the words, if there are any.
    pub(super) async fn answer_days(&self, query: &DayQuery) -> Option<String> {
        let start = self.first_where(|day| day >= query.first).await;
        let end = self.first_where(|day| day > query.last).await;
        if start >= end {
            return None;
        }
        if query.words.is_empty() {
            let (quotes, last) =
                self.quotes_of(Target::Range { first: start, last: end - 1 }).await;
            return Some(answer::of_messages(&quotes, &last, |text| self.fits(text)));
        }
        let within = Self { start, end, shown: self.shown.clone(), ..*self };
        let hits = within.search(&query.words).await;
        (!hits.is_empty()).then(|| answer::of_hits(&hits, "", |text| self.fits(text)))
    }

    /// The position of the first message whose day passes `test`, or else the history's end.
    async fn first_where(&self, test: impl Fn(Day) -> bool) -> u64 {
        // An archive does not tell its length, so the bound is doubled until it is far enough.
        let (mut low, mut high) = (0, 1_u64);
        while high < self.end && !self.has_reached(high, &test).await {
            (low, high) = (high + 1, high.saturating_mul(2));
        }
        high = high.min(self.end);
        while low < high {
            let middle = low.midpoint(high);
            match self.has_reached(middle, &test).await {
                true => high = middle,
                false => low = middle + 1,
            }
        }
        low
    }

    /// Whether `position` is past the history's end, or the day there passes `test`. Messages of no
    /// known day count as the oldest, as do those that a store held before it kept times.
    async fn has_reached(&self, position: u64, test: &impl Fn(Day) -> bool) -> bool {
        for position in (0..=position).rev().take(LOOK_BACK) {
            let Some(message) = self.archive.read(position).await else { return true };
            if let Some(day) = Day::of(&message) {
                return test(day);
            }
        }
        false
    }
}
