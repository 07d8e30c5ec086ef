//! Servers that are strict about who speaks after whom, and the short messages that satisfy them.
//!
//! Such a message is called a bridge. Merging neighbours would do too, but it would change a
//! message that has already been sent, and so break the cache.

use history_core::{Message, Role};

use super::{Change, Flaw, Review, read};
use crate::item::{Item, USER_BRIDGE};
use crate::model::ServerRules;
use crate::{Codec, Format, Request};

const MODEL_BRIDGE: &str = "Noted.";

/// A bridge that is needed between the messages at two indexes.
struct Need {
    after: Option<usize>,
    before: usize,
    role: Role,
}

pub(super) fn review(review: &mut Review<'_>) {
    let (format, items) = (review.format, review.items);
    for Need { after, before, role } in needs(format, review.rules, items) {
        let is_setting = |at: &usize| format.dialect().is_setting(&items[*at].object);
        let (at, text) = match (review.rules.alternates, role) {
            (true, Role::User) => (Some(before), "no user's message precedes this reply"),
            (true, _) => (Some(before), "no reply from the model precedes this user's message"),
            // Only a setting gets bridges. Other system messages are moved by a repair of their own.
            (false, Role::User) => (
                Some(before).filter(is_setting),
                "a change of tools must follow the user's message",
            ),
            (false, _) => {
                (after.filter(is_setting), "a change of tools must precede the model's message")
            }
        };
        if let Some(at) = at.filter(|_| before >= review.already_cut) {
            let change = Change::Insert { before, json: bridge(format, role) };
            review.flag(at, Flaw::OutOfTurn, text).fix("added a short one", [change]);
        }
    }
}

fn needs(format: Format, rules: ServerRules, items: &[Item<'_>]) -> Vec<Need> {
    let (dialect, mut needs, mut after) = (format.dialect(), Vec::new(), None);
    for (before, item) in items.iter().enumerate() {
        if dialect.takes_turn(rules, item) {
            let role = dialect.bridge(rules, after.map(|at| &items[at]), item);
            needs.extend(role.map(|role| Need { after, before, role }));
            after = Some(before);
        }
    }
    needs
}

fn bridge(format: Format, role: Role) -> String {
    match role {
        Role::User => format.dialect().user_message(USER_BRIDGE),
        _ => format.dialect().model_message(MODEL_BRIDGE),
    }
}

impl Codec {
    /// Whether the server wants the user and the model to take turns.
    #[doc(hidden)]
    pub fn alternates(&self, request: &Request) -> bool {
        self.model_for(request).facts.rules.alternates
    }

    /// The most that one bridge costs.
    #[doc(hidden)]
    pub fn bridge_tokens(&self) -> u64 {
        let tokens = |role| self.decode(&bridge(self.format(), role)).map_or(0, |it| it.tokens);
        tokens(Role::User).max(tokens(Role::Assistant))
    }

    /// Adds the bridges that a repaired history needs where messages were cut or a summary was put.
    #[doc(hidden)]
    pub fn with_bridges(&self, request: &Request, messages: Vec<Message>) -> Vec<Message> {
        let (format, rules) = (self.format(), self.model_for(request).facts.rules);
        let first = messages.iter().find(|message| message.role != Role::System);
        let lacks_opener = format.may_gain_opener()
            && first.is_some_and(|message| message.role != Role::User)
            && !format.dialect().continues(&request.object());
        let has_system =
            || messages.iter().any(|it| format.is_setting(it) || format.bridges_system_message(it));
        if !(rules.alternates || lacks_opener || has_system()) {
            return messages;
        }
        let mut needs = needs(format, rules, &read(format, messages.iter())).into_iter().peekable();
        let mut bridged = Vec::with_capacity(messages.len());
        for (at, message) in messages.into_iter().enumerate() {
            let need = needs.next_if(|need| need.before == at);
            bridged.extend(need.and_then(|need| self.decode(&bridge(format, need.role)).ok()));
            bridged.push(message);
        }
        bridged
    }
}
