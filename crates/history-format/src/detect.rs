//! Tells a document's format.

use crate::json::Json;
use crate::{Document, Error, ErrorKind, Format, item};

/// A message that only one format would have settles it. Failing that the request does, and
/// messages that every format would read are Chat's unless they have the marks of plain ones.
pub(crate) fn format(document: &Document) -> Result<Format, Error> {
    let providers = || Format::ALL.iter().copied().filter(|format| *format != Format::Plain);
    let mut found: Option<(Format, usize)> = None;
    let mut is_plain = false;
    for (index, json) in document.messages().enumerate() {
        let message = Json(json.trim_ascii()).object();
        let content = message.get("content").items();
        let kinds = Vec::from_iter(content.into_iter().map(|block| block.object().kind()));
        is_plain = is_plain || Format::Plain.dialect().claims(&message, &kinds);
        for format in providers().filter(|format| format.dialect().claims(&message, &kinds)) {
            let (first, at) = *found.get_or_insert((format, index));
            if first != format {
                let cause = format!(
                    "this message is in the {format} format, but message {} is in the {first} format",
                    at + 1
                );
                return Err(Error::new(ErrorKind::Ambiguous, cause).at(document.place(index)));
            }
        }
    }
    if let Some((format, _)) = found {
        return Ok(format);
    }

    let body = document.request().object();
    let mut claims = providers().filter(|format| format.dialect().claims_request(&body));
    match (claims.next(), claims.next()) {
        (Some(one), Some(other)) => {
            let cause = format!("the request has fields of both the {one} and {other} formats");
            Err(Error::new(ErrorKind::Ambiguous, cause))
        }
        (Some(format), None) => Ok(format),
        _ if is_claude(document) => Ok(Format::Anthropic),
        _ if is_plain && !body.has("model") => Ok(Format::Plain),
        _ => Ok(Format::Chat),
    }
}

/// Gateways serve Claude in the Chat format, under a prefixed name or with a system message first.
fn is_claude(document: &Document) -> bool {
    let first = document.messages().next().map(|json| item::role(&Json(json).object()));
    document.request().model().is_some_and(|model| model.starts_with("claude"))
        && first != Some(Ok(history_core::Role::System))
}
