//! Takes the model's reply out of a provider's response.

use std::collections::HashMap;

use history_core::Message;
use history_format::{Format, Overflow, Usage};
use history_source::Record;
use serde_json::{Value, value::RawValue};

use super::{Context, Conversation, text::clip};
use crate::Error;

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
    /// [`Error::Overflow`] if the prompt was too long, and [`Error::Outdated`] if messages were
    /// added since `context`: ask for the context again, and send that. To store an outdated reply
    /// all the same, [`push`](Self::push) it.
    ///
    /// [`Error::OtherConversation`] if `context` is not this one's. [`Error::Irreducible`] or
    /// [`Error::NoReply`] for the provider's other errors. As [`push_all`](Self::push_all), with
    /// the key `reply-to-N`, if the same N messages already have another reply.
    pub async fn push_response(
        &self,
        context: &Context,
        body: &str,
    ) -> Result<Vec<Message>, Error> {
        let Some(reply) = reply(context.format(), body) else {
            let Some(overflow) = Overflow::parse(body) else {
                return Err(Error::NoReply { said: complaint(body) });
            };
            return Err(self.note_overflow(&context.receipt, overflow).await?.into());
        };
        let records = Vec::from_iter(reply.into_iter().map(|json| Record::new(None, json)));
        let key = format!("reply-to-{}", context.receipt.sent.messages);
        let appended = self.append(&records, Some(key), Some(&context.receipt)).await;
        if let (Ok(_) | Err(Error::Outdated { .. }), Some(usage)) = (&appended, Usage::parse(body))
        {
            self.record_usage(context, usage).await?;
        }
        let (_, mut messages) = appended?;
        let codec = self.compactor.codec_for(context.format(), &context.prompt.request);
        for message in &mut messages {
            message.tokens = codec.decode(&message.json)?.tokens;
        }
        Ok(messages)
    }
}

/// The reply's messages. They keep their bytes, as signatures need.
fn reply(format: Format, body: &str) -> Option<Vec<String>> {
    // A reply that failed may be there as an object with nothing in it.
    let first = |list, key, needed| {
        let message = field(items(field(body, list)?)?.first()?, key)?;
        field(message, needed).map(|_| message.to_owned())
    };
    let reply = match format {
        Format::Responses => items(field(body, "output")?)?.into_iter().map(Into::into).collect(),
        Format::Anthropic => {
            vec![format!(r#"{{"role":"assistant","content":{}}}"#, field(body, "content")?)]
        }
        Format::Gemini => vec![first("candidates", "content", "parts")?],
        _ => vec![first("choices", "message", "role")?],
    };
    (!reply.is_empty()).then_some(reply)
}

fn field<'a>(object: &'a str, key: &str) -> Option<&'a str> {
    let mut fields: HashMap<String, Option<&RawValue>> = serde_json::from_str(object).ok()?;
    fields.remove(key).flatten().map(RawValue::get)
}

fn items(array: &str) -> Option<Vec<&str>> {
    let items: Vec<&RawValue> = serde_json::from_str(array).ok()?;
    Some(items.into_iter().map(RawValue::get).collect())
}

/// The error's message or the reason for stopping, or else how the body starts.
fn complaint(body: &str) -> String {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let said = [&json["error"]["message"], &json["error"], &json["candidates"][0]["finishReason"]]
        .into_iter()
        .find_map(Value::as_str);
    clip(said.unwrap_or(body), 300).into()
}
