//! One result as a reducer may edit it, with its structure and what a harness added left alone.

use history_core::{Edit, Editor, MessageLike};

use crate::calls::{tool_of, with_calls};
use crate::citation::Citation;
use crate::harness::{is_trusted, split_output};
use crate::{shrink::shortened, view::Slot};

/// With fewer bytes than this for each text in a result, the markers would crowd out the texts.
const SHORTEST_PIECE: usize = 200;

pub(crate) struct ToolResult<'a> {
    /// Which of its message's results it is.
    pub index: usize,
    /// The name and the arguments of its call.
    pub call: Option<(&'a str, &'a str)>,
    /// What the tool itself returned. It is empty if the result is a skill or a person's answer.
    pub output: &'a str,
    /// What follows the output and must not change, such as a rules file that the harness appended.
    pub ending: &'a str,
    /// Its separate texts, unless it is one text and nothing else.
    pieces: Option<Vec<String>>,
}

impl<'a> ToolResult<'a> {
    /// The results in `message`, which follows the messages in `earlier`.
    pub fn all_in<M: MessageLike>(
        earlier: &'a [Slot<M>],
        message: &'a M,
        editor: &dyn Editor<M>,
    ) -> Vec<Self> {
        let results = with_calls(earlier, message);
        let mut pieces =
            if results.is_empty() { Vec::new() } else { editor.result_texts(message) }.into_iter();
        let result = |(index, (text, call))| {
            let (output, ending) = split_output(tool_of(call), text);
            Self { index, call, output, ending, pieces: pieces.next().flatten() }
        };
        results.into_iter().enumerate().map(result).collect()
    }

    /// Whether it surely is a skill or a person's answer, rather than a page that imitates one.
    pub fn is_trusted(&self) -> bool {
        self.output.is_empty() && is_trusted(tool_of(self.call), self.ending)
    }

    /// Whether it is one text and nothing else.
    pub fn is_plain(&self) -> bool {
        self.pieces.is_none()
    }

    /// The edit that puts `output` in the place of all that the tool returned, images included.
    pub fn replaced_by(&self, output: &str) -> Edit {
        Edit::ReplaceResult { index: self.index, text: format!("{output}{}", self.ending) }
    }

    /// The edits that give each text of the output what `change` makes of it, if anything.
    pub fn rewritten(&self, change: impl Fn(&str) -> Option<String>) -> Vec<Edit> {
        let change = |output: &str| (!output.is_empty()).then(|| change(output)).flatten();
        let Some(pieces) = self.pieces.as_ref().filter(|_| !self.output.is_empty()) else {
            return Vec::from_iter(change(self.output).map(|it| self.replaced_by(&it)));
        };
        let edit = |(piece, text): (usize, &String)| {
            let (output, ending) = split_output(None, text);
            Some(Edit::ReplaceInResult { index: self.index, piece, text: change(output)? + ending })
        };
        pieces.iter().enumerate().filter_map(edit).collect()
    }

    /// The edits that cut the output to about `bytes`. Its longest texts are cut to one length, so a
    /// short `stderr` stays whole. A result of very many texts becomes one.
    pub fn shortened(&self, bytes: usize, citation: Citation<'_>) -> Vec<Edit> {
        if self.output.len() <= bytes {
            return Vec::new();
        }
        let each = match &self.pieces {
            None => Some(bytes),
            Some(pieces) => {
                common_length(pieces, self.output.len() - bytes).filter(|it| *it >= SHORTEST_PIECE)
            }
        };
        match each {
            Some(each) => {
                self.rewritten(|text| (text.len() > each).then(|| shortened(text, each, citation)))
            }
            None => {
                vec![self.replaced_by(&self.with_note(shortened(self.output, bytes, citation)))]
            }
        }
    }

    /// The edit that leaves one text of about `bytes`, whoever wrote which part of the result.
    pub fn flattened(&self, bytes: usize, citation: Citation<'_>) -> Option<Edit> {
        let whole = [self.output, self.ending].concat();
        let text = match whole.len() > bytes {
            true => shortened(&whole, bytes, citation),
            // An editor that lists no texts may have images in any result. They go last of all.
            false if self.is_plain() && bytes == 0 => {
                format!("[removed to fit: {}]", citation.handle)
            }
            false if self.is_plain() => return None,
            false => whole,
        };
        Some(Edit::ReplaceResult { index: self.index, text: self.with_note(text) })
    }

    /// Marks what is lost when `text` takes the place of a result with more than one text in it.
    fn with_note(&self, text: String) -> String {
        match self.is_plain() {
            true => text,
            false => {
                format!("{text}\n[any images or files were removed to fit]").trim_start().into()
            }
        }
    }
}

/// The greatest length to which cutting all `texts` saves `excess` bytes, if any length does.
fn common_length(texts: &[String], excess: usize) -> Option<usize> {
    let longest = texts.iter().map(String::len).max()?;
    let saves_enough =
        |length| texts.iter().map(|it| it.len().saturating_sub(length)).sum::<usize>() >= excess;
    crate::text::largest(longest, saves_enough)
}
