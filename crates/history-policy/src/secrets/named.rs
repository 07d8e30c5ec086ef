//! Finds values that their name marks as secret, as in `DB_PASSWORD=…` or `"apiKey": "…"`.

use std::ops::Range;

use super::{has_letter_and_digit, runs};

/// What a name says about its value.
#[derive(Clone, Copy, PartialEq)]
enum Name {
    /// The value is a secret, unless it is code or a placeholder.
    Secret,
    /// The name is also used for ordinary values, as in `ISSUE_KEY` or `MAX_TOKEN`. Only a value
    /// that looks random is a secret.
    Ambiguous,
}

/// How a name ends, in lower case and without separators, if its value is a secret.
const SECRET_ENDINGS: [&str; 13] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "credential",
    "credentials",
    "apikey",
    "secretkey",
    "secretkeybase",
    "accesskey",
    "privatekey",
    "signingkey",
    "encryptionkey",
];

/// Directly before `token` or `key`, these name a value that an agent needs again.
const ORDINARY_QUALIFIERS: [&str; 13] = [
    "page",
    "next",
    "continuation",
    "cursor",
    "sync",
    "cache",
    "object",
    "primary",
    "foreign",
    "partition",
    "sort",
    "idempotency",
    "public",
];

/// Schemas and settings have these where a secret could stand.
const PLACEHOLDERS: [&str; 7] =
    ["string", "required", "optional", "password", "include", "undefined", "redacted"];

const SHORTEST_SECRET: usize = 6;

/// Few names in code have this many characters without a separator.
const LONG_RUN: usize = 20;

/// A name or a value is judged by this many bytes, so that the time stays linear in the text.
const JUDGED_BYTES: usize = 256;

/// The byte ranges of such values in `text`.
pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let mut secrets: Vec<Range<usize>> = Vec::new();
    for span in runs(text, |c| c.is_ascii_alphanumeric() || matches!(c, '_' | '-')) {
        if secrets.last().is_none_or(|secret| secret.end <= span.start) {
            secrets.extend(secret_after(text, span));
        }
    }
    secrets
}

fn secret_after(text: &str, name_span: Range<usize>) -> Option<Range<usize>> {
    let name = &text[name_span.clone()];
    let after_name = &text[name_span.end..];
    let rest = skip_separator(name, after_name)?;
    let kind = classify(name)?;
    let quote = ["\\\"", "\"", "'", "`"].into_iter().find(|quote| rest.starts_with(quote));
    let rest = &rest[quote.map_or(0, str::len)..];

    let judged = &rest[..rest.floor_char_boundary(JUDGED_BYTES)];
    let value = up_to_end(judged, quote);
    if value.len() < SHORTEST_SECRET || is_reference(value, quote.is_some(), judged) {
        return None;
    }
    // In `NAME=value` a shell takes the value as it is, where other code would take a variable.
    let is_shell =
        name.starts_with("--") || !name.contains(char::is_lowercase) && after_name.starts_with('=');
    let is_secret = match kind {
        Name::Ambiguous => looks_random(value),
        // A label in a form has spaces too, as in `"password": "Enter your password"`.
        Name::Secret if value.contains(' ') => is_shell || ends_with(name, "passphrase"),
        Name::Secret if is_shell || quote.is_some() => true,
        Name::Secret => value.contains(|c: char| c.is_ascii_digit() || "!@#".contains(c)),
    };
    let start = text.len() - rest.len();
    is_secret.then(|| start..start + up_to_end(rest, quote).len())
}

fn classify(name: &str) -> Option<Name> {
    if SECRET_ENDINGS.iter().any(|ending| ends_with(name, ending)) {
        return Some(Name::Secret);
    }
    // Alone or within a word these mean something else: `PWD`, `bypass`, a map's `key`.
    if ["_pass", "_PASS", "_pwd", "_PWD"].iter().any(|ending| name.ends_with(ending)) {
        return Some(Name::Secret);
    }
    let is_key = name.ends_with("_KEY") || name.ends_with("-Key") || ends_with(name, "accountkey");
    let stem = match is_key {
        true => &name[..name.len() - "key".len()],
        false if ends_with(name, "token") => &name[..name.len() - "token".len()],
        false if ends_with(name, "bearer") || ends_with(name, "authorization") => "",
        false => return None,
    };
    let is_ordinary = ORDINARY_QUALIFIERS.iter().any(|word| ends_with(stem, word));
    (!is_ordinary).then_some(Name::Ambiguous)
}

/// Whether `name` ends in these lower-case `letters`, whatever its case and separators.
fn ends_with(name: &str, letters: &str) -> bool {
    let mut own = name.bytes().rev().filter(|byte| !matches!(byte, b'_' | b'-'));
    letters
        .bytes()
        .rev()
        .all(|letter| own.next().is_some_and(|it| it.eq_ignore_ascii_case(&letter)))
}

/// The text from the value on, if `after_name` assigns one. Quotes, Markdown's emphasis and an
/// index's bracket may close the name.
fn skip_separator<'a>(name: &str, after_name: &'a str) -> Option<&'a str> {
    let rest = after_name.trim_start_matches(['"', '\'', '`', '\\', '*', ']', ' ', '\t']);
    let separator = ["=>", ":=", "=", ":", "is "].into_iter().find(|it| rest.starts_with(it));
    let is_element = after_name.starts_with('>');
    let rest = match separator {
        Some(separator) => &rest[separator.len()..],
        None if is_element => &after_name[1..],
        None if name.starts_with("--") || ends_with(name, "bearer") => {
            after_name.strip_prefix(' ')?
        }
        None => return None,
    };
    let rest = rest.trim_start_matches(['*', '=', ' ', '\t']);
    // The scheme of an `Authorization` header. `Bearer` counts as a name of its own.
    let unquoted = rest.trim_start_matches(['\\', '"', '\'']);
    let after_scheme =
        ["Basic ", "Token ", "token "].iter().find_map(|it| unquoted.strip_prefix(it));
    Some(after_scheme.filter(|_| ends_with(name, "authorization")).unwrap_or(rest))
}

/// The value at the start of `rest`, which follows the opening `quote` if there is one.
fn up_to_end<'a>(rest: &'a str, quote: Option<&str>) -> &'a str {
    if let Some(quote) = quote {
        let ends = |at: &usize| rest[*at..].starts_with(quote) || rest[*at..].starts_with('\n');
        return &rest[..rest.char_indices().map(|(at, _)| at).find(ends).unwrap_or(rest.len())];
    }
    let end = rest.find(|c: char| c.is_whitespace() || "\"'\\`,;&<".contains(c));
    rest[..end.unwrap_or(rest.len())].trim_end_matches(['.', ')', '}', '*'])
}

/// Whether `value` only says where a secret is, or stands in for one. `line` starts with `value`.
fn is_reference(value: &str, is_quoted: bool, line: &str) -> bool {
    let is_placeholder = value.starts_with(['$', '%', '{', '<', '[', '*'])
        || PLACEHOLDERS.iter().any(|word| value.eq_ignore_ascii_case(word));
    let is_path = ["/", "./", "../", "~/", "http://", "https://"]
        .iter()
        .any(|start| value.starts_with(start));
    is_placeholder || is_path && !looks_random(value) || !is_quoted && is_code(value, line)
}

/// Whether `value` is a field such as `self.password2`, or starts a call or an index.
fn is_code(value: &str, line: &str) -> bool {
    let is_in_path = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | ':');
    let is_name_start = |c: char| c.is_ascii_alphabetic() || c == '_';
    let rest = value.trim_start_matches(is_in_path);
    let line = line.lines().next().unwrap_or_default().trim_end();
    match rest.chars().next() {
        None => value.split_once('.').is_some_and(|(owner, fields)| {
            let is_field = |name: &str| name.len() < LONG_RUN && name.starts_with(is_name_start);
            owner.chars().all(is_name_start) && fields.split('.').all(is_field)
        }),
        Some('(') => line.contains(')') || line.ends_with('('),
        Some('[') => line.contains(']'),
        Some(_) => false,
    }
}

/// Whether `value` has eight letters and digits in a row, with some of each. Numbers, words and
/// ids such as `PROJ-1234` do not.
fn looks_random(value: &str) -> bool {
    value
        .split(|c: char| !c.is_ascii_alphanumeric())
        .any(|run| run.len() >= 8 && has_letter_and_digit(run))
}
