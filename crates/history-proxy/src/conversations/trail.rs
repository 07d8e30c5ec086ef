//! A history reduced to hashes and counts, by which the next request of it is recognized.

use history_agent::format::{Codec, without_cache_markers};
use history_agent::{Document, core::Role};
use twox_hash::XxHash3_128;

use crate::{cancel::Cancellation, failure::Failure};

/// The length and hash of a message's bytes. It is quick to make, but changes when a cache marker
/// moves.
type Spelling = (usize, u128);

fn spelling(json: &str) -> Spelling {
    (json.len(), XxHash3_128::oneshot(json.as_bytes()))
}

pub(crate) struct Spellings(Vec<Spelling>);

impl Spellings {
    pub fn of(document: &Document) -> Self {
        Self(document.messages().map(spelling).collect())
    }
}

#[derive(Default)]
pub(crate) struct Trail(Vec<Step>);

#[derive(Clone, Copy, Default)]
struct Step {
    spelling: Spelling,
    /// The hash of the history up to and with this message, wherever its cache markers are.
    prefix: u128,
    /// The tokens of the same.
    tokens: u64,
    is_reply: bool,
}

impl Trail {
    /// Reads and counts only the messages that follow those which it shares with `known`.
    pub fn new(
        document: &Document,
        codec: &Codec,
        spellings: &Spellings,
        known: &Self,
        cancellation: &Cancellation,
    ) -> Result<Self, Failure> {
        let mut steps = known.0[..known.same_bytes(spellings)].to_vec();
        for (index, spelling) in spellings.0.iter().copied().enumerate().skip(steps.len()) {
            cancellation.check()?;
            let message = document.decode_at(index, codec)?;
            let last = steps.last().copied().unwrap_or_default();
            let unmarked = XxHash3_128::oneshot(without_cache_markers(&message.json).as_bytes());
            steps.push(Step {
                spelling,
                prefix: XxHash3_128::oneshot(
                    &[last.prefix, unmarked].map(u128::to_le_bytes).concat(),
                ),
                tokens: last.tokens.saturating_add(message.tokens),
                is_reply: message.role == Role::Assistant,
            });
        }
        Ok(Self(steps))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        self.0.capacity() * size_of::<Step>()
    }

    /// The length of its message at `index`, if `text` starts with that.
    pub fn recognize(&self, index: usize, text: &str) -> Option<usize> {
        let known = self.0.get(index)?.spelling;
        let json = text.get(..known.0).filter(|json| json.ends_with('}'))?;
        (spelling(json) == known).then_some(known.0)
    }

    /// How many of its first messages have these bytes.
    pub fn same_bytes(&self, spellings: &Spellings) -> usize {
        self.0.iter().zip(&spellings.0).take_while(|(step, other)| step.spelling == **other).count()
    }

    /// How many of their first messages the two histories share.
    pub fn overlap(&self, other: &Self) -> usize {
        self.0.iter().zip(&other.0).take_while(|(one, other)| one.prefix == other.prefix).count()
    }

    /// The hash of this many of the first `messages`. Stores hold it, so it must never change.
    pub fn prefix(&self, messages: usize) -> Option<u128> {
        Some(self.0.get(messages.checked_sub(1)?)?.prefix)
    }

    /// Whether the model speaks in this many of the first `messages`.
    pub fn has_reply_within(&self, messages: usize) -> bool {
        self.0.iter().take(messages).any(|step| step.is_reply)
    }

    pub fn tokens(&self) -> u64 {
        self.0.last().map_or(0, |step| step.tokens)
    }

    /// The tokens of this many of the first `messages`.
    pub fn tokens_within(&self, messages: usize) -> u64 {
        self.0[..messages.min(self.len())].last().map_or(0, |step| step.tokens)
    }

    /// The tokens that each earlier request had, oldest first: all that precedes each reply.
    pub fn earlier_requests(&self) -> impl Iterator<Item = u64> {
        let pairs = self.0.iter().zip(self.0.iter().skip(1));
        pairs.filter(|(step, next)| !step.is_reply && next.is_reply).map(|(step, _)| step.tokens)
    }
}
