//! Tells from a call's arguments which files it changes, and how.

use serde_json::{Map, Value};

/// One change to a file.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Write {
    pub path: String,
    /// The text that it replaces, as far as the call quotes it.
    pub old: String,
    /// The text that stands there afterwards.
    pub new: String,
    /// Whether nothing is left of what the file held before.
    pub is_whole: bool,
}

impl Write {
    /// The changes in `arguments`: a path beside new text, a patch, or a shell's redirection.
    pub fn all_in(arguments: &str) -> Vec<Self> {
        let Ok(Value::Object(fields)) = serde_json::from_str(arguments) else {
            return in_text(arguments);
        };
        let path = field(&fields, |key| {
            key.ends_with("path") || key.ends_with("file") || key == "filename"
        });
        let edits =
            fields.values().filter_map(Value::as_array).flatten().filter_map(Value::as_object);
        let named = [&fields].into_iter().chain(edits).filter_map(|it| in_fields(path?, it));
        let mut writes = Vec::from_iter(named);
        if writes.is_empty() {
            let items = fields
                .values()
                .flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), |it| it));
            writes.extend(items.filter_map(Value::as_str).flat_map(in_text));
        }
        writes
    }
}

fn field(fields: &Map<String, Value>, is_wanted: impl Fn(&str) -> bool) -> Option<&str> {
    fields
        .iter()
        .filter(|(key, _)| is_wanted(&key.to_ascii_lowercase()))
        .find_map(|(_, it)| it.as_str())
}

fn in_fields(path: &str, fields: &Map<String, Value>) -> Option<Write> {
    let is_place = |key: &str| key.ends_with("path") || key.ends_with("name");
    let old = field(fields, |key| (key.starts_with("old") && !is_place(key)) || key == "search");
    let part = field(fields, |key| {
        (key.starts_with("new") && !is_place(key))
            || ["replace", "replacement", "diff", "patch", "code_edit", "insert_text"]
                .contains(&key)
    });
    let whole =
        field(fields, |key| ["content", "contents", "file_text", "text", "code"].contains(&key));
    let (old, new) = (old.unwrap_or_default().into(), part.or(whole)?.into());
    Some(Write { path: path.into(), old, new, is_whole: part.is_none() })
}

fn in_text(text: &str) -> Vec<Write> {
    let patched = in_patch(text);
    if patched.is_empty() { in_shell(text) } else { patched }
}

/// One for each hunk of a unified diff, or of the patches that OpenAI's models write.
fn in_patch(text: &str) -> Vec<Write> {
    const HEADINGS: [(&str, bool); 4] = [
        ("*** Update File: ", false),
        ("*** Add File: ", true),
        ("*** Delete File: ", true),
        ("+++ b/", false),
    ];
    let mut writes: Vec<Write> = Vec::new();
    for line in text.lines() {
        let heading =
            HEADINGS.iter().find_map(|(start, whole)| Some((line.strip_prefix(start)?, *whole)));
        match (heading, writes.last_mut(), line.split_at_checked(1)) {
            (Some((path, is_whole)), ..) => {
                writes.push(Write { path: path.trim().into(), is_whole, ..Write::default() });
            }
            (_, Some(last), Some(("@", _))) if !last.new.is_empty() || !last.old.is_empty() => {
                let path = last.path.clone();
                writes.push(Write { path, ..Write::default() });
            }
            (_, Some(last), Some((sign @ (" " | "+" | "-"), rest)))
                if !line.starts_with("--- ") =>
            {
                let sides = [(&mut last.old, "+"), (&mut last.new, "-")];
                sides
                    .into_iter()
                    .filter(|(_, not)| sign != *not)
                    .for_each(|(it, _)| it.extend([rest, "\n"]));
            }
            _ => {}
        }
    }
    writes
}

/// A here-document that goes to a file, and the files that `sed -i` changes.
fn in_shell(script: &str) -> Vec<Write> {
    let unquoted = |word: &str| word.trim_matches(['\'', '"', ';']).to_owned();
    let (mut writes, mut lines) = (Vec::new(), script.lines());
    while let Some(line) = lines.next() {
        if let Some((_, end)) = line.split_once("<<") {
            let end =
                unquoted(end.trim_start_matches('-').split_whitespace().next().unwrap_or_default());
            let new =
                Vec::from_iter(lines.by_ref().take_while(|line| line.trim() != end)).join("\n");
            let target = line
                .split_once('>')
                .map(|(_, it)| (it.trim_start_matches('>'), !it.starts_with('>')));
            let target = target.and_then(|(it, is_whole)| {
                Some((unquoted(it.split_whitespace().next()?), is_whole))
            });
            let target = target.filter(|(path, _)| super::files(path).count() > 0);
            writes.extend(target.map(|(path, is_whole)| Write {
                path,
                new,
                is_whole,
                ..Write::default()
            }));
        } else {
            let edits =
                line.split("&&").filter(|command| command.trim_start().starts_with("sed -i"));
            let paths = edits.filter_map(|command| command.split_whitespace().last());
            let paths = paths
                .filter(|path| !path.ends_with(['\'', '\\']) && super::files(path).count() > 0);
            writes.extend(paths.map(|path| Write { path: unquoted(path), ..Write::default() }));
        }
    }
    writes
}
