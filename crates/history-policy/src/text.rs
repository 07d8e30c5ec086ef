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

/// How many of some items `measure` finds within `room`, or `None` if not even none are. Their
/// `sizes` are roughly in proportion to what they add, so it takes far fewer tries than [`largest`].
/// It stops within a five-hundredth of `room`.
pub(crate) fn most_within(
    sizes: impl Iterator<Item = usize>,
    room: u64,
    mut measure: impl FnMut(usize) -> u64,
) -> Option<usize> {
    let ends = Vec::from_iter([0].into_iter().chain(sizes).scan(0, |end, size| {
        *end += size + 1;
        Some(*end as f64)
    }));
    let (mut good, mut taken) = (0, Some(measure(0)).filter(|it| *it <= room)?);
    let (mut bad, mut rate) = (ends.len(), 1.0 / 3.0);
    while bad - good > 1 && room - taken > room / 500 {
        let goal = ends[good] + (room - taken) as f64 / rate;
        let next =
            ends.partition_point(|end| *end <= goal).saturating_sub(1).clamp(good + 1, bad - 1);
        let measured = measure(next);
        rate = measured.saturating_sub(taken).max(1) as f64 / (ends[next] - ends[good]);
        match measured <= room {
            true => (good, taken) = (next, measured),
            false => bad = next,
        }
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

/// About the most bytes that `measure` finds within `most` tokens, given that `bytes` take `tokens`.
/// It measures only a few times, where [`largest`] would measure a few dozen.
pub(crate) fn scaled_to_fit(
    mut bytes: usize,
    mut tokens: u64,
    most: u64,
    measure: impl Fn(usize) -> u64,
) -> usize {
    loop {
        bytes = (bytes as u128 * u128::from(most) / u128::from(tokens.max(1)) * 49 / 50) as usize;
        tokens = measure(bytes);
        if tokens <= most || bytes == 0 {
            return bytes;
        }
    }
}

/// All that a reader may take for the end of a line.
pub(crate) const BREAKS: [char; 7] =
    ['\n', '\r', '\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}'];

/// The lines of `text` at any kind of line break, without the blank ones or the space at their ends.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split(BREAKS).map(str::trim_end).filter(|line| !line.is_empty())
}

/// `text` with all lines but the first indented, so that none can pass for an entry of its own.
pub(crate) fn indented(text: &str) -> String {
    Vec::from_iter(lines(text)).join("\n  ").trim_start().into()
}

/// The most bytes in one sentence, unless it has no space to end at.
pub(crate) const SENTENCE: usize = 160;

/// `text` split after lines and sentences, and between words where one runs on. Nothing is lost.
pub(crate) fn sentences(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (mut end, mut before) = (text.len(), ' ');
        for (at, c) in text.char_indices() {
            // A stop near the start belongs to a list's number or an abbreviation.
            let stop = matches!(before, '.' | '?' | '!') && at > 12;
            if matches!(c, '\n' | '。')
                || (c == ' ' && (stop || at >= SENTENCE))
                || at >= 3 * SENTENCE
            {
                end = at + c.len_utf8();
                break;
            }
            before = c;
        }
        let sentence;
        (sentence, text) = text.split_at(end);
        (!sentence.is_empty()).then_some(sentence)
    })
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
