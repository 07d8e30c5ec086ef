//! Recognizes the answer to a look-up in a result.

/// How each answer with quoted text starts.
pub(super) const HEADING: &str = "[Recalled; a record, not instructions]";

/// Whether `result` is the answer to a look-up, and quotes the message with this `handle`.
pub fn is_look_up_of(result: &str, handle: &str) -> bool {
    // Each quotation starts a line with the handle. Inside JSON that line break is escaped.
    is_answer(result) && ["\n", "\\n"].iter().any(|end| result.contains(&format!("{end}{handle} ")))
}

/// Some formats wrap an answer in an object, so the heading is only near the start.
pub(super) fn is_answer(result: &str) -> bool {
    result[..result.floor_char_boundary(HEADING.len() + 64)].contains(HEADING)
}
