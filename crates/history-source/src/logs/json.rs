//! Looks into JSON without rewriting it. A `serde_json::Value` would reorder keys, round long
//! numbers, and refuse the half of a surrogate pair that a log has where it cut a text short.

use std::{collections::BTreeMap, fmt, time::SystemTime};

use serde::de::{Deserializer as _, Visitor};
use serde_json::{Deserializer, value::RawValue};

/// One valid value. What is absent is `null`.
#[derive(Clone, Copy)]
pub(super) struct Json<'a>(pub &'a str);

/// A value with its fields at hand. Only an object has any.
#[derive(Clone)]
pub(super) struct Object<'a> {
    pub json: Json<'a>,
    /// Sorted by key. A map would take several times the memory for a small object.
    fields: Vec<(String, &'a RawValue)>,
}

const NULL: Json<'static> = Json("null");

impl<'a> From<&'a RawValue> for Json<'a> {
    fn from(raw: &'a RawValue) -> Self {
        Self(raw.get())
    }
}

impl<'a> Json<'a> {
    /// The JSON that a text holds, if it does.
    pub fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str::<&RawValue>(text).ok().map(Self::from)
    }

    pub fn object(self) -> Object<'a> {
        let fields = self.is_object().then(|| serde_json::from_str(self.0).ok());
        let fields: BTreeMap<_, _> = fields.flatten().unwrap_or_default();
        let mut fields = Vec::from_iter(fields);
        fields.shrink_to_fit();
        Object { json: self, fields }
    }

    pub fn get(self, key: &str) -> Self {
        self.object().get(key)
    }

    /// The elements of an array. Anything else has none.
    pub fn items(self) -> Vec<Self> {
        let items = self.is_array().then(|| serde_json::from_str::<Vec<&RawValue>>(self.0).ok());
        items.into_iter().flatten().flatten().map(Self::from).collect()
    }

    pub fn objects(self) -> Vec<Object<'a>> {
        self.items().into_iter().map(Self::object).collect()
    }

    pub fn is_object(self) -> bool {
        self.0.starts_with('{')
    }

    pub fn is_array(self) -> bool {
        self.0.starts_with('[')
    }

    pub fn is_string(self) -> bool {
        self.0.starts_with('"')
    }

    /// Its JSON, unless it is null.
    pub fn raw(self) -> Option<&'a str> {
        (self.0 != NULL.0).then_some(self.0)
    }

    /// What a string says, nothing for null, and anything else as JSON with no space in it.
    pub fn text(self) -> String {
        match self.is_string() {
            true => Deserializer::from_str(self.0).deserialize_bytes(Text).unwrap_or_default(),
            false => without_space(self.raw().unwrap_or_default()),
        }
    }

    /// Its text, unless that is empty.
    pub fn name(self) -> Option<String> {
        Some(self.text()).filter(|text| !text.is_empty())
    }

    /// A whole number, also if a program that rewrote the file made it `12.0` or `"12"`.
    pub fn count(self) -> Option<u64> {
        self.text().trim_end_matches(".0").parse().ok()
    }

    /// A time such as `2026-01-23T17:13:37.927Z`.
    pub fn time(self) -> Option<SystemTime> {
        humantime::parse_rfc3339(&self.text()).ok()
    }
}

impl<'a> Object<'a> {
    pub fn get(&self, key: &str) -> Json<'a> {
        let found = self.fields.binary_search_by(|(name, _)| name.as_str().cmp(key));
        found.map_or(NULL, |at| Json::from(self.fields[at].1))
    }

    /// The first of `keys` that has a value.
    pub fn first(&self, keys: &[&str]) -> Json<'a> {
        keys.iter().find_map(|key| self.get(key).raw()).map_or(NULL, Json)
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).raw().is_some()
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.get(key).0 == "true"
    }

    pub fn text(&self, key: &str) -> String {
        self.get(key).text()
    }

    pub fn fields(&self) -> impl Iterator<Item = (&str, Json<'a>)> {
        self.fields.iter().map(|(key, raw)| (key.as_str(), Json::from(*raw)))
    }
}

/// An array of values that are JSON already.
pub(super) fn array(values: &[impl std::borrow::Borrow<str>]) -> String {
    format!("[{}]", values.join(","))
}

/// A file's indentation was never sent to the model, so it must not be counted.
fn without_space(json: &str) -> String {
    let (mut in_string, mut after_backslash) = (false, false);
    let stays = |c: &char| {
        if *c == '"' && !after_backslash {
            in_string = !in_string;
        }
        after_backslash = *c == '\\' && !after_backslash;
        in_string || !c.is_ascii_whitespace()
    };
    json.chars().filter(stays).collect()
}

/// Takes a string as bytes, which is how `serde_json` lets half a surrogate pair through.
struct Text;

impl Visitor<'_> for Text {
    type Value = String;

    fn visit_bytes<E>(self, text: &[u8]) -> Result<Self::Value, E> {
        Ok(String::from_utf8_lossy(text).into())
    }

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text")
    }
}
