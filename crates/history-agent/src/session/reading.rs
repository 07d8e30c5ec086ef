//! Reads a history that is sent again and again, and goes over as little of it as it can.

use history_core::Message;
use history_format::{Codec, Document, Repair, Seams, repair, without_cache_markers};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

use crate::{Error, setup::Setup};

/// What is remembered of the history that was last read. It holds no message.
#[derive(Clone, Default)]
pub(super) struct Reading {
    /// The length and the hash of each message's bytes, as the client sent them.
    spellings: Vec<(usize, u128)>,
    /// The messages from which the format was detected, by index.
    witnesses: Vec<usize>,
    seams: Seams,
    /// The hash of each prefix of the repaired history, from the empty one on.
    prefixes: Vec<u128>,
    repairs: Vec<Repair>,
}

/// The first messages of a repaired history.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Prefix {
    pub messages: usize,
    #[serde(with = "hex")]
    pub hash: u128,
}

/// How a new history compares with the one that was last read.
pub(super) struct Comparison {
    /// How many of the first messages have the same bytes.
    pub unchanged: usize,
    /// Whether the same messages as before tell the format.
    pub has_same_witnesses: bool,
}

/// The end of a repaired history. Its messages have yet to be counted.
pub(super) struct Tail {
    /// The position of the first.
    pub start: usize,
    pub messages: Vec<Message>,
}

impl Reading {
    /// The length of the message that was at `index`, if `text` starts with the same bytes.
    pub fn recognize(&self, index: usize, text: &str) -> Option<usize> {
        let (length, hash) = *self.spellings.get(index)?;
        (spelling(text.get(..length)?) == (length, hash)).then_some(length)
    }

    /// Takes in the bytes of `document`, and readies it for its format to be detected.
    pub fn compare(&mut self, document: &mut Document) -> Comparison {
        let spellings = Vec::from_iter(document.messages().map(spelling));
        let unchanged = spellings.iter().zip(&self.spellings).take_while(|(a, b)| a == b).count();
        let witnesses = document.survey_after(unchanged, &self.witnesses);
        let has_same_witnesses =
            witnesses == self.witnesses && witnesses.iter().all(|index| *index < unchanged);
        (self.spellings, self.witnesses) = (spellings, witnesses);
        Comparison { unchanged, has_same_witnesses }
    }

    /// Reads `document` from the last reply among its `unchanged` messages. `None` means that
    /// its end cannot be judged alone, so it must be [read whole](Self::read_whole).
    pub fn read_tail(
        &mut self,
        setup: &Setup,
        document: &Document,
        unchanged: usize,
    ) -> Option<Tail> {
        let seam = self.seams.latest(unchanged)?;
        let messages = decode(&setup.codec, document, seam.given).ok()?;
        let messages = self.seams.extend(&setup.codec, &setup.request, seam, messages)?;
        self.prefixes.truncate(seam.repaired + 1);
        self.hash_prefixes(&messages);
        Some(Tail { start: seam.repaired, messages })
    }

    /// Reads and repairs all of `document`.
    pub fn read_whole(&mut self, setup: &Setup, document: &Document) -> Result<Tail, Error> {
        let repaired = repair(&setup.codec, &setup.request, decode(&setup.codec, document, 0)?);
        self.seams = Seams::new(&setup.codec, document.len(), &repaired);
        self.repairs = repaired.repairs;
        self.prefixes = vec![hash(setup.settings.format.as_bytes())];
        self.hash_prefixes(&repaired.messages);
        Ok(Tail { start: 0, messages: repaired.messages })
    }

    /// What was mended in the whole history.
    pub fn repairs(&self) -> &[Repair] {
        &self.repairs
    }

    /// The prefix of this many `messages`, if there are as many.
    pub fn prefix(&self, messages: usize) -> Option<Prefix> {
        self.prefixes.get(messages).map(|hash| Prefix { messages, hash: *hash })
    }

    pub fn starts_with(&self, prefix: Prefix) -> bool {
        self.prefix(prefix.messages) == Some(prefix)
    }

    /// Checkpoints hold these hashes, so how they are made must never change. They cover all that
    /// a compaction can depend on: a message's JSON, and what a repair found out about it.
    fn hash_prefixes(&mut self, messages: &[Message]) {
        let mut last = self.prefixes.last().copied().unwrap_or_default();
        self.prefixes.extend(messages.iter().map(|Message { json, role, mid_call, .. }| {
            let json = hash(without_cache_markers(json).as_bytes());
            last = hash(format!("{last:032x} {json:032x} {role} {mid_call}").as_bytes());
            last
        }));
    }
}

fn decode(codec: &Codec, document: &Document, start: usize) -> Result<Vec<Message>, Error> {
    let decode = |(index, json)| {
        codec.decode_uncounted(json).map_err(|error| error.at(document.place(index)).into())
    };
    document.messages().enumerate().skip(start).map(decode).collect()
}

fn spelling(json: &str) -> (usize, u128) {
    (json.len(), hash(json.as_bytes()))
}

fn hash(bytes: &[u8]) -> u128 {
    XxHash3_128::oneshot(bytes)
}

/// As a number, a hash would be rounded by most programs that handle JSON.
mod hex {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(hash: &u128, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{hash:032x}"))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u128, D::Error> {
        u128::from_str_radix(&String::deserialize(deserializer)?, 16).map_err(D::Error::custom)
    }
}
