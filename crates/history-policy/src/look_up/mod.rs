//! Gives the model back what its prompt omits or shortens, when it asks by handle or by words.

mod answer;
mod asked;
mod days;
mod heading;
mod search;
mod target;
mod text;
mod unchanged;

use std::{collections::BTreeSet, fmt};

use history_core::{Budget, Edit, Editor, MessageLike, Part};

use crate::calls::with_calls;
use crate::view::Slot;
use crate::{Archive, Policy, View};
use answer::Quote;
pub(crate) use asked::is_look_up;
pub use asked::{look_up_placeholder, look_up_query};
use days::DayQuery;
pub use days::look_up_has_days;
pub use heading::{is_look_up_of, is_look_up_of_copy};
pub use search::Hit;
pub use text::{searchable_text, text_of};

/// The reasons of the edits that put an answer, or an earlier result, into a result.
const ANSWERED: &str = "look-up answered";
const RESTORED: &str = "earlier result restored";

/// Closes the answer to a query with dates, if that had to be taken as words.
const OTHER_DAYS: &str = "\n[nothing was found on those days; these match the query as words]";

/// What a model may put around a query.
const QUOTES: [char; 5] = ['[', ']', '`', '"', '\''];

/// Fewer tokens would hold little but an answer's heading.
const LEAST_TOKENS: u64 = 40;
/// In a smaller answer, a date would take the room of the text.
const LEAST_TOKENS_FOR_DATES: u64 = 80;
/// A longer message is read in several look-ups.
const MOST_TOKENS: u64 = 8_000;

/// Answers a model's look-ups from a whole history.
///
/// | Query | Answer |
/// |---|---|
/// | `h17` | that message and, if it is a call, its results |
/// | `h17 4000` | that message from this character on |
/// | `h17-h25`, `h17 h20` | the start of each of those messages, as much as fits |
/// | `2026-02-10`, `2026-02-01..2026-02-07` | the start of each message of those [days](crate::Day) |
/// | `2026-02-10 suitcase` | the messages of those days that match best |
/// | any other words | the messages that match best, each where it matches |
///
/// An answer is bounded. Wherever it cuts something, it gives the query that goes on from there.
pub struct LookUp<'a, M> {
    archive: &'a dyn Archive<M>,
    editor: &'a dyn Editor<M>,
    tokens: u64,
    /// The positions of the messages that the model can see already.
    shown: BTreeSet<u64>,
    /// The position of the first message that may be found.
    start: u64,
    /// The position after the last message that may be found.
    end: u64,
}

impl<'a, M: MessageLike + Send + Sync> LookUp<'a, M> {
    /// A look-up in the first `messages` of `archive`. An answer may take a sixth of what `budget`
    /// leaves for messages, up to 8,000 tokens.
    pub fn new(
        archive: &'a dyn Archive<M>,
        messages: u64,
        editor: &'a dyn Editor<M>,
        budget: Budget,
    ) -> Self {
        let tokens = (budget.max().saturating_sub(budget.reserved()) / 6).min(MOST_TOKENS);
        Self { archive, editor, tokens: 0, shown: BTreeSet::new(), start: 0, end: messages }
            .with_limit(tokens)
    }

    /// Sets the most tokens that an answer may take. Fewer than 40 are taken as 40.
    #[must_use]
    pub fn with_limit(self, tokens: u64) -> Self {
        Self { tokens: tokens.max(LEAST_TOKENS), ..self }
    }

    /// Names the positions of the messages that are in the prompt. A search prefers the others.
    #[must_use]
    pub fn with_shown(self, shown: impl IntoIterator<Item = u64>) -> Self {
        Self { shown: shown.into_iter().collect(), ..self }
    }

    /// The text that answers `query`. If nothing is found, the text says so.
    pub async fn answer(&self, query: &str) -> String {
        let fits = |text: &str| self.fits(text);
        let query = query.trim().trim_matches(QUOTES);
        if query.is_empty() {
            return "Give a message's handle, such as h17, or a few words to search for.".into();
        }
        if let Some(target) = self.target(query).await {
            let (quotes, last) = self.quotes_of(target).await;
            return answer::of_messages(&quotes, &last, fits);
        }
        let days = DayQuery::parse(query);
        if let Some(days) = &days
            && let Some(answer) = self.answer_days(days).await
        {
            return answer;
        }
        // A date may also be what a message speaks of, such as that of a flight.
        let hits = self.quotes_for(query).await;
        if hits.is_empty() {
            if days.is_some()
                && let Some(answer) = self.nothing_on_those_days().await
            {
                return answer;
            }
            return "No message has that handle or those words. Try other words.".into();
        }
        let is_of_other_days = days.is_some() && hits.iter().any(|hit| hit.day.is_some());
        let note = if is_of_other_days { OTHER_DAYS } else { "" };
        answer::of_hits(&hits, note, fits)
    }

    fn fits(&self, text: &str) -> bool {
        self.editor.count(text) <= self.tokens
    }

    async fn quote(&self, position: u64) -> Option<Quote> {
        let is_within = (self.start..self.end).contains(&position);
        let message = self.archive.read(position).await.filter(|_| is_within)?;
        let mut quote = Quote::of(&message, position);
        quote.day.take_if(|_| self.tokens < LEAST_TOKENS_FOR_DATES);
        Some(quote)
    }

    /// The edits that put an answer in the place of each look-up in the newest message of `view`.
    async fn answers_in_newest(&self, view: &View<M>) -> Vec<Edit> {
        let Some((newest, earlier)) = view.slots.split_last() else { return Vec::new() };
        let mut pieces = self.editor.result_texts(&newest.current).into_iter();
        let mut edits = Vec::new();
        for (index, (whole, call)) in with_calls(earlier, &*newest.current).into_iter().enumerate()
        {
            let pieces = pieces.next().flatten();
            let Some(call) = call else { continue };
            if let Some(query) = asked::by_tool(call, whole) {
                edits.push(Edit::ReplaceResult { index, text: self.answer(&query).await });
            } else if let Some(pieces) = pieces {
                for (piece, text) in pieces.iter().enumerate() {
                    let answered = self.with_answers(text, call.1).await;
                    edits.extend(answered.map(|text| Edit::ReplaceInResult { index, piece, text }));
                }
            } else {
                let answered = self.with_answers(whole, call.1).await;
                edits.extend(answered.map(|text| Edit::ReplaceResult { index, text }));
            }
        }
        edits
    }

    /// A shell's `output` with an answer in the place of each line that `arguments` asked for.
    async fn with_answers(&self, output: &str, arguments: &str) -> Option<String> {
        let lines = asked::by_echo(arguments, output);
        let tokens = self.tokens.checked_div(lines.len() as u64)?;
        let each = Self { shown: self.shown.clone(), ..*self }.with_limit(tokens);
        let (mut answered, mut end) = (String::new(), 0);
        for (span, query) in lines {
            answered += &output[end..span.start];
            answered += &each.answer(query).await;
            end = span.end;
        }
        Some(answered + &output[end..])
    }
}

impl<M: MessageLike + Send + Sync> Policy<M> {
    /// As [`admit`](Self::admit), but a result may also get text from the history's `archive`:
    ///
    /// - If its call asked for a [`LookUp`], by `echo history-recall QUERY` or through a tool that
    ///   returned a [placeholder](look_up_placeholder), it gets the answer.
    /// - If it only says that a file is unchanged or a skill is already loaded, it gets the earlier
    ///   result that it refers to. That takes a policy [with recall](Self::with_recall).
    ///
    /// It returns whether the message got any text. A policy of rules alone gives none, since it
    /// does not [need the whole history](Self::needs_whole_history).
    pub async fn admit_with_archive(
        &self,
        view: &mut View<M>,
        message: M,
        archive: &dyn Archive<M>,
        editor: &dyn Editor<M>,
        budget: Budget,
    ) -> bool {
        let results_that = |test: fn(&str) -> bool| {
            let passes =
                |part: &Part<&str>| matches!(part, Part::Result { text, .. } if test(text));
            message.parts().filter(passes).count() as u64
        };
        let asking = if self.needs_whole_history() { results_that(asked::may_be_asked) } else { 0 };
        let may_refer = self.recall.is_some() && results_that(unchanged::is_stub) > 0;
        if asking == 0 && !may_refer {
            self.admit(view, message, editor, budget);
            return false;
        }
        // A store also holds later messages. The answer must be what it was when the model asked.
        let shown = archive.shown(view);
        let end = shown.iter().max().map_or(0, |newest| newest + 1);
        let look_up = LookUp::new(archive, end, editor, budget).with_shown(shown);

        let restorations = look_up.restorations(view, &message).await;
        let mut slot = Slot::new(view.pushed, message);
        // The reducers see a restored result, so they cap it or point to a copy in the prompt.
        let is_restored = slot.apply(restorations, RESTORED, editor);
        self.admit_slot(view, slot, editor, budget);
        // They do not see an answer, which has its own limit and must be word for word.
        // Parallel look-ups share the limit of two, or a compaction would have to cut them again.
        let tokens = look_up.tokens.saturating_mul(2) / asking.max(2);
        let answers = look_up.with_limit(tokens).answers_in_newest(view).await;
        let newest = view.slots.len() - 1;
        view.change(newest, |slot| slot.apply(answers, ANSWERED, editor)) == Some(true)
            || is_restored
    }
}

impl<M> fmt::Debug for LookUp<'_, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LookUp").field("tokens", &self.tokens).finish_non_exhaustive()
    }
}
