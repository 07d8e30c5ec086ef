//! The ShareGPT convention, with the calls and observations that LLaMA-Factory adds to it.

use super::chat::Writer;
use super::json::{Json, LogValue, Object};
use super::lists::{self, List};
use super::recording::{Recording, UNKNOWN};

pub(super) fn read(records: &[Object<'_>]) -> Option<Vec<Recording>> {
    let fits = |turn: &Object<'_>| turn.get("from").is_string() && !turn.has("tool_calls");
    let lists = lists::find(records, "conversations", |turn| turn.has("value"), fits)?;
    Some(lists.iter().map(convert).collect())
}

fn convert(List { body, messages }: &List<'_>) -> Recording {
    let mut writer = Writer::new(body);
    writer.say("system", body.get("system").string());
    for turn in messages {
        let value = turn.any(&["value", "text"]).string();
        match &*turn.get("from").string().trim().to_lowercase() {
            "system" => writer.say("system", value),
            "human" | "user" => writer.say("user", value),
            "gpt" | "assistant" | "chatgpt" | "bard" | "bing" => writer.say("assistant", value),
            "function_call" => calls(&mut writer, value),
            "observation" | "tool" => results(&mut writer, value),
            _ => writer.skip(UNKNOWN, 1),
        }
    }
    // The tools are a list, or a string that holds one.
    let tools = body.get("tools").string();
    let tools = Json::parse(&tools).map(Json::objects).unwrap_or_default();
    writer.finish(body.get("model").name(), &tools)
}

/// One call or a list of them. Anything else is kept as what the model said.
fn calls(writer: &mut Writer, value: String) {
    let calls = match Json::parse(&value).ok() {
        Some(list) if list.is_array() => list.objects(),
        one => Vec::from_iter(one.map(Json::object)),
    };
    if calls.is_empty() || !calls.iter().all(|call| call.has("name")) {
        return writer.say("assistant", value);
    }
    for call in calls {
        writer.call(None, &call.get("name").string(), &call.get("arguments").string());
    }
    writer.end("assistant");
}

/// Several calls may be answered by one list, with an element for each.
fn results(writer: &mut Writer, value: String) {
    let each = Json::parse(&value).map(Json::items).unwrap_or_default();
    let texts = match each.len() > 1 && each.len() == writer.waiting() {
        true => each.into_iter().map(Json::string).collect(),
        false => vec![value],
    };
    for text in texts {
        let id = writer.answer("");
        writer.result(id, text);
    }
}
