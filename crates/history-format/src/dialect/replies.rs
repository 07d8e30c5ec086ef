//! How a format's responses are read.

use history_core::Role;

use crate::item::Item;
use crate::json::{Json, Object};
use crate::reply::{Answer, Shown};
use crate::{Error, ReplyError, Usage};

/// A format whose responses may be streamed. Its [`Assembler`] builds on its [`Replies`].
pub(crate) trait Streams {
    /// A new reader for one streamed response.
    fn assembler(&self) -> Box<dyn Assembler>;
}

pub(crate) trait Replies: Streams + Sync {
    /// Whether `event` looks like the first of a stream in this format.
    fn opens_stream(&self, event: &Object<'_>) -> bool;

    /// How a stream starts that is written with one event a line, if the format has such streams.
    fn first_line(&self) -> Option<&'static str> {
        None
    }

    /// Reads a usage object whose fields only this format has. It is asked of those of any format.
    fn usage(&self, _figures: &Object<'_>) -> Option<Usage> {
        None
    }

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

    /// Takes `[DONE]`, which gateways also send in formats that have an end of their own.
    fn add_done(&mut self) {}

    fn finish(self: Box<Self>) -> Result<Answer, ReplyError>;
}

/// For a file that two streams were written to. Reading either alone would lose the other.
pub(super) fn second_response() -> ReplyError {
    Error::shape("a second response starts here").into()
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
