//! The trait for what writes a summary, and what it is given.

use std::{error::Error, fmt, sync::Arc};

use async_trait::async_trait;
use history_core::{MessageLike, Part, Role};

use crate::{Day, text::indented};

/// Why a summarizer failed. Its text goes into the report, so it must hold no secret.
pub type SummarizerError = Box<dyn Error + Send + Sync>;

/// Writes the prose of the record, one layer at a time.
///
/// ```
/// use history_policy::{Fold, Summarizer, SummarizerError, async_trait};
///
/// struct Tally;
///
/// #[async_trait]
/// impl Summarizer for Tally {
///     fn name(&self) -> String { "tally".into() }
///
///     async fn summarize(&self, fold: &Fold<'_>) -> Result<Option<String>, SummarizerError> {
///         Ok(Some(format!("{} more messages have left.", fold.gone().len())))
///     }
/// }
/// ```
#[async_trait]
pub trait Summarizer: Send + Sync {
    /// What reports and checkpoints call it.
    fn name(&self) -> String;

    /// The prose that stands for the messages that are [gone](Fold::gone) and for the
    /// [previous](Fold::previous) text, or `None` to leave it to the digest's notes. Prose that is
    /// too long is cut.
    ///
    /// # Errors
    ///
    /// Any: the digest then stands in, and the report says why.
    async fn summarize(&self, fold: &Fold<'_>) -> Result<Option<String>, SummarizerError>;
}

/// The summarizer that needs no model, and gives the same summary every time.
///
/// It notes what the user and the model said in their own words, which tools were called, the
/// exact values met on the way, the changed files and the open plan.
#[derive(Clone, Copy, Debug, Default)]
pub struct Digest;

#[async_trait]
impl Summarizer for Digest {
    fn name(&self) -> String {
        "digest".into()
    }

    async fn summarize(&self, _: &Fold<'_>) -> Result<Option<String>, SummarizerError> {
        Ok(None)
    }
}

macro_rules! pointers_are_summarizers {
    ($($pointer:ty),*) => {$(
        #[async_trait]
        impl<S: Summarizer + ?Sized> Summarizer for $pointer {
            fn name(&self) -> String {
                (**self).name()
            }
            async fn summarize(&self, fold: &Fold<'_>) -> Result<Option<String>, SummarizerError> {
                (**self).summarize(fold).await
            }
        }
    )*};
}

pointers_are_summarizers!(Box<S>, Arc<S>);

pub(super) type Count<'a> = &'a (dyn Fn(&str) -> u64 + Sync);

/// What one layer of the record is written from: what has just left, and any layers that it replaces.
pub struct Fold<'a> {
    pub(super) gone: &'a [Quote<'a>],
    pub(super) kept: &'a [Quote<'a>],
    pub(super) previous: &'a str,
    pub(super) count: Count<'a>,
    pub(super) tokens: u64,
}

impl Fold<'_> {
    /// The text of the layers that the new one replaces. It is empty unless the record has outgrown
    /// its room: at other compactions the earlier layers stay, and the new one follows them.
    pub fn previous(&self) -> String {
        self.previous.into()
    }

    /// The messages that have just left, oldest first.
    pub fn gone(&self) -> &[Quote<'_>] {
        self.gone
    }

    /// The messages that are [gone](Self::gone) as one text, with a line for the date wherever a
    /// day begins.
    pub fn transcript(&self) -> String {
        let (mut transcript, mut shown) = (String::new(), None);
        for quote in self.gone {
            if let Some(day) = quote.day.filter(|day| shown.replace(*day) != Some(*day)) {
                transcript += &format!("[{day}]\n");
            }
            transcript += &quote.to_string();
        }
        transcript
    }

    /// The messages that stay in the prompt, oldest first. They show what the summary is needed
    /// for, and what it need not repeat. Their secrets are not masked.
    pub fn kept(&self) -> &[Quote<'_>] {
        self.kept
    }

    /// How many tokens the new prose should keep to.
    pub fn tokens(&self) -> u64 {
        self.tokens
    }

    /// The tokens of `text`.
    pub fn count(&self, text: &str) -> u64 {
        (self.count)(text)
    }
}

impl fmt::Debug for Fold<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fold").field("gone", &self.gone).finish_non_exhaustive()
    }
}

/// A message as a summarizer sees it. It displays as entries of a transcript, whose further lines
/// are indented so that none can pass for another speaker's.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Quote<'a> {
    /// The name by which the model can look it up, such as `h17`.
    pub handle: &'a str,
    /// Its position in the history, counted from 0.
    pub position: usize,
    /// The day on which it was written, if that is known.
    pub day: Option<Day>,
    /// Who it is from.
    pub role: Role,
    /// What it holds.
    pub parts: Vec<Part<&'a str>>,
}

impl<'a> Quote<'a> {
    /// Its texts, its calls' arguments and its results.
    pub(crate) fn texts(&self) -> impl Iterator<Item = &'a str> {
        self.parts.iter().filter_map(|part| match *part {
            Part::Text(text) | Part::Call { arguments: text, .. } | Part::Result { text, .. } => {
                Some(text)
            }
            _ => None,
        })
    }

    pub(super) fn new(message: &'a impl MessageLike, handle: &'a str, position: usize) -> Self {
        let day = Day::of(message);
        Self { handle, position, day, role: message.role(), parts: message.parts().collect() }
    }
}

impl fmt::Display for Quote<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let role = self.role;
        self.parts.iter().try_for_each(|part| match part {
            Part::Text(text) => writeln!(f, "{role}: {}", indented(text)),
            Part::Call { name, arguments, .. } => {
                writeln!(f, "{role} called {}({})", indented(name), indented(arguments))
            }
            Part::Result { text, .. } => writeln!(f, "tool returned: {}", indented(text)),
            Part::Media => writeln!(f, "{role} attached a file"),
            Part::FileName(name) => writeln!(f, "  named {}", indented(name)),
            _ => Ok(()),
        })
    }
}
