//! The system messages of one call's request, which stand in for those that are stored.

use history_core::{Fate, Message, Role};
use history_format::repair;

use crate::{Error, Report, setup::Setup};

pub(super) struct System {
    pub messages: Vec<Message>,
    /// The ids of the stored messages that they stand in for.
    replaced: Vec<String>,
    warnings: Vec<String>,
}

impl System {
    /// Takes them off the budget of `setup`. `opening` is how the stored conversation starts.
    pub fn new(setup: &mut Setup, opening: &[Message]) -> Result<Self, Error> {
        let Setup { codec, request, budget, .. } = setup;
        let given = request.system_messages().iter().map(|json| codec.decode(json));
        let repaired = repair(codec, request, given.collect::<Result<_, _>>()?);
        let stored = opening.iter().take_while(|message| message.role == Role::System);
        let stored = stored.filter(|_| !repaired.messages.is_empty());
        let system = Self {
            replaced: stored.filter_map(|message| message.id.clone()).collect(),
            warnings: repaired.repairs.iter().map(|it| format!("in the request, {it}")).collect(),
            messages: repaired.messages,
        };
        *budget = budget.reserve(system.tokens());
        Ok(system)
    }

    pub fn tokens(&self) -> u64 {
        self.messages.iter().fold(0, |sum, message| sum.saturating_add(message.tokens))
    }

    /// Those that are replaced stay in the window at no cost, for a call that brings none.
    pub fn discount(&self, messages: &mut [Message]) {
        messages.iter_mut().filter(|it| self.replaces(it.id.as_ref())).for_each(|it| it.tokens = 0);
    }

    /// Puts them ahead of `prompt`, and says so in `report`.
    pub fn apply(&self, prompt: &mut Vec<Message>, report: &mut Report) {
        prompt.retain(|message| !self.replaces(message.id.as_ref()));
        prompt.splice(..0, self.messages.iter().cloned());
        for outcome in report.messages.iter_mut().filter(|it| self.replaces(it.id.as_ref())) {
            (outcome.fate, outcome.reason) = (Fate::Dropped, "replaced by the request's".into());
        }
        report.warnings.extend_from_slice(&self.warnings);
    }

    fn replaces(&self, id: Option<&String>) -> bool {
        id.is_some_and(|id| self.replaced.contains(id))
    }
}
