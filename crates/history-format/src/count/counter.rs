//! Counts the tokens of bare text.

use crate::model::Tokenizer;

/// Counts the tokens of a text. Any `Fn(&str) -> u64` is one.
pub trait Counter: Send + Sync {
    /// The tokens of `text`, with no framing. The same text must always give the same count.
    fn count(&self, text: &str) -> u64;

    /// Whether it is anything but the model's own tokenizer.
    fn is_estimate(&self) -> bool {
        true
    }
}

impl<F: Fn(&str) -> u64 + Send + Sync> Counter for F {
    fn count(&self, text: &str) -> u64 {
        self(text)
    }
}

impl Tokenizer {
    /// Turns the `tokens` that OpenAI's vocabulary makes of `text` into the model's.
    fn calibrate(self, text: &str, mut tokens: u64) -> u64 {
        if self.splits_digits {
            let numbers = text.as_bytes().split(|byte| !byte.is_ascii_digit());
            tokens += numbers.map(|it| (it.len() - it.len().div_ceil(3)) as u64).sum::<u64>();
        }
        (tokens * self.percent + 50) / 100
    }
}

/// One of OpenAI's vocabularies, calibrated if the model has another.
#[cfg(feature = "tokenizer")]
pub(crate) struct Vocabulary(pub Tokenizer);

#[cfg(feature = "tokenizer")]
impl Counter for Vocabulary {
    fn count(&self, text: &str) -> u64 {
        let tokens = tiktoken::get_encoding(self.0.vocabulary).map(|bpe| bpe.count(text) as u64);
        self.0.calibrate(text, tokens.unwrap_or_else(|| rough(text)))
    }

    fn is_estimate(&self) -> bool {
        !self.0.is_own
    }
}

/// An estimate that needs no vocabulary.
pub(super) struct Rough(pub Tokenizer);

impl Counter for Rough {
    fn count(&self, text: &str) -> u64 {
        self.0.calibrate(text, rough(text))
    }
}

/// Splits text much as o200k does before it merges, and prices each run by its length.
fn rough(text: &str) -> u64 {
    let bytes_per_token = |byte: &u8| match byte {
        b'a'..=b'z' | b'A'..=b'Z' => 6,
        b'0'..=b'9' => 3,
        b' ' | b'\t' | b'\n' | b'\r' => 16,
        0x80.. => 4,
        _ => 2,
    };
    let same_run = |a: &u8, b: &u8| {
        bytes_per_token(a) == bytes_per_token(b)
            && !(a.is_ascii_lowercase() && b.is_ascii_uppercase())
    };
    let runs = text.as_bytes().chunk_by(same_run).filter(|run| *run != b" ");
    runs.map(|run| run.len().div_ceil(bytes_per_token(&run[0])) as u64).sum()
}
