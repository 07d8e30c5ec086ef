//! Erases a message's content. Each format builds a new message from a short list of what may stay,
//! so a field that we do not know can never survive.

use crate::dialect::keep;
use crate::json::{Json, Merged};
use crate::{Error, Format};

impl Format {
    /// The message with all its content erased: text, arguments, results, reasoning, signatures,
    /// media, citations, people's names, given counts, and any field or block that is not known.
    ///
    /// Its role, its `id`, and the ids and tool names of its calls and results stay, so the history
    /// around it stays valid. The exceptions are two Responses items that mean nothing without their
    /// encrypted content, which [`repair`](crate::repair) leaves out: a compaction, and reasoning in
    /// a request with `"store": false`. Redacting again changes nothing.
    ///
    /// ```
    /// use history_format::Format;
    ///
    /// let result = r#"{"role":"tool","tool_call_id":"c1","content":"PIN 4711","tokens":9}"#;
    /// let redacted = Format::Chat.redact(result)?;
    /// assert_eq!(redacted, r#"{"role":"tool","tool_call_id":"c1","content":"[redacted]"}"#);
    /// # Ok::<(), history_format::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If it is not a message of this format.
    pub fn redact(self, message_json: &str) -> Result<String, Error> {
        let item = self.read(message_json)?;
        let mut message = self.dialect().redact(&item);
        if let Some(id) = keep(&item.object, &["id"]).get("id").some() {
            message.set("id", id.0);
        }
        let is_claimed = |message: &Merged| self.claims(&Json(&message.to_string()).object());
        if self.claims(&item.object) && !is_claimed(&message) {
            self.dialect().mark_redacted(&mut message);
        }
        Ok(message.to_string())
    }
}
