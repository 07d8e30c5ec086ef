//! Recognizes a provider's refusal of a prompt that is too long.

use crate::json::{Json, Object};

/// A provider's refusal of a prompt that does not fit the model's context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Overflow {
    /// The size of the prompt, if the error gives it.
    pub prompt_tokens: Option<u64>,
    /// The size of the context, if the error gives it.
    pub limit: Option<u64>,
}

impl Overflow {
    /// For a refusal that [`parse`](Self::parse) does not know, with what it tells.
    pub fn new(prompt_tokens: Option<u64>, limit: Option<u64>) -> Self {
        Self { prompt_tokens, limit }
    }

    /// Recognizes it in the body of an error, an error event, or an error's text.
    ///
    /// ```
    /// use history_format::Overflow;
    ///
    /// let overflow = Overflow::parse("prompt is too long: 210000 tokens > 200000 maximum").unwrap();
    /// assert_eq!((overflow.prompt_tokens, overflow.limit), (Some(210_000), Some(200_000)));
    /// assert_eq!(Overflow::parse(r#"{"error":{"message":"Rate limit reached"}}"#), None);
    /// ```
    pub fn parse(body: &str) -> Option<Self> {
        const SIGNS: [&str; 9] = [
            "context_length_exceeded",
            "exceed_context_size_error",
            "maximum context length is",
            "exceeds the context window",
            "prompt is too long",
            "exceed context limit",
            "exceeds the maximum number of tokens allowed",
            "exceeds the available context size",
            "input tokens exceed the configured limit",
        ];
        // Only an error's own fields are read, since a reply may well talk about such errors.
        let error = Json::parse(body).ok().map(|json| {
            let response = unwrap(json, &["response"]);
            response.get("error").or(response.json).object()
        });
        let said = |error: &Object<'_>| {
            let fields = ["message", "code", "type"].map(|key| error.get(key));
            let strings = fields.into_iter().chain([error.json]).filter(|it| it.is_string());
            Vec::from_iter(strings.map(Json::text)).join("\n")
        };
        let text = error.as_ref().map_or_else(|| body.into(), said).to_ascii_lowercase();
        SIGNS.iter().find(|sign| text.contains(*sign))?;

        let number = |key, leads: &[&str]| {
            let given = error.as_ref().and_then(|error| error.get(key).count());
            given.or_else(|| leads.iter().find_map(|lead| number_after(&text, lead)))
        };
        let prompt =
            ["resulted in", "too long:", "token count", "tokens (", "request has", "request"];
        let limit = ["context length is", "limit of", "allowed", "context size", ">"];
        Some(Self {
            prompt_tokens: number("n_prompt_tokens", &[&prompt[..], &["context limit:"]].concat()),
            limit: number("n_ctx", &limit),
        })
    }
}

/// The object inside a stream's event or a list of chunks, or else `json` itself.
pub(crate) fn unwrap<'a>(json: Json<'a>, keys: &[&str]) -> Object<'a> {
    let outer = json.items().pop().unwrap_or(json).object();
    Some(outer.any(keys)).filter(|inner| inner.is_object()).map_or(outer, Json::object)
}

fn number_after(text: &str, lead: &str) -> Option<u64> {
    text.split(lead).skip(1).find_map(|rest| {
        let rest = rest.trim_start_matches([' ', '(']).chars();
        let digits = rest.take_while(|c| c.is_ascii_digit() || *c == ',').filter(|c| *c != ',');
        digits.collect::<String>().parse().ok()
    })
}
