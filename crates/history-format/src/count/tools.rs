//! What tool definitions cost.

use super::{Meter, sum};
use crate::dialect::Tool;
use crate::json::{Json, Object};

impl Meter {
    pub(super) fn tools(&self, tools: &[Tool<'_>], _body: &Object<'_>) -> u64 {
        if tools.is_empty() {
            return 0;
        }
        let each = tools.iter().map(|tool| sum([self.rates.tool, self.tool(tool)]));
        sum(each.chain([self.rates.tools]))
    }

    fn tool(&self, tool: &Tool<'_>) -> u64 {
        let (name, about) = (tool.definition.get("name"), tool.definition.get("description"));
        if tool.parameters.is_null() && about.is_null() {
            self.unknown(tool.definition.json)
        } else if self.model.is_openai() {
            let fields = tool.parameters.get("properties").object().fields().count();
            let argument = if fields == 0 {
                String::new()
            } else {
                format!("_: {}", typescript(tool.parameters))
            };
            self.text(&format!("{}type {} = ({argument}) => any;\n\n", comment(about), name.text()))
        } else {
            sum([name, about, tool.parameters].map(|json| self.json(json)))
        }
    }
}

/// A JSON Schema as the TypeScript type that OpenAI's models are shown.
fn typescript(schema: Json<'_>) -> String {
    let schema = schema.object();
    let union = |of: Json<'_>, each: fn(Json<'_>) -> String| {
        Vec::from_iter(of.items().into_iter().map(each)).join(" | ")
    };
    if let Some(values) = schema.get("enum").some() {
        return union(values, |value| value.0.into());
    }
    if let Some(choices) = schema.any(&["anyOf", "oneOf", "allOf"]).some() {
        return union(choices, typescript);
    }
    let (properties, required) =
        (schema.get("properties").object(), schema.get("required").items());
    let required = std::collections::HashSet::<_>::from_iter(required.into_iter().map(Json::text));
    let fields = String::from_iter(properties.fields().map(|(name, field)| {
        let optional = if required.contains(&name) { "" } else { "?" };
        let default =
            field.get("default").some().map(|it| format!(" // default: {}", it.flat_text()));
        let (about, default) = (comment(field.get("description")), default.unwrap_or_default());
        format!("{about}{name}{optional}: {},{default}\n", typescript(field))
    }));
    // Each is shown where it is used; once is the least that it costs.
    let shared = schema.any(&["$defs", "definitions"]).object();
    let shared = String::from_iter(
        shared.fields().map(|(_, it)| comment(it.get("description")) + &typescript(it)),
    );
    match &*schema.kind() {
        _ if !fields.is_empty() => format!("{{\n{fields}{shared}}}"),
        _ if schema.has("items") => typescript(schema.get("items")) + "[]",
        _ if schema.get("type").is_array() => union(schema.get("type"), |it| it.text().into()),
        "integer" => "number".into(),
        "" => "any".into(),
        kind => kind.into(),
    }
}

fn comment(text: Json<'_>) -> String {
    text.text().lines().map(|line| format!("// {line}\n")).collect()
}
