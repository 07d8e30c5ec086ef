//! How a reducer changes a message whose type it does not know.

use alloc::{string::String, vec::Vec};

/// A change to one message.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Edit {
    /// Replaces all that one tool result holds, media included.
    ReplaceResult {
        /// Which of the message's results, from 0.
        index: usize,
        /// What it says instead.
        text: String,
    },
    /// Removes every reasoning part.
    RemoveReasoning,
    /// Replaces the arguments of one call. They must be JSON if the old ones were.
    ReplaceArguments {
        /// Which of the message's calls, from 0.
        index: usize,
        /// What they are instead.
        arguments: String,
    },
    /// Puts a short text in the place of each image, sound or file, also within results.
    RemoveMedia,
    /// Puts text ahead of the message's first text.
    Preface {
        /// What comes first.
        text: String,
    },
    /// Takes a user's message as a tool's output, which some agents send that way. It is sent as
    /// it was, but its role becomes [`Tool`](crate::Role::Tool) and each of its texts a result.
    AsToolOutput,
    /// Replaces one of the [texts in a result](Editor::result_texts). All else in the result stays.
    ReplaceInResult {
        /// Which of the message's results, from 0.
        index: usize,
        /// Which of that result's texts, from 0.
        piece: usize,
        /// What it says instead.
        text: String,
    },
    /// Replaces one [`Text`](crate::Part::Text) part. It is used on a message that stays only for
    /// the standing instructions in it, once the summary has been given the rest.
    ReplaceText {
        /// Which of the message's texts, from 0.
        index: usize,
        /// What it says instead.
        text: String,
    },
}

/// What providers limit besides tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Size {
    /// The bytes in a request's body.
    pub bytes: u64,
    /// The number of images.
    pub images: u64,
}

impl Size {
    /// As a limit, it allows anything.
    pub const MAX: Self = Self::new(u64::MAX, u64::MAX);

    /// This many bytes and images.
    pub const fn new(bytes: u64, images: u64) -> Self {
        Self { bytes, images }
    }
}

/// Makes and edits messages of type `M`.
///
/// It is apart from [`MessageLike`](crate::MessageLike) because a new message must be counted,
/// and messages carry no tokenizer. It has to count as the history was counted.
///
/// ```
/// use history_core::{Edit, Editor, Message, Part, Role};
///
/// /// Can write a summary, but declines every edit.
/// struct Words;
///
/// impl Editor<Message> for Words {
///     fn count(&self, text: &str) -> u64 { text.split_whitespace().count() as u64 }
///     fn user_message(&self, text: &str) -> Message {
///         Message::new(Role::User, self.count(text)).with_part(Part::Text(text.into()))
///     }
///     fn apply(&self, message: &Message, _: &Edit) -> Option<Message> { Some(message.clone()) }
/// }
///
/// assert_eq!(Words.user_message("Stock of A7?").tokens, 3);
/// ```
pub trait Editor<M>: Send + Sync {
    /// The tokens of `text` alone.
    fn count(&self, text: &str) -> u64;

    /// A user's message that says `text`. Summaries are made with it.
    fn user_message(&self, text: &str) -> M;

    /// A user's message that says `blocks`, one after another. Where a provider caches only up to
    /// the end of a block, each should be a text block of its own. By default they are one text.
    fn user_message_in_blocks(&self, blocks: &[&str]) -> M {
        self.user_message(&blocks.concat())
    }

    /// `message` after `edit`, counted again, or `None` if nothing is left of it. An edit that
    /// does not apply gives the message back as it was.
    fn apply(&self, message: &M, edit: &Edit) -> Option<M>;

    /// `message` after `first` and then each of `rest`. An editor overrides this if it can count
    /// the message once for them all.
    fn apply_all(&self, message: &M, first: &Edit, rest: &[Edit]) -> Option<M> {
        rest.iter().try_fold(self.apply(message, first)?, |it, edit| self.apply(&it, edit))
    }

    /// For each result in `message`, the separate texts that it holds, such as `stdout` and `stderr`
    /// or the caption of an image. The entry is `None`, or missing, if the result is one text and
    /// nothing else. An editor that lists texts must support [`Edit::ReplaceInResult`].
    fn result_texts(&self, _message: &M) -> Vec<Option<Vec<String>>> {
        Vec::new()
    }

    /// What `message` takes of a request. By default that is nothing, so no limit is ever reached.
    fn size(&self, _message: &M) -> Size {
        Size::default()
    }
}
