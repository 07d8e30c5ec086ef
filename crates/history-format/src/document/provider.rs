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
    #[doc(hidden)]
    pub fn check_model(&self, format: Format) -> Result<(), Error> {
        let (model, body) = (self.model().unwrap_or_default(), self.object());
        let Some(formats) = formats_of_provider(model) else { return Ok(()) };
        let is_for_format = format.dialect().claims_request(&body)
            || format == Format::Chat && has_chat_fields(&body);
        if format == Format::Plain || formats.contains(&format) || is_for_format {
            return Ok(());
        }
        let cause = format!(
            "the model {} takes the {} format, but the messages are in the {format}; if a gateway \
             converts them, name their format",
            excerpt(model),
            formats[0]
        );
        Err(Error::new(ErrorKind::Ambiguous, cause))
    }
}

/// The formats in which the provider of `model` serves it, the usual one first.
fn formats_of_provider(model: &str) -> Option<&'static [Format]> {
    let is_numbered = |start: &str| {
        model.strip_prefix(start).is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    if model.starts_with("claude") {
        Some(&[Format::Anthropic, Format::Converse])
    } else if model.starts_with("gemini") {
        Some(&[Format::Gemini, Format::Chat])
    } else if is_numbered("gpt-") || is_numbered("o") {
        Some(&[Format::Chat, Format::Responses])
    } else {
        None
    }
}
