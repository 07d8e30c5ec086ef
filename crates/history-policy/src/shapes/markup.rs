//! What the tags and fences in a message say about who wrote which part.

/// As the Latin, the East Asian and the Arabic scripts write them.
pub(crate) const QUESTION_MARKS: [char; 3] = ['?', '？', '؟'];

/// Splits a reply into what it says and the code block or element that it ends with. That is how
/// an agent acts that does not call tools.
pub(crate) fn split_action(reply: &str) -> Option<(&str, &str)> {
    let reply = reply.trim_end();
    // Some agents have the model mark the end of its code.
    let reply = reply.strip_suffix("<end_code>").map_or(reply, str::trim_end);
    if let Some(open) = reply.strip_suffix("```") {
        let start =
            open.rfind("\n```").map(|at| at + 1).or(open.starts_with("```").then_some(0))?;
        return Some((&reply[..start], open[start..].split_once('\n')?.1.trim_end()));
    }
    last_element(reply)
}

/// Splits `text` ahead of the element that it ends with.
pub(crate) fn last_element(text: &str) -> Option<(&str, &str)> {
    let name = text.strip_suffix('>')?.rsplit_once("</")?.1;
    let opens = |(at, tag): &(usize, &str)| text[at + tag.len()..].starts_with(['>', ' ']);
    let (start, _) = text.rmatch_indices(&format!("<{name}")).find(opens)?;
    Some(text.split_at(start))
}

/// Whether `text` opens as a program writes: with an element or a label that calls it output.
pub(crate) fn opens_like_output(text: &str) -> bool {
    const LABELS: [&str; 7] =
        ["observation", "returncode", "exit", "stdout", "stderr", "execution", "call id"];
    // A person who pastes output may well put one of these above it, but not in a tag or brackets.
    const IN_MARKUP: [&str; 3] = ["output", "result", "response"];
    let has = |text: &str, words: &[&str]| {
        let text = text.to_ascii_lowercase();
        words.iter().any(|word| text.contains(word))
    };
    if let Some((name, ..)) = element(text) {
        return has(name, &LABELS) || has(name, &IN_MARKUP);
    }
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    let first = first.trim_end();
    let words = first.split_whitespace().count();
    let is_label = match first.chars().last() {
        Some(':') if first.starts_with('[') => first.contains("] ") && has(first, &IN_MARKUP),
        Some(':') => words <= 2 && has(first, &LABELS),
        // As in `Exit code 0`.
        Some('0'..='9') => words <= 4 && !rest.is_empty() && has(first, &LABELS),
        _ => false,
    };
    is_label && !ends_with_question(text)
}

/// A person who pastes output tends to go on to ask about it.
fn ends_with_question(text: &str) -> bool {
    text.trim_end().ends_with(QUESTION_MARKS)
}

/// The name and the content of the element that `text` starts with, and what follows it.
pub(crate) fn element(text: &str) -> Option<(&str, &str, &str)> {
    let (tag, rest) = text.strip_prefix('<')?.split_once('>')?;
    let name = tag.split(' ').next()?;
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || "-_".contains(c));
    if !is_name {
        return None;
    }
    // Codex has a tag of two words, which it repeats in full at the end.
    let until = |close: &str| rest.split_once(&format!("</{close}>"));
    let (content, rest) = until(name).or_else(|| until(tag))?;
    Some((name, content.trim(), rest))
}
