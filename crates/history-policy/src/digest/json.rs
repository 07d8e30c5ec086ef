//! Reads JSON arguments and results as records, in their own order and spelling.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::values::{HANDLE, is_handle, is_name_key, weight};
use super::{Fact, Record};
use crate::text;

const DEEPEST: usize = 8;

/// A value longer than this is text rather than something to be copied.
const LONGEST_VALUE: usize = 200;

enum Json {
    Scalar(String),
    List(Vec<Json>),
    Object(Vec<(String, Json)>),
}

/// `key=value, …` for a call's arguments.
pub(super) fn arguments(arguments: &str) -> String {
    let shown = match parse(arguments) {
        Some(Json::Object(fields)) => inline_fields(&fields),
        _ => text::one_line(&text::clip(arguments, LONGEST_VALUE)),
    };
    text::clip(&shown, 3 * LONGEST_VALUE).into()
}

/// Whether an argument is too long to be shown with its call.
pub(super) fn is_text(argument: &str) -> bool {
    argument.len() > LONGEST_VALUE || argument.trim().contains('\n')
}

/// The records in `result`, if it is a JSON object or array.
pub(super) fn records(result: &str) -> Option<Vec<Record>> {
    let mut records = Vec::new();
    collect(&parse(result).filter(|json| !matches!(json, Json::Scalar(_)))?, "", &mut records);
    records.retain(|record| !record.facts.is_empty());
    records.iter_mut().for_each(mark_leads);
    Some(records)
}

fn collect(json: &Json, label: &str, records: &mut Vec<Record>) {
    match json {
        Json::Object(fields) => {
            let at = records.len();
            records.push(Record { label: label.into(), ..Record::default() });
            for (key, value) in fields {
                field(at, key, value, records);
            }
        }
        Json::List(items) if items.iter().any(|item| !matches!(item, Json::Scalar(_))) => {
            items.iter().for_each(|item| collect(item, label, records));
        }
        Json::List(_) | Json::Scalar(_) => {
            records.push(Record { label: label.into(), ..Record::default() });
            field(records.len() - 1, "", json, records);
        }
    }
}

/// Adds a field to the record `at`. An object with an identity of its own becomes another record.
fn field(at: usize, key: &str, value: &Json, records: &mut Vec<Record>) {
    match value {
        Json::Scalar(text) if text.is_empty() => {}
        Json::Scalar(text) if text.len() > LONGEST_VALUE || text.contains('\n') => {
            let label = key.into();
            records.push(Record { label, ..super::extract::output(text) });
        }
        Json::Scalar(text) => {
            records[at].facts.push(Fact {
                key: key.into(),
                text: text::one_line(text),
                lead: false,
            });
        }
        Json::List(items) => items.iter().for_each(|item| match item {
            Json::Scalar(_) => field(at, key, item, records),
            _ => collect(item, key, records),
        }),
        Json::Object(fields) if fields.iter().all(|(key, _)| weight(key) >= HANDLE) => {
            // A map from ids to things: the id is a field of its thing.
            for (id, thing) in fields {
                let first = records.len();
                collect(thing, key, records);
                if let Some(record) = records.get_mut(first)
                    && record.facts.iter().all(|fact| fact.text != *id)
                {
                    record.facts.insert(
                        0,
                        Fact { key: "key".into(), text: text::one_line(id), lead: false },
                    );
                }
            }
        }
        Json::Object(fields) if fields.iter().any(has_identity) => collect(value, key, records),
        Json::Object(fields) => {
            for (inner, value) in fields {
                field(at, &format!("{key}.{inner}"), value, records);
            }
        }
    }
}

fn has_identity((key, value): &(String, Json)) -> bool {
    matches!(value, Json::Scalar(text) if is_handle(key, text))
}

/// A name tells a person which thing it is; failing that, the first handle does. What stands at
/// the top of a result needs neither, as its call says.
fn mark_leads(record: &mut Record) {
    let fields = || record.facts.iter().enumerate().filter(|(_, fact)| !fact.key.is_empty());
    let name = fields().find(|(_, fact)| is_name_key(&fact.key));
    let handle = || fields().find(|(_, fact)| is_handle(&fact.key, &fact.text));
    if let Some((at, _)) = name.or_else(handle) {
        record.facts[at].lead = true;
    }
}

fn inline_fields(fields: &[(String, Json)]) -> String {
    let field = |(key, value): &(String, Json)| format!("{key}={}", inline(value));
    fields.iter().map(field).collect::<Vec<_>>().join(", ")
}

fn inline(json: &Json) -> String {
    match json {
        Json::Scalar(text) if is_text(text) => {
            format!("{}…", text::clip(&text::one_line(text), 40).trim_end_matches('…'))
        }
        Json::Scalar(text) => text::one_line(text),
        Json::List(items) => {
            format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", "))
        }
        Json::Object(fields) => format!("{{{}}}", inline_fields(fields)),
    }
}

fn parse(text: &str) -> Option<Json> {
    read(serde_json::from_str(text).ok()?, 0)
}

fn read(raw: &RawValue, depth: usize) -> Option<Json> {
    let text = raw.get();
    Some(match text.as_bytes().first()? {
        b'{' if depth < DEEPEST => {
            let Fields(fields) = serde_json::from_str(text).ok()?;
            let field = |(key, raw): (String, _)| {
                Some((text::one_line(&text::clip(&key, 80)), read(raw, depth + 1)?))
            };
            Json::Object(fields.into_iter().filter_map(field).collect())
        }
        b'[' if depth < DEEPEST => {
            let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
            Json::List(items.into_iter().filter_map(|raw| read(raw, depth + 1)).collect())
        }
        b'"' => {
            // Tools often return JSON inside a string.
            let string: String = serde_json::from_str(text).ok()?;
            let inner = string.starts_with(['{', '[']).then(|| serde_json::from_str(&string).ok());
            inner.flatten().and_then(|raw| read(raw, depth + 1)).unwrap_or(Json::Scalar(string))
        }
        b'n' => return None,
        _ => Json::Scalar(text.into()),
    })
}

/// An object's fields in the order written, which `serde_json::Value` need not keep.
struct Fields<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Fields(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Fields<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(field) = map.next_entry()? {
            self.0.push(field);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_item_of_a_mixed_list_is_a_record_and_a_list_of_values_is_one() {
        let count = |json| super::records(json).map(|records| records.len());
        assert_eq!([r#"["a","b",{"c":1}]"#, r#"["a","b"]"#].map(count), [Some(3), Some(1)]);
    }
}
