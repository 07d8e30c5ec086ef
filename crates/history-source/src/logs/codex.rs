//! A Codex rollout: one event a line, of which some hold a Responses item.

use std::time::SystemTime;

use history_format::{Format, Usage};

use super::json::{Json, LogValue, Object};
use super::recording::{BOOKKEEPING, Entry, Recording, SUMMARIES};

/// How the messages start that Codex writes in the user's name. They begin no turn.
const CONTEXT: [&str; 7] = [
    "# AGENTS.md instructions",
    "<environment_context>",
    "<skill>",
    "<subagent_notification>",
    "<turn_aborted>",
    "<user_instructions>",
    "<user_shell_command>",
];

pub(super) fn read(lines: &[Object<'_>]) -> Option<Vec<Recording>> {
    let sign = |line: &Object<'_>| {
        line.has("payload")
            && matches!(&*line.get("type").string(), "session_meta" | "response_item")
    };
    if !lines.iter().any(sign) || lines.iter().any(|line| line.has("role")) {
        return None;
    }
    let mut rollout =
        Rollout { recording: Recording::new(Format::Responses), ..Rollout::default() };
    let (mut model, mut instructions) = (None, None);
    for line in lines {
        let (payload, time) = (line.get("payload").object(), line.get("timestamp").time());
        match (&*line.get("type").string(), &*payload.get("type").string()) {
            ("response_item", _) => rollout.item(&payload, time),
            ("compacted", _) => rollout.compacted(&payload, time),
            ("event_msg", "thread_rolled_back") => rollout.roll_back(payload.get("num_turns")),
            (kind, event) => {
                rollout.recording.skipped.count(BOOKKEEPING);
                match (kind, event) {
                    // A fork has its parent's after its own.
                    ("session_meta", _) if rollout.recording.id.is_none() => {
                        rollout.recording.id = payload.get("id").name();
                        instructions = payload.get("base_instructions").get("text").raw();
                    }
                    ("turn_context", _) => model = payload.get("model").name().or(model),
                    (_, "token_count") => rollout.usage(payload.get("info"), model.as_deref()),
                    _ => {}
                }
            }
        }
    }
    rollout.recording.set_request(model.as_deref(), ("instructions", instructions));
    Some(vec![rollout.recording])
}

#[derive(Default)]
struct Rollout {
    recording: Recording,
    /// The entry at which each of the user's turns starts.
    turns: Vec<usize>,
    /// Whether the entries hold any of the conversation, beyond instructions and context.
    has_begun: bool,
    /// The latest entry of a reply whose usage has not come yet.
    awaits_usage: Option<usize>,
    /// The running total of the latest count. Codex repeats its counts with the same total.
    total_usage: Option<String>,
}

impl Rollout {
    fn item(&mut self, item: &Object<'_>, time: Option<SystemTime>) {
        let (kind, role) = (item.get("type").string(), item.get("role").string());
        match &*kind {
            "" | "ghost_snapshot" | "other" => return self.recording.skipped.count(BOOKKEEPING),
            // With nothing before it, a summary is all that the file has of the start.
            _ if kind.contains("compaction") && self.has_begun => {
                return self.recording.skipped.count(SUMMARIES);
            }
            _ => {}
        }
        if role == "user" && !is_context(item) || kind == "agent_message" {
            self.turns.push(self.recording.entries.len());
            self.has_begun = true;
        }
        if role == "assistant" || kind == "reasoning" || kind.ends_with("_call") {
            self.awaits_usage = Some(self.recording.entries.len());
        }
        self.recording.entries.push(Entry { json: item.json.as_str().into(), time });
    }

    /// The items that it replaces stay. Only a file that lacks them gets the replacement.
    fn compacted(&mut self, payload: &Object<'_>, time: Option<SystemTime>) {
        if !self.has_begun {
            self.has_begun = true;
            let items = payload.get("replacement_history").objects();
            let entry = |item: &Object<'_>| Entry { json: item.json.as_str().into(), time };
            return self.recording.entries.extend(items.iter().map(entry));
        }
        self.recording.skipped.count(SUMMARIES);
        // The reply in which the model wrote the summary may have been logged like any other.
        let (summary, entries) = (payload.get("message").string(), &mut self.recording.entries);
        let wrote_it = |entry: &mut Entry| {
            let item = Json::parse(&entry.json).unwrap_or_default().object();
            let said = String::from_iter(texts(&item));
            item.get("role").string() == "assistant" && !said.is_empty() && summary.ends_with(&said)
        };
        if entries.pop_if(wrote_it).is_some() {
            while entries
                .pop_if(|it| {
                    Json::parse(&it.json).unwrap_or_default().get("type").string() == "reasoning"
                })
                .is_some()
            {}
            self.forget_removed_entries();
        }
    }

    fn roll_back(&mut self, turns: Json<'_>) {
        let kept = self.turns.len().saturating_sub(turns.count().unwrap_or(0) as usize);
        let Some(end) = self.turns.drain(kept..).next() else { return };
        let undone = self.recording.entries.len().saturating_sub(end);
        self.recording.entries.truncate(end);
        self.forget_removed_entries();
        self.recording.skipped.count_many(["item rolled back", "items rolled back"], undone);
    }

    fn forget_removed_entries(&mut self) {
        let end = self.recording.entries.len();
        self.recording.usage_by_entry.retain(|entry, _| *entry < end);
        self.recording.model_by_entry.retain(|entry, _| *entry < end);
        self.awaits_usage.take_if(|entry| *entry >= end);
    }

    fn usage(&mut self, info: Json<'_>, model: Option<&str>) {
        if let Some(total) = info.get("total_token_usage").raw()
            && self.total_usage.replace(total.into()).as_deref() == Some(total)
        {
            return;
        }
        let last = info.get("last_token_usage").object();
        let count = |key| last.get(key).count();
        if let Some((prompt, entry)) = count("input_tokens").zip(self.awaits_usage) {
            let usage = Usage::new(prompt, count("cached_input_tokens").unwrap_or(0))
                .with_cache_write_tokens(count("cache_write_input_tokens").unwrap_or(0))
                .with_output_tokens(count("output_tokens").unwrap_or(0));
            self.recording.usage_by_entry.insert(entry, usage);
            self.recording.model_by_entry.extend(model.map(|model| (entry, model.into())));
            self.awaits_usage = None;
        }
    }
}

fn is_context(message: &Object<'_>) -> bool {
    texts(message).any(|text| CONTEXT.iter().any(|start| text.trim_start().starts_with(start)))
}

fn texts(message: &Object<'_>) -> impl Iterator<Item = String> {
    message.get("content").items().into_iter().map(|part| part.get("text").string())
}
