//! Masks keys and passwords, so that a summary does not copy them into every later prompt.

use std::{borrow::Cow, collections::HashMap, ops::Range};

use history_core::{MessageLike, Part};

use crate::Quote;

const MASK: &str = "[secret masked]";

/// How the keys of well-known services start.
const PREFIXES: [&str; 16] = [
    "sk-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xox",
    "AKIA",
    "ASIA",
    "AIza",
    "hf_",
    "npm_",
    "eyJ",
];

/// How the name of a field or variable that holds a secret ends, without its separators.
const NAMES: [&str; 12] = [
    "password",
    "passwd",
    "passphrase",
    "pass",
    "secret",
    "apikey",
    "secretkey",
    "accesskey",
    "privatekey",
    "token",
    "credentials",
    "bearer",
];

/// Tokens that only say where a list goes on, which the agent needs again.
const HARMLESS: [&str; 5] = ["page", "next", "continuation", "cursor", "sync"];

/// A value is judged by this much of its start.
const TELLING_BYTES: usize = 128;

/// The texts of some messages that hold a secret, masked, by their message and part.
#[derive(Default)]
pub(crate) struct Masked(HashMap<(usize, usize), String>);

impl Masked {
    pub fn of<'a, M: MessageLike + 'a>(messages: impl Iterator<Item = &'a M>) -> Self {
        let mut texts = HashMap::new();
        for (at, message) in messages.enumerate() {
            for (index, mut part) in message.parts().enumerate() {
                if let Some(Cow::Owned(safe)) = text_of(&mut part).map(|text| masked(text)) {
                    texts.insert((at, index), safe);
                }
            }
        }
        Self(texts)
    }

    /// `quotes` are of the same messages.
    pub fn apply<'a>(&'a self, mut quotes: Vec<Quote<'a>>) -> Vec<Quote<'a>> {
        for (&(at, index), safe) in &self.0 {
            text_of(&mut quotes[at].parts[index]).into_iter().for_each(|text| *text = safe);
        }
        quotes
    }
}

fn text_of<'p, 'a>(part: &'p mut Part<&'a str>) -> Option<&'p mut &'a str> {
    match part {
        Part::Text(text) | Part::Call { arguments: text, .. } | Part::Result { text, .. } => {
            Some(text)
        }
        _ => None,
    }
}

/// `text` with what has the shape of a secret replaced.
pub fn masked(text: &str) -> Cow<'_, str> {
    let mut secrets = Vec::from_iter(by_word(text).chain(in_urls(text)).chain(private_keys(text)));
    if secrets.is_empty() {
        return text.into();
    }
    secrets.sort_by_key(|range| range.start);
    let (mut safe, mut done) = (String::new(), 0);
    for Range { start, end } in secrets {
        if start >= done {
            safe.extend([&text[done..start], MASK]);
        }
        done = done.max(end);
    }
    (safe + &text[done..]).into()
}

/// Words that start as keys do, and the values after a name that says what they are.
fn by_word(text: &str) -> impl Iterator<Item = Range<usize>> {
    let is_apart = |c: char| !c.is_ascii_alphanumeric() && !matches!(c, '_' | '-');
    let secret_at = move |start: usize, word: &str| {
        // In JSON, the `n` of a line break clings to the word after it.
        let escaped = usize::from(text[..start].ends_with('\\'));
        let (word, start) = (&word[escaped..], start + escaped);
        if word.len() >= 16 && PREFIXES.iter().any(|it| word.starts_with(it)) && is_random(word) {
            let length =
                text[start..].find(|c| is_apart(c) && c != '.').unwrap_or(text.len() - start);
            return Some(start..start + text[start..start + length].trim_end_matches('.').len());
        }
        value_after(word, text, start + word.len())
    };
    // The words within a secret are passed over, or each would be followed to its end again.
    let mut done = 0;
    text.split(is_apart).filter(|word| word.len() >= 4).filter_map(move |word| {
        let start = Some(word.as_ptr().addr() - text.as_ptr().addr()).filter(|it| *it >= done)?;
        secret_at(start, word).inspect(|secret| done = secret.end)
    })
}

fn value_after(name: &str, text: &str, from: usize) -> Option<Range<usize>> {
    name.ends_with(['d', 'e', 's', 't', 'y', 'n', 'r', 'D', 'E', 'S', 'T', 'Y', 'N'])
        .then_some(())?;
    let letters =
        || name.bytes().rev().filter(u8::is_ascii_alphabetic).map(|it| it.to_ascii_lowercase());
    let kind = NAMES.into_iter().find(|it| letters().take(it.len()).eq(it.bytes().rev()));
    let kind = kind.or(name.ends_with("_KEY").then_some("key"))?;
    let lower = name.to_ascii_lowercase();
    let is_other_word = kind == "pass" && !lower.ends_with("_pass");
    (!is_other_word && !HARMLESS.iter().any(|it| lower.contains(it))).then_some(())?;

    let rest = text[from..].trim_start_matches(['"', '\'', '\\', ' ']);
    let signed = rest.strip_prefix(['=', ':']).map(|it| it.trim_start_matches('='));
    let needs_no_sign = kind == "bearer" || name.starts_with("--");
    let rest = signed.or(rest.strip_prefix("is ")).or(needs_no_sign.then_some(rest))?;
    let rest = rest.trim_start_matches(' ');
    let value = rest.trim_start_matches(['"', '\'', '\\']);
    let start = text.len() - value.len();
    let value = up_to_its_end(&value[..value.floor_char_boundary(TELLING_BYTES)]);

    // Code passes secrets around by name, and that must stay as it is.
    let is_code = value.contains(['(', '[', '{', '<']) || value.starts_with(['$', '%', '*']);
    let is_variable =
        name.bytes().all(|it| !it.is_ascii_lowercase()) && text[from..].starts_with('=');
    let is_literal = (is_variable && kind != "key")
        || (rest.starts_with(['"', '\'', '\\']) && kind.starts_with("pass"));
    let is_secret = value.len() >= 6 && !is_code && (is_literal || is_random(value));
    is_secret.then(|| start..start + up_to_its_end(&text[start..]).len())
}

fn up_to_its_end(value: &str) -> &str {
    let end = value.find(|c: char| c.is_whitespace() || "\"'\\`,;&".contains(c));
    value[..end.unwrap_or(value.len())].trim_end_matches(['.', ')', '}'])
}

fn is_random(word: &str) -> bool {
    word.contains(|c: char| c.is_ascii_digit()) && word.contains(|c: char| c.is_ascii_alphabetic())
}

/// The password in `scheme://user:password@host`.
fn in_urls(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("://").filter_map(|(at, _)| {
        let authority =
            text[at + 3..].split(|c: char| c.is_whitespace() || "/\"'".contains(c)).next()?;
        let (colon, end) = (authority.find(':')?, authority.rfind('@')?);
        (colon + 1 < end).then(|| at + 3 + colon + 1..at + 3 + end)
    })
}

fn private_keys(text: &str) -> impl Iterator<Item = Range<usize>> {
    const MARK: &str = "PRIVATE KEY-----";
    let mut done = 0;
    text.match_indices(MARK).filter_map(move |(at, _)| {
        let opens = at >= done && text[..at].rsplit("-----").next()?.starts_with("BEGIN");
        let start = at + MARK.len();
        let end = || text[start..].find("-----END").map_or(text.len(), |end| start + end);
        opens.then(|| start..end()).inspect(|key| done = key.end)
    })
}
