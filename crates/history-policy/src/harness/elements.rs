//! Finds the element that a text starts or ends with, also where its content mentions its tag.
//!
//! A harness puts the two tags on lines of their own, and a rules file may well speak of them.

use crate::shapes::{element, last_element};

/// The name and the content of the element that `text` starts with, and what follows it.
pub(super) fn first(text: &str) -> Option<(&str, &str, &str)> {
    let inline @ (name, ..) = element(text)?;
    let (open, close) = (format!("<{name}>"), format!("</{name}>"));
    let Some(length) = balanced(text.split_inclusive('\n'), &open, &close) else {
        return Some(inline);
    };
    let block = text[..length].trim_end();
    Some((name, block[open.len()..block.len() - close.len()].trim(), &text[block.len()..]))
}

/// Splits `text` ahead of the element that it ends with.
pub(super) fn last(text: &str) -> Option<(&str, &str)> {
    let name = text.strip_suffix('>')?.rsplit_once("</")?.1;
    let lines = text.split_inclusive('\n').rev();
    let length = balanced(lines, &format!("</{name}>"), &format!("<{name}>"));
    length.map(|length| text.split_at(text.len() - length)).or_else(|| last_element(text))
}

/// The bytes of `lines` from the first, which must be `start`, to the `end` that matches it.
fn balanced<'a>(lines: impl Iterator<Item = &'a str>, start: &str, end: &str) -> Option<usize> {
    let (mut depth, mut bytes) = (0_usize, 0);
    for line in lines {
        let tag = line.trim_end();
        if depth == 0 && tag != start {
            return None;
        }
        (depth, bytes) =
            (depth + usize::from(tag == start) - usize::from(tag == end), bytes + line.len());
        if depth == 0 {
            return Some(bytes);
        }
    }
    None
}
