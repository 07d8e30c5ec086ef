//! Keeps a history valid across the gaps that a cut leaves in it.

use std::borrow::Borrow;

use history_core::{Clue, Message, Opening, Role, Rule, Scope, Tie};

use super::repair::{Repaired, repair_after_cut};
use super::{read, turns};
use crate::{Codec, Format, Request};

/// Fills the gaps that a cut leaves, where the server is strict about who speaks after whom.
///
/// A *bridge* is a short message such as "Noted.", which is put between two messages that may not
/// be neighbours. Cut by [`rule`](Self::rule), keep the result without bridges, and
/// [`insert`](Self::insert) them each time that you send it.
///
/// ```
/// use history_format::{Bridges, Codec, Format, Request, check};
///
/// let codec = Codec::without_vocabulary(Format::Chat, Some("mistral-large-latest"));
/// let request = Request::default();
/// // A cut has taken the reply from between these two.
/// let kept = vec![codec.decode(r#"{"role":"user","content":"Hi"}"#)?; 2];
///
/// let prompt = Bridges::new(&codec, &request).insert(kept);
/// assert_eq!(prompt[1].json, r#"{"role":"assistant","content":"Noted."}"#);
/// assert_eq!(check(&codec, &request, &prompt), []);
/// # Ok::<(), history_format::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Bridges<'a> {
    codec: &'a Codec,
    request: &'a Request,
}

impl<'a> Bridges<'a> {
    /// The bridges for messages that are sent in `request`.
    pub fn new(codec: &'a Codec, request: &'a Request) -> Self {
        Self { codec, request }
    }

    /// The [format](Format) as a rule, except that a system message may stay or leave without its
    /// neighbours, since bridges take their place.
    ///
    /// If the request continues a conversation that the provider stores, the results that it opens
    /// with are pinned, as the provider awaits them. Otherwise the messages that change the tools
    /// or the configuration are.
    pub fn rule(self) -> impl Rule<Message> + use<> {
        let format = self.codec.format();
        RequestRule { format, continues: format.dialect().continues(&self.request.object()) }
    }

    /// The tokens to set aside for each gap that a cut may leave. It is 0 unless the server wants
    /// the user and the model to take turns.
    pub fn tokens_per_gap(self) -> u64 {
        if !self.codec.constraints(self.request).alternates {
            return 0;
        }
        let tokens = |role| self.message(role).map_or(0, |bridge| bridge.tokens);
        tokens(Role::User).max(tokens(Role::Assistant))
    }

    /// As [`repair`](crate::repair), where the first `kept` messages are what an earlier cut has
    /// left. The gaps among those stay open, since a summary may yet come to stand in one.
    pub fn repair(self, messages: Vec<Message>, kept: usize) -> Repaired {
        repair_after_cut(self.codec, self.request, messages, kept)
    }

    /// Adds the bridges that a repaired history needs where messages were cut or a summary was put.
    pub fn insert<M: Borrow<Message> + From<Message>>(self, messages: Vec<M>) -> Vec<M> {
        let borrowed = || messages.iter().map(M::borrow);
        let (format, rules) = (self.codec.format(), self.codec.model_for(self.request).facts.rules);
        let first = borrowed().find(|message| message.role != Role::System);
        let lacks_opener = format.layout().checks_turns
            && first.is_some_and(|message| message.role != Role::User)
            && !format.dialect().continues(&self.request.object());
        let has_system =
            || borrowed().any(|it| format.is_setting(it) || format.bridges_system_message(it));
        if !(rules.alternates || lacks_opener || has_system()) {
            return messages;
        }
        let needs = turns::needs(format, rules, &read(format, borrowed()));
        let mut needs = needs.into_iter().peekable();
        let mut bridged = Vec::with_capacity(messages.len());
        for (at, message) in messages.into_iter().enumerate() {
            if let Some(need) = needs.next_if(|need| need.before == at) {
                bridged.extend(self.message(need.role).map(M::from));
            }
            bridged.push(message);
        }
        bridged
    }

    fn message(self, role: Role) -> Option<Message> {
        self.codec.decode(&turns::bridge(self.codec.format(), role)).ok()
    }
}

struct RequestRule {
    format: Format,
    /// Whether the request continues a conversation that the provider stores.
    continues: bool,
}

impl Rule<Message> for RequestRule {
    fn name(&self) -> String {
        self.format.name()
    }

    fn pins(&self, message: &Message) -> bool {
        self.continues && (message.role == Role::Tool || message.mid_call)
            || self.format.is_setting(message)
    }

    fn scope(&self) -> Scope {
        match (self.continues, self.format.layout().has_settings) {
            (true, _) => Scope::Leading,
            (false, true) => Scope::Every,
            (false, false) => Scope::Nowhere,
        }
    }

    fn clue(&self) -> Option<Clue> {
        (!self.continues).then_some(Clue::Setting)
    }

    fn tie(&self, before: &Message, after: &Message) -> Tie {
        let is_bridged = !after.mid_call
            && (self.format.bridges_system_message(after)
                || after.role == Role::Assistant && self.format.bridges_system_message(before));
        if is_bridged { Tie::None } else { self.format.tie(before, after) }
    }

    fn opening(&self, message: &Message) -> Opening {
        self.format.opening(message)
    }
}
