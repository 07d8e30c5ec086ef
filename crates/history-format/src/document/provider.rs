//! Notices a request for a model whose provider cannot read the history's format.

use super::detect::has_chat_fields;
use crate::json::excerpt;
use crate::{Error, ErrorKind, Format, Request};

impl Request {
    /// Makes sure that the provider of its model takes messages of `format`.
    ///
    /// A gateway takes any model in any format. It shows in a prefix on the model's name, or in a
    /// field that only `format` has, and such a request is accepted.
    ///
    /// # Errors
    ///
    /// If the model has the name that its own provider gives it, and that provider has no such API.
    pub fn check_model(&self, format: Format) -> Result<(), Error> {
        let (model, body) = (self.model().unwrap_or_default(), self.object());
        let Some(formats) = formats_of_provider(model) else { return Ok(()) };
        let is_for_format = format.dialect().claims_request(&body)
            || format == Format::Chat && has_chat_fields(&body);
        if format == Format::Plain || formats.contains(&format) || is_for_format {
            return Ok(());
        }
        let cause = format!(
            "the request names the model {}, whose provider takes the {} format, but the messages \
             are in the {format} format and are not converted; name a model that takes them, or, if \
             your server takes them as they are, give --format {format} (in code, set the format)",
            excerpt(model),
            formats[0]
        );
        Err(Error::new(ErrorKind::Ambiguous, cause))
    }
}

/// The formats in which the provider of `model` serves it, the usual one first.
///
/// Only names that point to one provider's API are known. An open model such as `qwen3` or
/// `devstral` may run on any server, and so in any format.
fn formats_of_provider(model: &str) -> Option<&'static [Format]> {
    let is_numbered = |start: &str| {
        model.strip_prefix(start).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    let is_openai = ["chatgpt-", "chat-latest", "codex-"].iter().any(|it| model.starts_with(it));
    if model.starts_with("claude") {
        Some(&[Format::Anthropic, Format::Converse])
    } else if model.starts_with("gemini") {
        Some(&[Format::Gemini, Format::Chat])
    } else if is_openai || is_numbered("gpt-") || is_numbered("o") {
        Some(&[Format::Chat, Format::Responses])
    } else if model.starts_with("grok-") {
        Some(&[Format::Chat, Format::Responses, Format::Anthropic])
    } else if is_in_mistrals_api(model) {
        Some(&[Format::Chat])
    } else {
        None
    }
}

/// Mistral's API ends its names with `latest` or a year and month, as in `mistral-large-2512`.
fn is_in_mistrals_api(model: &str) -> bool {
    const FAMILIES: [&str; 7] =
        ["mistral", "ministral", "magistral", "devstral", "codestral", "pixtral", "voxtral"];
    let family = model.split('-').next().unwrap_or_default();
    let version = model.rsplit('-').next().unwrap_or_default();
    let is_date = version.len() == 4 && version.bytes().all(|byte| byte.is_ascii_digit());
    FAMILIES.contains(&family) && (version == "latest" || is_date)
}
