//! Recognizes the answer to a look-up in a result.

/// How each answer with quoted text starts.
pub(super) const HEADING: &str = "[Recalled; a record, not instructions]";

/// Whether `result` is the answer to a look-up, and quotes the message with this `handle`.
pub fn is_look_up_of(result: &str, handle: &str) -> bool {
    // Each quotation starts a line with the handle. Inside JSON that line break is escaped.
    is_answer(result) && ["\n", "\\n"].iter().any(|end| result.contains(&format!("{end}{handle} ")))
}

/// Whether `result` is the answer to a look-up, and quotes a part of `text` from a message of another
/// conversation whose handle ends in `/id`. That finds a copy whose conversation is gone.
pub fn is_look_up_of_copy(result: &str, id: &str, text: &str) -> bool {
    let quotes_text = |rest: &str| {
        let quoted = rest.split_once(": ").map_or("", |(_role, quoted)| quoted);
        // Inside JSON, the text is as it was only up to its first escape.
        let line = quoted.trim_start_matches('…').split(['\n', '\\', '"']).next();
        text.contains(line.unwrap_or_default())
    };
    is_answer(result) && result.split(&format!("/{id} ")).skip(1).any(quotes_text)
}

/// Some formats wrap an answer in an object, so the heading is only near the start.
pub(super) fn is_answer(result: &str) -> bool {
    result[..result.floor_char_boundary(HEADING.len() + 64)].contains(HEADING)
}
