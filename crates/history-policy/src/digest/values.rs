//! Tells exact values from ordinary words, by their shape alone.

/// The words of `text`, with paths, addresses and amounts in one piece.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    let apart = |c: char| match c.is_ascii() {
        true => c.is_ascii_whitespace() || "\"'`()[]{}<>,;=|*".contains(c),
        // Scripts without spaces still set an ASCII id apart by their own letters.
        false => !c.is_alphanumeric() || c >= '\u{2e80}',
    };
    let trim = |word| str::trim_end_matches(word, ['.', ':', '!', '?']).trim_start_matches('$');
    text.split(apart).map(trim).filter(|word| !word.is_empty())
}

/// A value that cannot be guessed or worked out again: an id, a path, an address.
pub(super) const HANDLE: f32 = 1.0;

/// How much it would hurt to lose `word`, from 0 for an ordinary one to [`HANDLE`].
pub(super) fn weight(word: &str) -> f32 {
    let count = |is: fn(&u8) -> bool| word.bytes().filter(is).count();
    let (len, digits, letters) =
        (word.len(), count(u8::is_ascii_digit), count(u8::is_ascii_alphabetic));
    if letters == len && count(u8::is_ascii_uppercase) < 2 || len > 300 {
        return 0.0;
    }
    match () {
        () if letters > 0 && is_place(word) => HANDLE,
        () if is_date(word) => {
            if len == 10 {
                0.5
            } else {
                0.1
            }
        }
        () if letters == 0 && word.contains(':') => 0.05,
        () if letters == 0 && digits > 0 && word.contains('.') => 0.2,
        () if digits >= 5 || (digits > 0 && letters > 0 && len >= 5) => HANDLE,
        () if digits >= 2 => 0.1,
        () if letters == len && count(u8::is_ascii_uppercase) == len => match len {
            5..=12 => 0.6,
            3 | 4 => 0.15,
            _ => 0.0,
        },
        // A name in code: snake_case, dotted.name or CamelCase.
        () if letters >= 5 && (letters == len || word.contains(['_', '.'])) => 0.15,
        () => 0.0,
    }
}

/// A path, URL, e-mail address or file name.
fn is_place(word: &str) -> bool {
    let extension = word.rsplit_once('.').is_some_and(|(stem, extension)| {
        let lower = extension.bytes().all(|byte| byte.is_ascii_lowercase());
        stem.len() >= 2 && (2..=4).contains(&extension.len()) && lower
    });
    let separators = word.matches(['/', '\\']).count();
    extension || separators >= 2 || (word.len() > 3 && word.starts_with(['/', '~']))
}

fn is_date(word: &str) -> bool {
    let shape = word.bytes().take(10).map(|byte| if byte.is_ascii_digit() { b'0' } else { byte });
    shape.eq(*b"0000-00-00")
}

/// Whether `line` reports that something went wrong, rather than being code that might.
pub(super) fn is_error(line: &str) -> bool {
    let start = line[..line.floor_char_boundary(80)].to_ascii_lowercase();
    let signs =
        ["error:", "error[", "exception:", "failed", "fatal:", "denied", "not found", "no such"];
    start.starts_with("error") || signs.iter().any(|sign| start.contains(sign))
}

/// Whether a field called `key` holds what something is known by, whatever its shape.
pub(super) fn is_handle_key(key: &str) -> bool {
    let last = key.rsplit(['_', '.', '-']).next().unwrap_or(key).to_ascii_lowercase();
    let names = ["id", "ids", "uuid", "sku", "code", "ref", "reference", "slug", "path", "url"];
    names.contains(&&*last) || key.ends_with("Id") || key.ends_with("ID")
}

pub(super) fn is_handle(key: &str, text: &str) -> bool {
    is_handle_key(key) || (!text.contains(' ') && weight(text) >= HANDLE)
}

pub(super) fn is_status_key(key: &str) -> bool {
    ["status", "state", "success", "ok", "error"].iter().any(|name| key.eq_ignore_ascii_case(name))
}

pub(super) fn is_name_key(key: &str) -> bool {
    ["name", "title", "label", "subject"].iter().any(|name| key.eq_ignore_ascii_case(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_keep_values_whole() {
        let text = "See (src/a.rs), pay $12.50; 注文A-17です id=x_1: «é»!";
        assert_eq!(
            Vec::from_iter(words(text)),
            ["See", "src/a.rs", "pay", "12.50", "A-17", "id", "x_1", "é"]
        );
    }

    #[test]
    fn shapes_are_weighed() {
        let longest = "a1".repeat(150);
        let shapes = [
            (
                HANDLE,
                &*format!("main.rs a@example.com a/b/c C:\\a\\b /tmp ~/ab 12345 ab1cd {longest}"),
            ),
            (0.6, "QXZPT ABCDEFGHIJKL"),
            (0.5, "2026-03-05"),
            (0.2, "12.5"),
            (0.15, "USD JSON read_all self.Items camelCaseName"),
            (0.1, "2026-03-05T10:00 42 1234 a12"),
            (0.05, "10:30"),
            (
                0.0,
                &*format!(
                    "word Word OK 7 a1 e.g ab.c and/or /ab a_bcd well-known ... // ABCDEFGHIJKLM {longest}a"
                ),
            ),
        ];
        for (expected, words) in shapes {
            words.split(' ').for_each(|word| assert_eq!(weight(word), expected, "{word}"));
        }
    }

    #[test]
    fn errors_are_told_from_code_that_mentions_them() {
        assert!(["Error 7", "KeyError: 'a'", "2 tests FAILED"].into_iter().all(is_error));
        assert!(!is_error("except ValueError as error") && !is_error(&(" ".repeat(80) + "failed")));
    }

    #[test]
    fn keys_name_handles() {
        assert!(["id", "order_id", "Item-SKU", "userId", "userID"].into_iter().all(is_handle_key));
        assert!(!["paid", "id_count"].into_iter().any(is_handle_key));
        assert!(is_handle("id", "7") && is_handle("to", "/tmp") && !is_handle("to", "/a b/c/d"));
        assert!(is_status_key("Status") && is_name_key("title"));
        assert!(!is_status_key("title") && !is_name_key("status"));
    }
}
