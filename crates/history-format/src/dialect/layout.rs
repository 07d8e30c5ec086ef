//! The plain facts about a format, which the code that all formats share goes by.

use history_core::Role;

use crate::model::{Family, Pattern};

pub(crate) struct Layout {
    pub name: &'static str,
    /// The field of a request that holds the messages.
    pub list_key: &'static str,
    /// The field of a request that names the model.
    pub model_key: &'static str,
    /// The field of a message that holds its blocks.
    pub content_key: &'static str,
    /// Whether a block must have a `type`, or must not. `None` lets either pass.
    pub typed_blocks: Option<bool>,
    /// How the provider spells each role. The first spelling is the usual one.
    pub roles: &'static [(Role, &'static str)],
    /// The models that the format was made for.
    pub family: Family,
    /// Whether Claude gets the messages as they are, so that its rules on system messages and
    /// signed thinking hold. A gateway that translates them sees to those itself.
    pub reaches_claude: bool,
    pub starts_on_user: bool,
    /// Whether neighbouring messages from the model are one reply.
    pub replies_span_messages: bool,
    /// Whether the provider may refuse a history that ends with the model's message.
    pub ends_on_user: bool,
    /// What a call's id must look like, whichever server it is.
    pub call_id: Option<Pattern>,
    /// Whether the calls of one reply need different ids, where the server checks ids at all.
    pub distinct_ids: bool,
    /// Whether a message can be a [setting](Dialect::is_setting).
    pub has_settings: bool,
    /// Whether a system message needs the user's message before it and the model's after it.
    pub bridges_system: bool,
    /// Whether the provider ignores all that precedes its compaction item.
    pub compaction_supersedes: bool,
    pub results: Results,
    /// Whether the provider can compact a history itself, and leaves an item that says so.
    pub compacts: bool,
    /// Whether any number of messages may lie between a call and its result.
    pub calls_may_wait: bool,
    /// Whether a user's message must precede the first call. The rules about a call then depend on
    /// where its turn starts, however far back that is.
    pub checks_turns: bool,
}

impl Layout {
    /// The layout with no provider's rules. Each other format lists only what differs from it.
    pub const PLAIN: Self = Self {
        name: "plain",
        list_key: "messages",
        model_key: "model",
        content_key: "content",
        typed_blocks: None,
        roles: &[],
        family: Family::Gpt,
        reaches_claude: false,
        starts_on_user: false,
        replies_span_messages: false,
        ends_on_user: false,
        call_id: None,
        distinct_ids: false,
        has_settings: false,
        bridges_system: false,
        compaction_supersedes: false,
        results: Results::LaterMessages,
        compacts: false,
        calls_may_wait: false,
        checks_turns: false,
    };
}

/// Where the results of a reply's calls go.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Results {
    /// Each is a message, anywhere later.
    LaterMessages,
    /// Each is a message, and nothing comes between.
    NextMessages,
    /// They are the first blocks of the user's messages that follow.
    LeadingBlocks,
    /// They are blocks of the very next message.
    OneMessage,
    /// They are the first blocks of the very next message.
    StartOfOneMessage,
}
