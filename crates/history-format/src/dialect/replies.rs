//! How a format's responses are read.

use history_core::Role;

use crate::item::Item;
use crate::json::{Json, Object};
use crate::reply::{Answer, Shown};
use crate::{Format, ReplyError};

pub(crate) trait Replies: Sync {
    /// The format whose responses these are.
    fn format(&self) -> Format;

    fn assembler(&self) -> Box<dyn Assembler>;

    /// Reads a whole body. If the model stopped early, only what it finished is kept.
    fn read(&self, body: &Object<'_>) -> Result<Answer, ReplyError>;

    /// What can be sent back of `messages`, in the middle of which the model was stopped.
    fn keep_finished(&self, messages: &[String]) -> Vec<String>;

    /// What to send back of a message from an SDK, or `None` if no response could hold it.
    fn adopt(&self, item: &Item<'_>) -> Option<String> {
        (item.role == Role::Assistant).then(|| item.object.json.0.into())
    }

    /// Whether the provider runs `call` although it has the shape of one for the client.
    fn provider_runs(&self, _call: Json<'_>) -> bool {
        false
    }

    /// Whether `body` shows turns that the provider took by itself, which its usage then includes.
    /// It is asked of bodies of any format.
    fn took_own_turns(&self, body: &Object<'_>) -> bool;
}

/// Puts a stream's events together. Each builds the body that the provider would have sent whole
/// and reads that, so streams and bodies follow the same rules.
pub(crate) trait Assembler: Send + Sync {
    /// Takes the next event, which reports no error at its top level.
    fn add(&mut self, event: &Object<'_>, shown: &mut Shown) -> Result<(), ReplyError>;

    /// `said_done` is whether the stream ended with `[DONE]`.
    fn finish(self: Box<Self>, said_done: bool) -> Result<Answer, ReplyError>;
}

/// The first choice among those of a chunk. A chunk may hold only later ones.
pub(super) fn first_choice(choices: Json<'_>) -> Option<Object<'_>> {
    let mut choices = choices.items().into_iter().map(Json::object);
    choices.find(|choice| choice.get("index").count().unwrap_or(0) == 0)
}

/// Whether a string of arguments holds a whole JSON object, as that of a finished call does.
pub(super) fn is_whole(arguments: Json<'_>) -> bool {
    Object::parse(&arguments.text()).is_ok()
}
