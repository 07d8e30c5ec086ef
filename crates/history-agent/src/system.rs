//! The system messages of one call's request, which follow those that are stored.

use history_core::{Message, Role};
use history_format::{Codec, Error, Request, repair};

/// It is empty unless the history is stored, since otherwise the request has it all.
#[derive(Debug, Default)]
pub(crate) struct System {
    pub messages: Vec<Message>,
    pub warnings: Vec<String>,
    /// Whether the server takes only one system message. `messages` then has at most one, which is
    /// joined to the stored one in each prompt.
    joins: bool,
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
        let mut given =
            given.iter().map(|json| codec.decode(json)).collect::<Result<Vec<_>, _>>()?;
        let joins = codec.takes_one_system_message(request);
        if joins {
            let join = |first, second| codec.join_system_messages(&first, &second).unwrap_or(first);
            given = Vec::from_iter(given.into_iter().reduce(join));
        }
        // Messages that are sent beside the stored ones are repaired in that place.
        let stored = if joins { &[] } else { stored };
        let repaired = repair(codec, request, [stored, &given].concat());

        let mut system = Self { joins, ..Self::default() };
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
    pub fn insert_into(&self, codec: &Codec, prompt: &mut Vec<Message>) {
        if self.joins
            && let (Some(stored), Some(given)) = (prompt.first_mut(), self.messages.first())
            && let Some(joined) = codec.join_system_messages(stored, given)
        {
            *stored = joined;
            return;
        }
        let at = if self.joins { 0 } else { leading_system_messages(prompt) };
        prompt.splice(at..at, self.messages.iter().cloned());
    }
}

fn leading_system_messages(messages: &[Message]) -> usize {
    messages.iter().take_while(|message| message.role == Role::System).count()
}
