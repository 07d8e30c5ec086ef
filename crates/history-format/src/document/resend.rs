//! Reads a history that a client sends again on every turn, and parses only what is new in it.

use std::cell::RefCell;

use super::{Document, detect::Survey, skim::skim};
use crate::{Error, text};

/// How much of a document was in an earlier one, from [`Document::parse_after`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Overlap {
    /// The index of the earlier document.
    pub earlier: usize,
    /// How many leading messages have the same bytes in both documents. It is at least 1.
    pub messages: usize,
    /// Whether the request is the same and no other message hints at a format. Detecting the
    /// format would then give what it gave for the earlier document.
    pub has_same_format: bool,
}

impl Document {
    /// As [`parse`](Self::parse), but leading messages that one of the `earlier` documents also
    /// starts with are only compared, and not parsed again. So is a request that one has. It also returns the longest such
    /// overlap. Of several that are as long, the first is returned.
    ///
    /// ```
    /// use history_format::Document;
    ///
    /// let first = Document::parse(r#"[{"role":"user","content":"Hi"}]"#)?;
    /// let longer = r#"[{"role":"user","content":"Hi"},{"role":"assistant","content":"Hello"}]"#;
    /// let (second, overlap) = Document::parse_after(longer, &[&first])?;
    /// assert_eq!((second.len(), overlap.map(|overlap| overlap.messages)), (2, Some(1)));
    /// # Ok::<(), history_format::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`parse`](Self::parse).
    pub fn parse_after(
        bytes: impl AsRef<[u8]>,
        earlier: &[&Self],
    ) -> Result<(Self, Option<Overlap>), Error> {
        let matches = RefCell::new(Matches { earlier, candidates: Vec::new(), messages: 0 });
        let recognize = |index, text: &str| matches.borrow_mut().recognize(index, text);
        let text = text::decode_borrowed(bytes.as_ref())?.into_owned();
        let skimmed =
            skim(&text, Some(&recognize)).and_then(|it| Self::from_skim(&text, it, earlier));
        let mut document = Self::with_text(skimmed, text, 1)?;
        let Matches { candidates, messages, .. } = matches.into_inner();
        let Some(&index) = candidates.first().filter(|_| messages > 0) else {
            return Ok((document, None));
        };

        let old = earlier[index].survey().deciding_messages();
        let shared = old.iter().copied().filter(|index| *index < messages);
        document.survey = Survey::of_some(&document, shared.chain(messages..document.len())).into();
        let has_same_format = document.request == earlier[index].request
            && document.survey().deciding_messages() == old
            && old.iter().all(|index| *index < messages);
        Ok((document, Some(Overlap { earlier: index, messages, has_same_format })))
    }
}

/// The earlier documents that start as the text does, as far as the text has been read.
struct Matches<'a> {
    earlier: &'a [&'a Document],
    /// The indexes of the documents that have all of the first `messages`.
    candidates: Vec<usize>,
    messages: usize,
}

impl Matches<'_> {
    /// The length of the message at `index`, which `text` starts with, if it is a known one.
    fn recognize(&mut self, index: usize, text: &str) -> Option<usize> {
        // The reader starts again if the text has another shape than it first tried.
        if index == 0 {
            (self.candidates, self.messages) = ((0..self.earlier.len()).collect(), 0);
        }
        if index != self.messages {
            return None;
        }
        let known = |candidate: &usize| {
            let earlier = self.earlier[*candidate];
            // Slicing a `str` would read the message's end first, which defeats prefetching.
            let json = earlier.text.as_bytes().get(earlier.spans.get(index)?.clone())?;
            (text.as_bytes().starts_with(json) && json.ends_with(b"}")).then_some(json.len())
        };
        let mut candidates = self.candidates.iter().enumerate();
        let (first, length) = candidates.find_map(|(at, it)| Some((at, known(it)?)))?;
        let mut at = 0..;
        self.candidates.retain(|it| {
            at.next().is_some_and(|at| at == first || at > first && known(it).is_some())
        });
        self.messages += 1;
        Some(length)
    }
}
