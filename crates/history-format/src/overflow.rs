//! Recognizes a provider's refusal of a prompt that is too long.

use crate::json::Json;

/// A provider's refusal of a prompt that does not fit the model's context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Overflow {
    /// The size of the prompt, if the error gives it.
    pub prompt_tokens: Option<u64>,
    /// The size of the context, if the error gives it.
    pub limit: Option<u64>,
}

/// What only such an error says, in lower case. Rate limits speak of too many tokens and of large
/// requests too, so those words alone are no sign.
const SIGNS: &[&str] = &[
    // OpenAI, and the servers that borrow its words.
    "context_length_exceeded",
    "context length exceeded",
    "maximum context length",
    "exceeds the context window",
    "input tokens exceed the configured limit",
    "reduce the length of the messages",
    // Anthropic and Bedrock.
    "prompt is too long",
    "exceed context limit",
    "input is too long",
    "too many input tokens",
    "number of input tokens exceeds maximum length",
    ") exceed model maximum",
    // Gemini and Vertex.
    "exceeds the maximum number of tokens allowed",
    "but model only supports up to",
    // llama.cpp and its Python server, LM Studio and Ollama.
    "exceed context window of",
    "model is loaded with context length of only",
    "exceed_context_size_error",
    "exceeds the available context size",
    "greater than the context length",
    "prompt too long",
    "exceeds the context length",
    // vLLM, SGLang, Together and Hugging Face.
    "longer than the model's context length",
    "longer than the maximum model length",
    "context length is only",
    "exceeds the maximum allowed length",
    "maximum allowed input length",
    "`max_new_tokens` must be <=",
    // xAI, Copilot, Moonshot, MiniMax, Alibaba and Z.ai.
    "maximum prompt length is",
    "prompt token count of",
    "exceeded model token limit",
    "context window exceeds limit",
    "range of input length should be",
    "prompt exceeds max length",
    // Gateways.
    "maximum input length is",
    "input too long:",
    "capability_rejected: prompt_too_long",
];

/// The same for a body of too many bytes. Any number there, such as the status, is not of tokens.
const SIGNS_OF_BYTES: &[&str] = &[
    "request_too_large",
    "too many total text bytes",
    "request payload size exceeds the limit",
    "request entity too large",
    "payload too large",
    "content too large",
];

/// The words just ahead of the prompt's size. The first that a number follows holds.
const BEFORE_PROMPT: &[&str] = &[
    "resulted in",
    "too long:",
    "token count is",
    "token count of",
    "token count:",
    "token count",
    "request has",
    "tokens (",
    "contains at least",
    "prompt contains",
    "request contains",
    "keep the first",
    "you passed",
    "tokens: ",
    "input length",
    "the input",
    "prompt (length",
    "current length is",
    "requested about",
    "requested:",
    "given:",
    "request",
    "context limit:",
];

/// The words just ahead of the limit.
const BEFORE_LIMIT: &[&str] = &[
    "context length is only",
    "context length is",
    "prompt length is",
    "input length is",
    "model maximum",
    "model with",
    "supports up to",
    "context length of only",
    "context length of",
    "context window of",
    "context length (",
    "model length of",
    "allowed input length of",
    "allowed length",
    "max input tokens:",
    "token limit:",
    "limit of",
    "limit is",
    "must be <=",
    "should be [1,",
    "allowed",
    "context size",
    " > ",
];

impl Overflow {
    /// For a refusal that [`parse`](Self::parse) does not know, with what it tells.
    pub fn new(prompt_tokens: Option<u64>, limit: Option<u64>) -> Self {
        Self { prompt_tokens, limit }
    }

    /// Recognizes it in the body of an error, an error event, or an error's text. A refusal for
    /// too many bytes counts too, and has no figures.
    ///
    /// ```
    /// use history_format::Overflow;
    ///
    /// let overflow = Overflow::parse("prompt is too long: 210000 tokens > 200000 maximum").unwrap();
    /// assert_eq!((overflow.prompt_tokens, overflow.limit), (Some(210_000), Some(200_000)));
    /// assert_eq!(Overflow::parse(r#"{"error":{"message":"Rate limit reached"}}"#), None);
    /// ```
    pub fn parse(body: &str) -> Option<Self> {
        let Ok(json) = Json::parse(body) else { return Self::of_text(body) };
        // Only an error's own fields are read, since a reply may well talk about such errors.
        let response = json.payload(&["response"]);
        let error = response.any(&["error", "Error", "detail"]).or(response.json).object();
        // OpenRouter passes on the body that the provider sent it.
        let passed_on =
            error.get("metadata").get("raw").some().and_then(|it| Self::parse(&it.text()));
        let fields = ["message", "Message", "code", "type"].map(|key| error.get(key));
        let strings = fields.into_iter().chain([error.json]).filter(|it| it.is_string());
        let said = passed_on
            .or_else(|| Self::of_text(&Vec::from_iter(strings.map(Json::text)).join("\n")))?;
        Some(Self {
            prompt_tokens: error.get("n_prompt_tokens").count().or(said.prompt_tokens),
            limit: error.get("n_ctx").count().or(said.limit),
        })
    }

    fn of_text(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase();
        let number = |leads: &[&str]| leads.iter().find_map(|lead| number_after(&text, lead));
        let has = |signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
        match has(SIGNS) {
            true => Some(Self::new(number(BEFORE_PROMPT), number(BEFORE_LIMIT))),
            false => has(SIGNS_OF_BYTES).then(|| Self::new(None, None)),
        }
    }
}

/// The first number that follows `lead`, unless it counts something other than tokens.
fn number_after(text: &str, lead: &str) -> Option<u64> {
    text.split(lead).skip(1).find_map(|rest| {
        let rest = rest.trim_start_matches([' ', '(']);
        let unit = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
        let is_other = [" characters", " bytes"].iter().any(|other| unit.starts_with(other));
        rest[..rest.len() - unit.len()].replace(',', "").parse().ok().filter(|_| !is_other)
    })
}
