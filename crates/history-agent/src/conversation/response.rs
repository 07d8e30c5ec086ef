//! Takes the model's reply out of a provider's response.

use history_core::Message;
use history_format::{Format, Overflow, Usage};
use history_source::Record;
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::{Context, Conversation, search::clip};
use crate::Error;

/// The fields in which the providers put a reply. They keep their bytes, as signatures need.
#[derive(Deserialize)]
struct Response<'a> {
    #[serde(borrow)]
    choices: Option<Vec<Choice<'a>>>,
    candidates: Option<Vec<Choice<'a>>>,
    output: Option<Vec<&'a RawValue>>,
    content: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Choice<'a> {
    #[serde(borrow, alias = "content")]
    message: &'a RawValue,
}

impl Conversation {
    /// Takes the body of the provider's response to `context`: stores the reply, records the
    /// usage, and returns the reply's messages, in whose parts are any calls to answer.
    ///
    /// Doing so again changes nothing. Of several choices, the first is taken. For a streamed
    /// response, [`push`](Self::push) the assembled reply and
    /// [`record_usage`](Self::record_usage) instead.
    ///
    /// # Errors
    ///
    /// [`Error::Overflow`] if the prompt was too long: ask for the context again, and send that.
    /// [`Error::NoReply`] for the provider's other errors. As [`push_all`](Self::push_all), with
    /// the key `reply-to-N`, if the same N messages already have another reply.
    pub async fn push_response(
        &self,
        context: &Context,
        body: &str,
    ) -> Result<Vec<Message>, Error> {
        let Some(reply) = reply(context.format, body) else {
            let Some(overflow) = Overflow::parse(body) else {
                return Err(Error::NoReply(complaint(body)));
            };
            self.record_overflow(context, overflow).await?;
            return Err(Error::Overflow);
        };
        let records = reply.into_iter().map(|json| Record::new(None, json)).collect();
        let key = format!("reply-to-{}", context.stored);
        let (_, mut messages) = self.append(records, Some(key), |_| None).await?;
        if let Some(usage) = Usage::parse(body) {
            self.record_usage(context, usage).await?;
        }
        let codec = self.compactor.codec_for(context.format, &context.request);
        for message in &mut messages {
            message.tokens = codec.decode(&message.json)?.tokens;
        }
        Ok(messages)
    }
}

fn reply(format: Format, body: &str) -> Option<Vec<String>> {
    let Response { choices, candidates, output, content } = serde_json::from_str(body).ok()?;
    let first = |choices: Option<Vec<Choice<'_>>>| Some(choices?.first()?.message.get().into());
    let reply = match format {
        Format::Responses => output?.into_iter().map(|item| item.get().into()).collect(),
        Format::Anthropic => vec![format!(r#"{{"role":"assistant","content":{}}}"#, content?)],
        Format::Gemini => vec![first(candidates)?],
        _ => vec![first(choices)?],
    };
    (!reply.is_empty()).then_some(reply)
}

/// The error's message, or else how the body starts.
fn complaint(body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let said = [&json["error"]["message"], &json["error"]].into_iter().find_map(Value::as_str);
    clip(said.unwrap_or(body), 300).into()
}
