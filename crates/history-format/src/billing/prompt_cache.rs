//! A provider's prompt cache, simulated for one conversation.

use std::collections::BTreeMap;

use history_core::{Message, Part};
use twox_hash::XxHash3_128;

use super::{breakpoints::Breakpoints, markers::may_have_marker};
use crate::{Prices, Usage, without_cache_markers};

/// How many positions before a breakpoint the provider looks for a cached prefix.
const LOOKBACK: u64 = 20;

/// What the provider has cached of a conversation's latest prompt. It has no clock: the caller
/// [`expire`](Self::expire)s it.
#[derive(Clone, Debug, Default)]
pub struct PromptCache {
    /// The messages of the latest prompt.
    messages: Vec<Fingerprint>,
    /// By their index, the blocks of those of them that have several texts and nothing else. A later
    /// prompt may keep the first blocks of such a message, as it does the layers of a record.
    blocks: BTreeMap<usize, Vec<TextBlock>>,
    /// The breakpoints of the latest prompt. `None` before the first prompt and after expiry.
    written: Option<Breakpoints>,
    is_used: bool,
}

/// What is kept of a message to recognize it in the next prompt.
#[derive(Clone, Copy, Debug, Default)]
struct Fingerprint {
    /// The hash of the message's bytes.
    bytes: u128,
    /// The hash of the message without its cache markers, which move from turn to turn.
    content: u128,
    /// The tokens of this message and of all before it.
    tokens: u64,
    /// The positions of this message and of all before it. Each block is a position, except that a
    /// run of calls, or of results, is one.
    positions: u64,
    /// The kind of the message's last block.
    last_block: BlockKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct TextBlock {
    hash: u128,
    bytes: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum BlockKind {
    Call,
    Result,
    #[default]
    Other,
}

/// What a [`PromptCache`] made of one prompt.
#[derive(Clone, Copy, Debug)]
pub struct CachedPrompt {
    /// The usage that the provider's documented rules give.
    pub usage: Usage,
    /// The tokens of the leading messages and blocks that the previous prompt had too, cached or not.
    pub unchanged: u64,
}

impl PromptCache {
    /// Empties the cache, as a pause that is longer than its lifetime does.
    pub fn expire(&mut self) {
        self.written = None;
    }

    /// Whether no prompt has been sent yet.
    pub fn is_unused(&self) -> bool {
        !self.is_used
    }

    /// How many messages the latest prompt had.
    pub fn messages(&self) -> usize {
        self.messages.len()
    }

    /// Takes the next prompt: `overhead` tokens of tools and top-level system prompt, the first
    /// `kept` messages of the previous prompt, and then `rest`. A caller that does not know how
    /// many messages were kept passes 0 and all of them.
    pub fn send<'a>(
        &mut self,
        overhead: u64,
        (kept, rest): (usize, impl IntoIterator<Item = &'a Message>),
        breakpoints: Breakpoints,
        prices: &Prices,
    ) -> CachedPrompt {
        let old_blocks = self.blocks.split_off(&kept);
        let same = self.replace_messages(kept, rest);
        let blocks = self.blocks.get(&same).zip(old_blocks.get(&same));
        let same_blocks =
            blocks.map_or(0, |(new, old)| new.iter().zip(old).take_while(|(a, b)| a == b).count());
        let tokens = |prefix: usize| overhead.saturating_add(self.end_of(prefix).tokens);
        let count = self.messages.len();
        let read = match self.hit_in_blocks(same, same_blocks, &breakpoints) {
            Some(blocks) => tokens(same).saturating_add(self.tokens_of_blocks(same, blocks)),
            None => self.longest_hit(same, &breakpoints).map_or(0, tokens),
        };
        let cacheable = breakpoints.longest(count).map_or(0, tokens);
        let usage = prices.usage(tokens(count), read, cacheable);
        let unchanged =
            self.end_of(same).tokens.saturating_add(self.tokens_of_blocks(same, same_blocks));
        (self.written, self.is_used) = (Some(breakpoints), true);
        CachedPrompt { usage, unchanged }
    }

    /// Returns how many leading messages are the same as before.
    fn replace_messages<'a>(
        &mut self,
        kept: usize,
        rest: impl IntoIterator<Item = &'a Message>,
    ) -> usize {
        let old = self.messages.split_off(kept.min(self.messages.len()));
        let (mut old, mut same) = (old.into_iter(), self.messages.len());
        for message in rest {
            let old = old.next();
            let new = Fingerprint::new(message, self.end_of(self.messages.len()), old);
            let is_same = |old: Fingerprint| {
                old.bytes == new.bytes || old.content == hash(&without_cache_markers(&message.json))
            };
            if same == self.messages.len() && old.is_some_and(is_same) {
                same += 1;
            }
            self.blocks.extend(text_blocks(message).map(|blocks| (self.messages.len(), blocks)));
            self.messages.push(new);
        }
        same
    }

    /// The longest prefix that is served to a prompt whose first `same` messages are unchanged.
    fn longest_hit(&self, same: usize, asked: &Breakpoints) -> Option<usize> {
        let (Some(written), Some(asked)) = (&self.written.as_ref()?.prefixes, &asked.prefixes)
        else {
            return Some(same);
        };
        let is_found = |prefix: &usize| {
            let distance =
                |from: usize| self.end_of(from).positions - self.end_of(*prefix).positions;
            asked.iter().any(|from| from >= prefix && distance(*from) <= LOOKBACK)
        };
        written.iter().copied().filter(|prefix| *prefix <= same).rfind(is_found)
    }

    /// How many blocks are served of the message at `index`, the first that has changed, if any are.
    /// Its first `same` blocks are unchanged.
    fn hit_in_blocks(&self, index: usize, same: usize, asked: &Breakpoints) -> Option<usize> {
        let written = self.written.as_ref().filter(|_| same > 0)?;
        if written.prefixes.is_none() {
            return Some(same);
        }
        let in_message = |it: &Breakpoints| {
            Vec::from_iter(it.inner.iter().filter(|(at, _)| *at == index).map(|(_, end)| *end))
        };
        let asked = in_message(asked);
        let is_found =
            |end: &usize| asked.iter().any(|from| from >= end && (from - end) as u64 <= LOOKBACK);
        in_message(written).into_iter().filter(|end| *end <= same).rfind(is_found)
    }

    /// The tokens of the first `count` blocks of the message at `index`, by their share of its bytes.
    fn tokens_of_blocks(&self, index: usize, count: usize) -> u64 {
        let Some(blocks) = self.blocks.get(&index) else { return 0 };
        let bytes = |count| blocks.iter().take(count).map(|it| u128::from(it.bytes)).sum::<u128>();
        let tokens = self.end_of(index + 1).tokens - self.end_of(index).tokens;
        let share = u128::from(tokens) * bytes(count) / bytes(blocks.len()).max(1);
        share.try_into().unwrap_or(tokens)
    }

    /// The fingerprint of the last message in a prefix of this many messages.
    fn end_of(&self, prefix: usize) -> Fingerprint {
        self.messages[..prefix.min(self.messages.len())].last().copied().unwrap_or_default()
    }
}

impl Fingerprint {
    /// `before` is that of the message before, and `old` that of the previous prompt's message in
    /// this place.
    fn new(message: &Message, before: Self, old: Option<Self>) -> Self {
        let (mut positions, mut last_block) = (before.positions, before.last_block);
        for part in &message.parts {
            let kind = match part {
                Part::Call { .. } => BlockKind::Call,
                Part::Result { .. } => BlockKind::Result,
                _ => BlockKind::Other,
            };
            positions += u64::from(kind == BlockKind::Other || kind != last_block);
            last_block = kind;
        }
        let bytes = hash(&message.json);
        let content = match old {
            Some(old) if old.bytes == bytes => old.content,
            _ if may_have_marker(&message.json) => hash(&without_cache_markers(&message.json)),
            _ => bytes,
        };
        let tokens = before.tokens.saturating_add(message.tokens);
        Self { bytes, content, tokens, positions, last_block }
    }
}

/// The blocks of `message`, if it has several texts and nothing else.
fn text_blocks(message: &Message) -> Option<Vec<TextBlock>> {
    let block = |part: &Part| match part {
        Part::Text(text) => Some(TextBlock { hash: hash(text), bytes: text.len() as u64 }),
        _ => None,
    };
    if message.parts.len() < 2 { None } else { message.parts.iter().map(block).collect() }
}

fn hash(json: &str) -> u128 {
    XxHash3_128::oneshot(json.as_bytes())
}
