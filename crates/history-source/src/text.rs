//! Text that the adapters build: JSON objects, and others' words made fit for an error.

/// `text` as a JSON string.
pub(crate) fn quote(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// An object of the fields that have a value. The values are JSON already.
pub(crate) fn object<const N: usize>(fields: [(&str, Option<&str>); N]) -> String {
    let fields = fields.iter().filter_map(|(name, json)| Some(format!("\"{name}\":{}", (*json)?)));
    format!("{{{}}}", fields.collect::<Vec<_>>().join(","))
}

/// One short line, with nothing that a terminal would act on.
#[cfg(any(feature = "http", feature = "sqlite"))]
pub(crate) fn excerpt(text: &str) -> String {
    const LONGEST: usize = 300;
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(LONGEST) {
        Some((cut, _)) => format!("{}…", &line[..cut]),
        None => line,
    }
}
