//! Turns LangChain's stored messages into OpenAI Chat messages.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::text::{object, quote};

#[derive(Deserialize)]
struct Stored<'a> {
    r#type: String,
    #[serde(borrow)]
    data: Data<'a>,
}

#[derive(Deserialize)]
struct Data<'a> {
    #[serde(borrow)]
    content: &'a RawValue,
    role: Option<String>,
    name: Option<String>,
    tool_call_id: Option<String>,
    #[serde(default, borrow)]
    tool_calls: Vec<Call<'a>>,
    #[serde(default, borrow)]
    invalid_tool_calls: Vec<Call<'a>>,
    #[serde(default, borrow)]
    additional_kwargs: Extra<'a>,
}

#[derive(Default, Deserialize)]
struct Extra<'a> {
    #[serde(borrow)]
    tool_calls: Option<&'a RawValue>,
    #[serde(borrow)]
    function_call: Option<&'a RawValue>,
    #[serde(rename = "__openai_role__")]
    openai_role: Option<String>,
}

#[derive(Deserialize)]
struct Call<'a> {
    id: Option<String>,
    name: Option<String>,
    /// An object, or in an invalid call the text that did not parse.
    #[serde(borrow)]
    args: Option<&'a RawValue>,
}

pub(super) fn to_chat(json: &str) -> Result<String, String> {
    let stored = serde_json::from_str(json);
    let Stored { r#type, data } = stored.map_err(|e| format!("it is no LangChain message: {e}"))?;
    let extra = &data.additional_kwargs;
    let role = match r#type.trim_end_matches("MessageChunk").to_lowercase().as_str() {
        "human" => "user",
        "ai" => "assistant",
        "system" => extra.openai_role.as_deref().unwrap_or("system"),
        "tool" => "tool",
        "function" => "function",
        "chat" => data.role.as_deref().ok_or("it is a chat message with no role")?,
        _ => return Err(format!("a message of type {type:?} has no place in a prompt")),
    };
    let calls = Vec::from_iter(data.tool_calls.iter().chain(&data.invalid_tool_calls).map(call));
    let calls = (!calls.is_empty()).then(|| format!("[{}]", calls.join(",")));
    Ok(object([
        ("role", Some(&quote(role))),
        ("content", Some(data.content.get())),
        ("name", data.name.filter(|_| role != "tool").as_deref().map(quote).as_deref()),
        ("tool_calls", calls.as_deref().or(extra.tool_calls.map(RawValue::get))),
        ("function_call", extra.function_call.map(RawValue::get)),
        ("tool_call_id", data.tool_call_id.as_deref().map(quote).as_deref()),
    ]))
}

fn call(call: &Call) -> String {
    let text = |text: &Option<String>| quote(text.as_deref().unwrap_or_default());
    let args = call.args.map_or("{}", RawValue::get);
    let arguments = if args.starts_with('"') { args.to_owned() } else { quote(args) };
    let function = object([("name", Some(&text(&call.name))), ("arguments", Some(&arguments))]);
    let (id, kind) = (text(&call.id), quote("function"));
    object([("id", Some(&id)), ("type", Some(&kind)), ("function", Some(&function))])
}
