//! What checking and repairing report.

use std::fmt;

use serde::Serialize;

/// The rule that a history breaks, or a note on how it ends. It is displayed and serialized as its
/// name, such as `result-without-call`, which never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Flaw {
    /// A result answers no open call.
    ResultWithoutCall,
    /// The history goes on past a call that has no result.
    CallWithoutResult,
    /// A result is not directly after its call.
    MisplacedResult,
    /// A call or a citation is not in the model's message, or a result or a document is.
    WrongSender,
    /// A call's id is used twice in a reply, or has characters or a length that the provider refuses.
    BadCallId,
    /// Reasoning is not followed by the item that it led to.
    ReasoningWithoutItem,
    /// A call or a thinking block lacks the signature that the model needs.
    MissingSignature,
    /// No user's message precedes the first call.
    OpensWithCall,
    /// A system message or a compaction trigger is where the provider takes none.
    MisplacedMessage,
    /// A message, a block or a required field is empty or missing.
    EmptyContent,
    /// Content is a number, a boolean or an object, where text or a list belongs.
    ContentNotText,
    /// The list of calls is there but empty.
    EmptyCalls,
    /// A result is not the JSON object that the provider wants.
    ResultNotObject,
    /// The provider has no such role, or spells it otherwise.
    UnknownRole,
    /// A message's JSON is not of this format. It cannot be repaired.
    Unreadable,
    /// A note: the history ends with calls whose results are yet to come.
    AwaitingResults,
    /// A note: the history ends with the model's message, as a recorded conversation does.
    EndsOnAssistant,
    /// The server wants someone else to speak before or after this message.
    OutOfTurn,
    /// A tool's name has characters or a length that the provider refuses.
    BadToolName,
    /// A call's arguments are not the JSON object that the server parses them as.
    BadArguments,
    /// A text has half a surrogate pair.
    BrokenCharacter,
    /// An item has the id of an earlier one.
    RepeatedItem,
    /// A cache marker is one too many, or is in a place that may have none.
    BadCacheMarker,
    /// A message has the fields of a whole response.
    ResponseFields,
    /// Thinking or calls precede the point where another model took over the reply.
    BeforeFallback,
    /// A note: the history has calls, and the provider takes those only in a request with tools.
    CallsWithoutTools,
}

/// One thing that [`check`](crate::check) found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, derive_more::Display)]
#[display("message {}: {}{text} [{kind}]", position + 1, if kind.is_fault() { "" } else { "note: " })]
#[non_exhaustive]
pub struct Finding {
    /// The message's index, from 0. It is displayed from 1.
    pub position: usize,
    /// The rule.
    pub kind: Flaw,
    /// What is wrong, in words.
    pub text: String,
}

/// One thing that [`repair`](crate::repair) did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, derive_more::Display)]
#[non_exhaustive]
#[display("message {}: {text} [{kind}]", position + 1)]
pub struct Repair {
    /// The message's index in the history as it was given, from 0. It is displayed from 1.
    pub position: usize,
    /// The rule that it broke.
    pub kind: Flaw,
    /// What was wrong and what was done, in words.
    pub text: String,
}

impl Flaw {
    /// Whether it is a fault, and not a note on a history that is sound so far.
    pub fn is_fault(self) -> bool {
        !matches!(self, Self::AwaitingResults | Self::EndsOnAssistant | Self::CallsWithoutTools)
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
