//! The paths and conditions by which a description names values in a reply.

use std::fmt;

use history_format::json::Json;
use serde::{Deserialize, Deserializer, de::Error};

/// Keys and indexes joined by dots, or a JSON Pointer. The empty path is the value itself.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, derive_more::From)]
#[from(&str)]
pub(super) struct Path(String);

impl Path {
    /// The value there, which may be `null`.
    pub fn locate<'a>(&self, json: Json<'a>) -> Option<Json<'a>> {
        match self.0.strip_prefix('/') {
            _ if self.0.is_empty() => Some(json),
            Some(pointer) => pointer.split('/').try_fold(json, |json, step| {
                child(json, &step.replace("~1", "/").replace("~0", "~"))
            }),
            None => self.0.split('.').try_fold(json, child),
        }
    }

    /// The value there, unless it is `null`.
    pub fn find<'a>(&self, json: Json<'a>) -> Option<Json<'a>> {
        self.locate(json)?.some()
    }

    /// The string there, or any other value but `null` as it is spelt.
    pub fn text(&self, json: Json<'_>) -> Option<String> {
        Some(self.find(json)?.text().into())
    }
}

fn child<'a>(json: Json<'a>, step: &str) -> Option<Json<'a>> {
    if json.is_array() {
        json.items().get(step.parse::<usize>().ok()?).copied()
    } else {
        json.object().find(step)
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.as_str() {
            "" => f.write_str("the top level"),
            path => write!(f, "`{path}`"),
        }
    }
}

/// A string, number or boolean in a description, as text.
#[derive(Clone, Debug, PartialEq, derive_more::From)]
#[from(&str)]
pub(super) struct Scalar(pub String);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        use serde_json::Value;
        match Value::deserialize(deserializer)? {
            Value::String(text) => Ok(Self(text)),
            value @ (Value::Number(_) | Value::Bool(_)) => Ok(Self(value.to_string())),
            _ => Err(D::Error::custom("expected a string, a number or a boolean")),
        }
    }
}

/// A test of one value in an item or a reply.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    path: Path,
    is: Option<Scalar>,
}

impl Condition {
    /// There is a value at `path`, and it is not `null`.
    pub fn present(path: &str) -> Self {
        Self { path: path.into(), is: None }
    }

    /// The value at `path` is this string, or is a number or boolean spelt this way.
    pub fn is(path: &str, value: &str) -> Self {
        Self { path: path.into(), is: Some(value.into()) }
    }

    pub(super) fn holds(&self, json: Json<'_>) -> bool {
        self.path.text(json).is_some_and(|text| self.is.as_ref().is_none_or(|is| is.0 == text))
    }
}
