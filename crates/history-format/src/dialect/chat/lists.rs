//! The lists in Chat's deltas. Each has its own way to tell a new entry from more of an old one.

use std::collections::HashMap;

use crate::json::{Json, Merged, Object, array};
use crate::reply::Shown;

/// Whether servers repeat this field's string in full, so that it must not be joined to itself.
pub(super) fn is_label(key: &str) -> bool {
    matches!(key, "id" | "type" | "name" | "format" | "channel") || key.ends_with("signature")
}

/// A message's `tool_calls`.
#[derive(Default)]
pub(super) struct Calls {
    calls: Vec<Merged>,
    /// The position of the call that each index last stood for.
    by_index: HashMap<Option<u64>, usize>,
    by_id: HashMap<(Option<u64>, String), usize>,
}

impl Calls {
    /// Some servers give every call the index 0, or none, so a new id starts a new call too.
    pub fn add(&mut self, piece: &Object<'_>) {
        let (index, id) = (piece.get("index").count(), piece.get("id").text());
        let latest = self.by_index.get(&index).copied();
        let at = if id.is_empty() {
            latest
        } else {
            let unnamed = latest.filter(|at| self.calls[*at].get("id").is_empty());
            let new = unnamed.unwrap_or(self.calls.len());
            Some(*self.by_id.entry((index, id.into())).or_insert(new))
        };
        let at = at.unwrap_or(self.calls.len());
        if at == self.calls.len() {
            self.calls.push(Merged::default());
        }
        self.by_index.extend([(index, at), (None, at)]);
        // The index belongs to the stream. A request has no such field.
        for (key, value) in piece.fields().filter(|(key, _)| key != "index") {
            self.calls[at].append(&key, value, is_label);
        }
    }

    pub fn finish(self) -> Vec<String> {
        let finish = |mut call: Merged| {
            if call.get("type").is_empty() {
                call.set("type", "\"function\"");
            }
            call.to_string()
        };
        self.calls.into_iter().map(finish).collect()
    }
}

/// A message's `reasoning_details`, as OpenRouter and others send them.
#[derive(Default)]
pub(super) struct Details(Vec<Merged>);

impl Details {
    /// The index alone does not tell entries apart: a summary and its encrypted reasoning share it.
    pub fn add(&mut self, piece: &Object<'_>) {
        let continues = |last: &Merged| {
            let agrees = |key| {
                let (old, new) = (last.get(key), piece.get(key));
                old.is_empty() || new.is_empty() || old.0 == new.0
            };
            // A signature ends the text that it signs, and encrypted data comes whole.
            let is_closed = !last.get("signature").is_empty() && !piece.get("text").is_empty();
            ["type", "index", "id", "signature"].into_iter().all(agrees)
                && !is_closed
                && !piece.has("data")
        };
        match self.0.last_mut().filter(|last| continues(last)) {
            Some(last) => piece.fields().for_each(|(key, it)| last.append(&key, it, is_label)),
            None => self.0.push(Merged::of(piece)),
        }
    }

    pub fn finish(self) -> Vec<String> {
        self.0.iter().map(Merged::to_string).collect()
    }
}

/// A message's `content`. Mistral mixes strings with lists of parts, and then the whole is a list.
#[derive(Default)]
pub(super) struct Content {
    parts: Parts,
    is_list: bool,
}

/// Each part, with the parts in its `thinking`.
#[derive(Default)]
struct Parts(Vec<(Merged, Parts)>);

impl Content {
    pub fn add(&mut self, piece: Json<'_>, shown: &mut Shown) {
        if piece.is_empty() {
            return;
        }
        self.is_list |= piece.is_array();
        for part in if piece.is_array() { piece.items() } else { vec![piece] } {
            let wrapped = format!(r#"{{"type":"text","text":{}}}"#, part.0);
            let part = if part.is_object() { part } else { Json(&wrapped) }.object();
            if part.kind() == "text" {
                shown.push(part.get("text"));
            }
            self.parts.add(&part);
        }
    }

    pub fn finish(self) -> Option<String> {
        match &self.parts.0[..] {
            [] => None,
            [(only, _)] if !self.is_list => Some(only.get("text").0.into()),
            _ => Some(self.parts.finish()),
        }
    }
}

impl Parts {
    fn add(&mut self, piece: &Object<'_>) {
        let kind = piece.get("type");
        let continues = matches!(&*kind.text(), "text" | "thinking")
            && self.0.last().is_some_and(|(last, _)| last.get("type").0 == kind.0);
        if !continues {
            self.0.push(Default::default());
        }
        let Some((part, inner)) = self.0.last_mut() else { return };
        for (key, value) in piece.fields() {
            if key == "thinking" && value.is_array() && !value.is_empty() {
                value.items().into_iter().for_each(|thought| inner.add(&thought.object()));
            } else {
                part.append(&key, value, is_label);
            }
        }
    }

    fn finish(self) -> String {
        array(self.0.into_iter().map(|(mut part, inner)| {
            if !inner.0.is_empty() {
                part.set("thinking", &inner.finish());
            }
            part.to_string()
        }))
    }
}
