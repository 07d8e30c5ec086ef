//! The system messages of one call's request, which stand in for those that are stored.

use history_core::{Fate, Message, Outcome, Role};
use history_format::{Codec, Error, Request, repair};

/// It is empty unless the history is stored, since otherwise the request has it all.
#[derive(Debug, Default)]
pub(crate) struct System {
    pub messages: Vec<Message>,
    /// The ids of the stored messages that they stand in for.
    replaced: Vec<String>,
    pub warnings: Vec<String>,
}

impl System {
    /// `opening` is how the stored conversation starts.
    pub fn new(codec: &Codec, request: &Request, opening: &[Message]) -> Result<Self, Error> {
        let given = request.system_messages().iter().map(|json| codec.decode(json));
        let repaired = repair(codec, request, given.collect::<Result<_, _>>()?);
        let stored = opening.iter().take_while(|message| message.role == Role::System);
        let stored = stored.filter(|_| !repaired.messages.is_empty());
        Ok(Self {
            replaced: stored.filter_map(|message| message.id.clone()).collect(),
            warnings: repaired.repairs.iter().map(|it| format!("in the request, {it}")).collect(),
            messages: repaired.messages,
        })
    }

    pub fn tokens(&self) -> u64 {
        self.messages.iter().fold(0, |sum, message| sum.saturating_add(message.tokens))
    }

    /// Those that are replaced stay in the window at no cost, for a call that brings none.
    pub fn discount(&self, messages: &mut [Message]) {
        messages.iter_mut().filter(|it| self.replaces(it.id.as_ref())).for_each(|it| it.tokens = 0);
    }

    /// Puts them ahead of `prompt`, and takes out those that they replace.
    pub fn lead(&self, prompt: &mut Vec<Message>) {
        prompt.retain(|message| !self.replaces(message.id.as_ref()));
        prompt.splice(..0, self.messages.iter().cloned());
    }

    /// Reports those that they replace as dropped.
    pub fn account_for(&self, outcomes: &mut [Outcome]) {
        for outcome in outcomes.iter_mut().filter(|it| self.replaces(it.id.as_ref())) {
            (outcome.fate, outcome.reason) = (Fate::Dropped, "replaced by the request's".into());
        }
    }

    fn replaces(&self, id: Option<&String>) -> bool {
        id.is_some_and(|id| self.replaced.contains(id))
    }
}
