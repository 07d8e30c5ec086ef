//! The reader and the writer of each format.
//!
//! A format's [`Dialect`](crate::dialect::Dialect) already splits a message into texts, calls and
//! results. Its translator reads what is left, and writes all of it.

mod anthropic;
mod chat;
mod converse;
mod gemini;
mod openai;
mod responses;

use super::file::File;
use super::turn::Turn;
use crate::json::{Json, Object, array};
use crate::{Error, ErrorKind, Format};

pub(super) trait Translator: Sync {
    /// Where a request has each setting, with dots between the keys. If a setting has several
    /// rows, all are read and the first is written.
    fn paths(&self) -> &'static [(Setting, &'static str)];

    /// The file that `block` holds or refers to, if it is one.
    fn read_file(&self, block: &Object<'_>) -> Option<File>;

    /// Whether the block `result` says that its tool failed.
    fn has_failed(&self, _result: &Object<'_>) -> bool {
        false
    }

    /// What the setting [`ToolChoice`](Setting::ToolChoice) says, if every format can say that.
    fn read_choice(&self, choice: Json<'_>) -> Option<Choice>;

    /// The names of the provider's own tools in `body` that the dialect does not list.
    fn unlisted_tools(&self, _body: &Object<'_>) -> Vec<String> {
        Vec::new()
    }

    /// The block for `file` in a user's message, if the format takes such a file.
    fn write_file(&self, file: &File) -> Option<String>;

    /// Whether a result may hold `file`, which a user's message may.
    fn takes_in_result(&self, file: &File) -> bool;

    /// The messages for `turn`. Its results come first, and each of its files is one that the
    /// format takes in that place.
    fn write(&self, turn: &Turn) -> Vec<String>;

    /// The value of the setting [`System`](Setting::System).
    fn write_system(&self, texts: &[String]) -> String;

    /// The value of the setting [`Tools`](Setting::Tools).
    fn write_tools(&self, tools: &[Tool]) -> String;

    /// The value of the setting [`ToolChoice`](Setting::ToolChoice), if the format can say that.
    fn write_choice(&self, choice: &Choice) -> Option<String>;
}

/// A field of a request that several formats have.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Setting {
    System,
    Tools,
    ToolChoice,
    ParallelCalls,
    ReplyLimit,
    Temperature,
    TopP,
    Stop,
    Stream,
    Store,
}

/// A function that the model may call.
pub(super) struct Tool {
    pub name: String,
    pub description: String,
    /// The JSON Schema of its arguments.
    pub schema: String,
}

/// Which tools the model must or may call.
pub(super) enum Choice {
    Auto,
    None,
    Any,
    Only(String),
}

pub(super) fn reader_of(format: Format) -> &'static dyn Translator {
    match format {
        Format::Plain | Format::Chat => &chat::Chat,
        Format::Responses => &responses::Responses,
        Format::Anthropic => &anthropic::Anthropic,
        Format::Gemini => &gemini::Gemini,
        Format::Converse => &converse::Converse,
    }
}

pub(super) fn writer_of(format: Format) -> Result<&'static dyn Translator, Error> {
    if format == Format::Plain {
        let cause = "nothing is converted to the plain format, which has no calls or files";
        return Err(Error::new(ErrorKind::UnknownFormat, cause));
    }
    Ok(reader_of(format))
}

/// A list with one entry for each of `tools`.
fn definitions(format: Format, tools: &[Tool]) -> String {
    array(tools.iter().map(|it| format.tool_definition(&it.name, &it.description, &it.schema)))
}
