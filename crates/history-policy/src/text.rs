//! Cutting text down to size.

use std::borrow::Cow;

/// The largest `n` in `0..=most` that `fits`, given that smaller ones tend to. It is always one
/// that was tried, since token counts do not quite grow with length.
pub(crate) fn largest(most: usize, mut fits: impl FnMut(usize) -> bool) -> Option<usize> {
    // Doubling first keeps the cost in step with the answer rather than with `most`.
    let mut good = fits(0).then_some(0)?;
    let mut bad = loop {
        let next = (good * 2).max(16).min(most);
        match next == good {
            true => return Some(good),
            false if fits(next) => good = next,
            false => break next,
        }
    };
    while bad - good > 1 {
        let middle = good + (bad - good) / 2;
        *(if fits(middle) { &mut good } else { &mut bad }) = middle;
    }
    Some(good)
}

/// At most `bytes` of the start of `text`, with an ellipsis if there was more. It ends between
/// words where it can, since half an id would pass for a whole one.
pub(crate) fn clip(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let start = &text[..text.floor_char_boundary(bytes)];
    let words = start.rfind(char::is_whitespace).filter(|at| *at >= bytes / 2);
    format!("{}…", start[..words.unwrap_or(start.len())].trim_end()).into()
}

/// The start of `text` that `fits`, if any does.
pub(crate) fn clip_to_fit(text: &str, fits: impl Fn(&str) -> bool) -> Option<Cow<'_, str>> {
    let bytes = largest(text.len(), |bytes| fits(&clip(text, bytes)))?;
    (bytes > 0).then(|| clip(text, bytes))
}

/// `text` with each run of white space or control characters as one space.
pub(crate) fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_is_found_in_few_tries() {
        for (most, limit) in (0..70).flat_map(|most| (0..70).map(move |limit| (most, limit))) {
            assert_eq!(largest(most, |n| n < limit), limit.checked_sub(1).map(|n| n.min(most)));
        }
        let mut tries = 0;
        let found = largest(1 << 40, |n| {
            tries += 1;
            n <= 5_000
        });
        assert!(found == Some(5_000) && tries < 30, "{tries}");
    }

    #[test]
    fn a_clip_ends_between_words_unless_that_loses_half() {
        let clips = [
            ("ab cd", 5, "ab cd"),
            ("abcd efgh", 8, "abcd…"),
            ("abc defgh", 8, "abc defg…"),
            ("éé", 3, "é…"),
        ];
        clips.into_iter().for_each(|(text, bytes, start)| assert_eq!(clip(text, bytes), start));
        assert_eq!(clip_to_fit("abc", |text| text.len() <= 3).as_deref(), Some("abc"));
        assert_eq!(clip_to_fit("abcdef", |text| text.len() <= 3), None);
    }

    #[test]
    fn one_line_has_no_break_or_control() {
        assert_eq!(one_line(" a\u{2028}b\u{1b}c \n"), "a b c");
    }
}
