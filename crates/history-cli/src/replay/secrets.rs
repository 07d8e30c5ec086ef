//! Keeps keys and passwords out of the page, which people pass around.

use std::borrow::Cow;

use history_core::{Message, Part};
use history_policy::mask_secrets;

/// The conversation of a page, with the secrets in its messages masked.
pub struct MaskedHistory {
    pub messages: Vec<Message>,
    /// Each text that held a secret: as it was, and masked.
    changed: Vec<(String, String)>,
}

impl MaskedHistory {
    /// Whole texts are masked, since a secret that has been cut short may not be recognized.
    pub fn new(mut messages: Vec<Message>) -> Self {
        let mut changed = Vec::new();
        for part in messages.iter_mut().flat_map(|message| &mut message.parts) {
            if let Part::Text(text) | Part::Result { text, .. } | Part::Call { arguments: text, .. } =
                part
                && let Cow::Owned(masked) = mask_secrets(text)
            {
                changed.push((std::mem::replace(text, masked.clone()), masked));
            }
        }
        Self { messages, changed }
    }

    /// Whether `value` is, or is part of, a secret that was masked in some message. A password
    /// that stands alone has nothing else to tell it by.
    pub fn is_secret(&self, value: &str) -> bool {
        let count = |text: &str| text.matches(value).count();
        self.changed.iter().any(|(text, masked)| count(masked) < count(text))
    }
}
