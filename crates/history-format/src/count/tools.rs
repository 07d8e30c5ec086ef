//! What tool definitions cost.

use super::{Meter, sum};
use crate::dialect::Tool;
use crate::json::{Json, Object};
use crate::model::Family;

impl Meter {
    pub(super) fn tools(&self, tools: &[Tool<'_>], body: &Object<'_>) -> u64 {
        if tools.is_empty() {
            return 0;
        }
        let is_forced = matches!(&*body.get("tool_choice").object().kind(), "any" | "tool");
        let each = tools.iter().flat_map(|tool| [self.rates.tool, self.tool(tool)]);
        sum(each.chain([self.rates.tools, if is_forced { self.rates.forced } else { 0 }]))
    }

    fn tool(&self, tool: &Tool<'_>) -> u64 {
        let Tool { definition, parameters } = tool;
        let (name, about) = (definition.get("name"), definition.get("description"));
        if parameters.is_null() && !matches!(&*definition.kind(), "" | "function" | "custom") {
            return sum([self.rates.built_in, self.unknown(definition.json)]);
        }
        if parameters.is_null() {
            return self.unknown(definition.json);
        }
        if self.model.before(Family::Gemini, (2, 5)) {
            return sum([self.json(name), self.json(about), self.words(*parameters)]);
        }
        if !self.model.is_openai() {
            return sum([name, about, *parameters].map(|json| self.json(json)));
        }
        let argument = match parameters.get("properties").object().fields().next() {
            Some(_) => format!("_: {}", typescript(*parameters)),
            None => String::new(),
        };
        self.text(&format!("{}type {} = ({argument}) => any;\n\n", comment(about), name.text()))
    }

    /// The names and strings in a schema, which is all that early Gemini models were billed for.
    fn words(&self, schema: Json<'_>) -> u64 {
        if schema.is_string() {
            return self.json(schema);
        }
        let names = schema.get("properties").object();
        let inner =
            schema.object().fields().map(|(_, it)| it).chain(schema.items()).collect::<Vec<_>>();
        sum(names
            .fields()
            .map(|(name, _)| self.text(&name))
            .chain(inner.into_iter().map(|it| self.words(it))))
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
