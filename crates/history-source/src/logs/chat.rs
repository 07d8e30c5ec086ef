//! Writes OpenAI Chat messages, for the readers of logs that are in no provider's format.

use std::{collections::VecDeque, mem::take, time::SystemTime};

use history_format::Format;

use super::json::{Json, LogValue, Object, array};
use super::recording::{Entry, Noun, Recording};
use crate::text::{object, quote};

/// Collects the pieces of one message at a time, and gives ids to the calls that have none.
#[derive(Default)]
pub(super) struct Writer {
    recording: Recording,
    /// The time of the messages that are written next.
    pub time: Option<SystemTime>,
    parts: Vec<Part>,
    reasoning: String,
    calls: Vec<String>,
    /// The id and the tool of each call of the latest reply that has no result yet.
    waiting: VecDeque<(String, String)>,
    ids_made: usize,
}

enum Part {
    Text(String),
    /// The JSON of a part.
    Media(String),
}

impl Writer {
    /// `body` is what surrounds the messages in the log.
    pub fn new(body: &Object<'_>) -> Self {
        let id = body.any(&["id", "conversation_id"]).name();
        let title = body.get("title").name();
        let recording = Recording { id, title, ..Recording::new(Format::Chat) };
        Self { recording, ..Self::default() }
    }

    pub fn text(&mut self, text: String) {
        if !text.is_empty() {
            self.parts.push(Part::Text(text));
        }
    }

    pub fn reasoning(&mut self, text: &str) {
        self.reasoning += text;
    }

    /// `data` is a URL or base64.
    pub fn image(&mut self, media_type: Option<String>, data: &str) {
        // How the files of each type start, in base64.
        let starts = [("/9j/", "image/jpeg"), ("R0lG", "image/gif"), ("UklG", "image/webp")];
        let seen = starts.iter().find(|it| data.starts_with(it.0)).map_or("image/png", |it| it.1);
        let url = quote(&url(media_type.as_deref().unwrap_or(seen), data));
        self.parts
            .push(Part::Media(format!(r#"{{"type":"image_url","image_url":{{"url":{url}}}}}"#)));
    }

    /// `data` is a URL or base64. Chat takes no file by its address, so that is kept as text.
    pub fn file(&mut self, media_type: &str, name: &str, data: &str) {
        let url = url(media_type, data);
        if !url.starts_with("data:") {
            return self.text(url);
        }
        let file = object([("filename", Some(&quote(name))), ("file_data", Some(&quote(&url)))]);
        self.parts.push(Part::Media(format!(r#"{{"type":"file","file":{file}}}"#)));
    }

    /// Returns the call's id. Arguments that are not an object become the `input` of one.
    pub fn call(&mut self, id: Option<String>, tool: &str, arguments: &str) -> String {
        let id = id.unwrap_or_else(|| {
            self.ids_made += 1;
            // Nine letters and digits, which even the strictest server takes.
            format!("call{:05}", self.ids_made)
        });
        let arguments = match Json::parse(arguments) {
            Ok(json) if json.is_object() => arguments.into(),
            _ if arguments.is_empty() => "{}".into(),
            _ => object([("input", Some(&quote(arguments)))]),
        };
        if self.calls.is_empty() {
            self.waiting.clear();
        }
        self.calls.push(crate::langchain::call(&[id.clone(), tool.into(), arguments]));
        self.waiting.push_back((id.clone(), tool.into()));
        id
    }

    /// Writes the pieces so far as one message, if there are any.
    pub fn end(&mut self, role: &str) {
        let (parts, reasoning) = (take(&mut self.parts), take(&mut self.reasoning));
        let calls = take(&mut self.calls);
        if parts.is_empty() && reasoning.is_empty() && calls.is_empty() {
            return;
        }
        if calls.is_empty() {
            self.waiting.clear();
        }
        self.push(object([
            ("role", Some(&quote(role))),
            ("content", Some(&content(&parts))),
            ("reasoning_content", (!reasoning.is_empty()).then(|| quote(&reasoning)).as_deref()),
            ("tool_calls", (!calls.is_empty()).then(|| array(&calls)).as_deref()),
        ]));
    }

    pub fn say(&mut self, role: &str, text: String) {
        self.text(text);
        self.end(role);
    }

    /// How many calls have no result yet.
    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }

    /// The id of the first waiting call of `tool`, or else of any, which then no longer waits.
    pub fn answer(&mut self, tool: &str) -> Option<String> {
        // The bound keeps a reply with very many calls from taking quadratic time.
        let at = self.waiting.iter().take(1000).position(|(_, called)| called == tool);
        self.waiting.remove(at.unwrap_or(0)).map(|(id, _)| id)
    }

    /// What answers no call is kept as the user's.
    pub fn result(&mut self, id: Option<String>, text: String) {
        let Some(id) = id else { return self.say("user", text) };
        let (id, text) = (quote(&id), quote(&text));
        self.push(format!(r#"{{"role":"tool","tool_call_id":{id},"content":{text}}}"#));
    }

    pub fn push(&mut self, json: String) {
        self.recording.entries.push(Entry { json, time: self.time });
    }

    pub fn skip(&mut self, noun: Noun, count: usize) {
        self.recording.skipped.count_many(noun, count);
    }

    /// `tools` are the definitions of functions, with Chat's wrapper or without it.
    pub fn finish(mut self, model: Option<String>, tools: &[Object<'_>]) -> Recording {
        let wrap = |tool: &Object<'_>| match tool.has("function") {
            true => tool.json.as_str().into(),
            false => format!(r#"{{"type":"function","function":{}}}"#, tool.json.as_str()),
        };
        let tools = (!tools.is_empty()).then(|| array(Vec::from_iter(tools.iter().map(wrap))));
        self.recording.set_request(model.as_deref(), ("tools", tools.as_deref()));
        self.recording
    }
}

/// One string, unless there is more than text.
fn content(parts: &[Part]) -> String {
    let texts = parts.iter().map(|part| match part {
        Part::Text(text) => Some(text.as_str()),
        Part::Media(_) => None,
    });
    let json = |part: &Part| match part {
        Part::Text(text) => format!(r#"{{"type":"text","text":{}}}"#, quote(text)),
        Part::Media(json) => json.clone(),
    };
    match texts.collect::<Option<Vec<_>>>() {
        Some(texts) => quote(&texts.join("\n")),
        None => array(Vec::from_iter(parts.iter().map(json))),
    }
}

/// Base64 has no colon, and every URL has one.
fn url(media_type: &str, data: &str) -> String {
    if data.contains(':') { data.into() } else { format!("data:{media_type};base64,{data}") }
}
