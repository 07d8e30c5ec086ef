//! The rule that a compacted history starts with a user's message.

use history_core::{Clue, MessageLike, Opening, Role, Rule, Scope};

use super::has_result;

/// The first message after the system prompt is a user's.
///
/// The latest such message stays too, so that there is always one to start on.
#[derive(Clone, Copy, Debug, Default)]
pub struct StartOnUser;

impl<M: MessageLike> Rule<M> for StartOnUser {
    fn name(&self) -> String {
        "start-on-user".into()
    }

    fn pins(&self, message: &M) -> bool {
        self.opening(message) == Opening::Allowed
    }

    fn scope(&self) -> Scope {
        Scope::Latest
    }

    fn clue(&self) -> Option<Clue> {
        Some(Clue::Role(Role::User))
    }

    fn opening(&self, message: &M) -> Opening {
        match message.role() {
            Role::System => Opening::Skipped,
            Role::User if !has_result(message) => Opening::Allowed,
            _ => Opening::Forbidden,
        }
    }
}
