//! The system messages of one call's request, which follow those that are stored.

use history_core::{Message, Role};
use history_format::{Codec, Error, Request, repair};

/// It is empty unless the history is stored, since otherwise the request has it all.
#[derive(Debug, Default)]
pub(crate) struct System {
    pub messages: Vec<Message>,
    pub warnings: Vec<String>,
}

impl System {
    /// `opening` is how the stored conversation starts. A message whose text is stored there is
    /// not sent a second time.
    pub fn new(codec: &Codec, request: &Request, opening: &[Message]) -> Result<Self, Error> {
        let stored = &opening[..leading_system_messages(opening)];
        let given = request.system_messages_beside(stored.iter().map(|message| &*message.json));
        if given.is_empty() {
            return Ok(Self::default());
        }
        // They are repaired together, since some servers take only one system message.
        let given = given.iter().map(|json| codec.decode(json));
        let all = stored.iter().cloned().map(Ok).chain(given).collect::<Result<_, _>>()?;
        let repaired = repair(codec, request, all);

        let mut system = Self::default();
        for (message, origin) in repaired.messages.into_iter().zip(repaired.origins) {
            if origin.is_some_and(|origin| origin >= stored.len()) {
                system.messages.push(message);
            }
        }
        for mut repair in repaired.repairs.into_iter().filter(|it| it.position >= stored.len()) {
            repair.position -= stored.len();
            system.warnings.push(format!("in the request, {repair}"));
        }
        Ok(system)
    }

    pub fn tokens(&self) -> u64 {
        self.messages.iter().fold(0, |sum, message| sum.saturating_add(message.tokens))
    }

    /// Puts the messages into `prompt`, after the stored system messages. Those change less often,
    /// so the provider's cache keeps them.
    pub fn insert_into(&self, prompt: &mut Vec<Message>) {
        let at = leading_system_messages(prompt);
        prompt.splice(at..at, self.messages.iter().cloned());
    }
}

fn leading_system_messages(messages: &[Message]) -> usize {
    messages.iter().take_while(|message| message.role == Role::System).count()
}
