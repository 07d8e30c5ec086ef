//! Tells a document's format, and which of its messages are already known to be readable.

use std::collections::BTreeSet;

use history_core::Role;

use crate::json::Object;
use crate::{Document, Error, ErrorKind, Format};

/// What one look at each message has shown.
#[derive(Clone, Default)]
pub(crate) struct Survey {
    /// The first message that only one format would have.
    claim: Option<(Format, usize)>,
    /// The first that only another would.
    rival: Option<(Format, usize)>,
    /// The first that has the marks of a plain message.
    plain: Option<usize>,
    /// The first that Anthropic would refuse, though Chat would not.
    unlike_anthropic: Option<usize>,
    /// The first that a format claims, and that could not be a plain one.
    unlike_plain: Option<usize>,
    /// From this message on, all read as the claimed format, or as Chat if there is none.
    readable_from: usize,
    roles: Vec<Role>,
}

impl Survey {
    pub fn add(&mut self, index: usize, message: Object<'_>) {
        let content = message.get("content").items();
        let kinds = Vec::from_iter(content.into_iter().map(|block| block.object().kind()));
        if self.plain.is_none() && Format::Plain.dialect().claims(&message, &kinds) {
            self.plain = Some(index);
        }
        if self.unlike_anthropic.is_none() && is_unlike_anthropic(&message) {
            self.unlike_anthropic = Some(index);
        }
        for format in providers().filter(|format| format.dialect().claims(&message, &kinds)) {
            if self.unlike_plain.is_none() && !format.dialect().passes_for_plain(&message) {
                self.unlike_plain = Some(index);
            }
            if self.claim.is_none() && format != Format::Chat {
                self.readable_from = index;
            }
            if self.claim.get_or_insert((format, index)).0 != format {
                self.rival.get_or_insert((format, index));
            }
        }
        let role = self.read_as().read_object(message).map(|item| item.role);
        if role.is_err() {
            self.readable_from = index + 1;
        }
        self.roles.push(role.unwrap_or(Role::Other));
    }

    /// Looks only at the messages at `indexes`. The others are unread, so each is checked when used.
    pub fn of_some(document: &Document, indexes: impl Iterator<Item = usize>) -> Self {
        let mut survey = Self::default();
        for (index, json) in indexes.filter_map(|index| Some((index, document.get(index)?))) {
            survey.add(index, Object::parse(json).unwrap_or_default());
        }
        Self { readable_from: document.len(), roles: Vec::new(), ..survey }
    }

    /// The indexes of the messages that its outcome rests on, in order.
    pub fn deciding_messages(&self) -> Vec<usize> {
        let claims = [self.claim, self.rival].map(|claim| claim.map(|(_, index)| index));
        let others = [self.plain, self.unlike_anthropic, self.unlike_plain];
        BTreeSet::from_iter(claims.into_iter().chain(others).flatten()).into_iter().collect()
    }

    /// The role of the message at `index`, if it was read as `format`.
    pub fn role(&self, index: usize, format: Format) -> Option<Role> {
        self.readable_from(format).filter(|from| *from <= index)?;
        self.roles.get(index).copied()
    }

    /// The index from which every message is known to read as `format`.
    pub fn readable_from(&self, format: Format) -> Option<usize> {
        // Plain asks no more of a message than Chat does.
        let format = if format == Format::Plain { Format::Chat } else { format };
        (format == self.read_as()).then_some(self.readable_from)
    }

    fn read_as(&self) -> Format {
        self.claim.map_or(Format::Chat, |(format, _)| format)
    }
}

/// The format that some message must be of.
pub(crate) fn claim(document: &Document, survey: &Survey) -> Result<Option<Format>, Error> {
    if let Some(((first, at), (other, index))) = survey.claim.zip(survey.rival) {
        let number = at + 1;
        let cause = format!(
            "this message is in the {other} format, but message {number} is in the {first} format"
        );
        return Err(Error::new(ErrorKind::Ambiguous, cause).at(document.place(index)));
    }
    let is_plain =
        || survey.unlike_plain.is_none() && by_request(document, survey) == Ok(Format::Plain);
    Ok(survey.claim.filter(|_| !is_plain()).map(|(format, _)| format))
}

/// A message that only one format would have settles it. Failing that the request does, and
/// messages that every format would read are Chat's unless they have the marks of plain ones.
pub(crate) fn format(document: &Document, survey: &Survey) -> Result<Format, Error> {
    claim(document, survey)?.map_or_else(|| by_request(document, survey), Ok)
}

fn by_request(document: &Document, survey: &Survey) -> Result<Format, Error> {
    let body = document.request().object();
    let mut claims = providers().filter(|format| format.dialect().claims_request(&body));
    match (claims.next(), claims.next()) {
        (Some(one), Some(other)) => {
            let cause = format!("the request has fields of both the {one} and {other} formats");
            Err(Error::new(ErrorKind::Ambiguous, cause))
        }
        (Some(format), None) => Ok(format),
        _ if is_claude(document) && survey.unlike_anthropic.is_none() => Ok(Format::Anthropic),
        _ if survey.plain.is_some() && !body.has("model") => Ok(Format::Plain),
        _ => Ok(Format::Chat),
    }
}

pub(crate) fn check(document: &Document, survey: &Survey, format: Format) -> Result<(), Error> {
    let other = survey.claim.into_iter().chain(survey.rival).find(|(other, _)| *other != format);
    if let Some((other, index)) = other.filter(|_| format != Format::Plain) {
        let cause = format!("this message is in the {other} format, not the {format}");
        return Err(Error::new(ErrorKind::Ambiguous, cause).at(document.place(index)));
    }
    document.request().check_format(format)
}

fn providers() -> impl Iterator<Item = Format> {
    Format::ALL.iter().copied().filter(|format| *format != Format::Plain)
}

/// Gateways serve Claude in the Chat format too. A prefixed name shows that, as does a system
/// message that comes first or any field that only Chat has.
fn is_claude(document: &Document) -> bool {
    let body = document.request().object();
    body.get("model").text().starts_with("claude")
        && !document.starts_with_system()
        && !has_chat_fields(&body)
}

/// Whether a request has a field that Chat has and Anthropic's format lacks.
pub(super) fn has_chat_fields(body: &Object<'_>) -> bool {
    const CHAT_FIELDS: [&str; 15] = [
        "n",
        "stop",
        "seed",
        "user",
        "store",
        "stream_options",
        "reasoning_effort",
        "frequency_penalty",
        "presence_penalty",
        "logit_bias",
        "logprobs",
        "parallel_tool_calls",
        "modalities",
        "verbosity",
        "web_search_options",
    ];
    !body.any(&CHAT_FIELDS).is_null() || body.get("tool_choice").is_string()
}

fn is_unlike_anthropic(message: &Object<'_>) -> bool {
    message.get("role").0 == "\"developer\"" || !message.any(&["name", "refusal"]).is_null()
}
