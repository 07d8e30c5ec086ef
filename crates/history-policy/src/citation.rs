//! How a prompt refers to a message that it omits or shortens, and tells the model to get it back.

use history_core::{MessageLike, Part};

/// What the model echoes ahead of a query, and what a placeholder for an answer starts with.
pub(crate) const LOOK_UP_WORD: &str = "history-recall";
/// The name of the tool with which a model looks up.
pub const LOOK_UP_TOOL: &str = "recall_history";

/// The tools with which well-known agents run a shell command, in lower case.
const SHELLS: [&str; 14] = [
    "bash",
    "powershell",
    "shell",
    "shell_command",
    "exec_command",
    "run_shell_command",
    "execute_command",
    "execute_bash",
    "run_command",
    "run_terminal_cmd",
    "run_terminal_command",
    "run_in_terminal",
    "terminal",
    "developer__shell",
];

/// How the model can look up a message that its prompt omits or shortens.
///
/// A look-up takes a handle such as `h17`, a handle and an offset in characters such as `h17 4000`,
/// a range such as `h17-h25`, or words to search for.
///
/// ```
/// use history_core::Message;
/// use history_policy::{LookUpWay, Policy};
///
/// let way = LookUpWay::Tool { name: "recall".into() };
/// let policy = Policy::<Message>::standard().with_look_up(way);
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LookUpWay {
    /// The model calls a tool with a `query`.
    Tool {
        /// The tool's name.
        name: String,
    },
    /// The model runs `echo history-recall QUERY` in its shell.
    Shell {
        /// The name of the tool that runs shell commands.
        tool: String,
    },
}

impl LookUpWay {
    /// The way that a request's `tools` offer, if any. Each is given as its name and description.
    ///
    /// The look-up tool itself comes first, then a shell, and then the look-up tool of an MCP
    /// server. An agent may ask its user to approve that last one, and seldom an `echo`.
    pub fn among<S: AsRef<str>>(tools: &[(S, S)]) -> Option<Self> {
        let named = |is_it: &dyn Fn(&str) -> bool| {
            tools.iter().map(|(name, _)| name.as_ref()).find(|name| is_it(name)).map(String::from)
        };
        // Codex has the model write JavaScript, which calls its other tools.
        let in_code = tools.iter().any(|(_, about)| about.as_ref().contains("tools.exec_command("));
        let shell = named(&|name| SHELLS.contains(&&*name.to_lowercase()));
        let shell = shell.or(in_code.then(|| "exec_command".into()));
        match (named(&|name| name == LOOK_UP_TOOL), shell) {
            (Some(name), _) => Some(Self::Tool { name }),
            (None, Some(tool)) => Some(Self::Shell { tool }),
            (None, None) => {
                named(&|name| name.ends_with(LOOK_UP_TOOL)).map(|name| Self::Tool { name })
            }
        }
    }

    /// The words that tell the model how to look up `query`. They start with a verb.
    pub(crate) fn instruction(&self, query: &str) -> String {
        match self {
            Self::Tool { name } => format!("call {name} with the query `{query}`"),
            Self::Shell { tool } => format!("run `echo {LOOK_UP_WORD} {query}` with {tool}"),
        }
    }
}

/// The handle of `message`, which is at `position` in its history, counted from 0.
pub(crate) fn handle_of(message: &impl MessageLike, position: usize) -> String {
    match message.handle() {
        Some(handle) => crate::text::one_line(handle),
        None => format!("h{}", position.saturating_add(1)),
    }
}

/// What a marker needs to refer to the message that it stands in.
#[derive(Clone, Copy)]
pub(crate) struct Citation<'a> {
    pub handle: &'a str,
    way: Option<&'a LookUpWay>,
    /// The message's text before any edit. It is empty if the message has several parts, since an
    /// offset would not say which of them it counts in.
    original: &'a str,
}

impl<'a> Citation<'a> {
    pub fn new(
        handle: &'a str,
        original: &'a impl MessageLike,
        way: Option<&'a LookUpWay>,
    ) -> Self {
        let mut parts = original.parts();
        let original = match (parts.next(), parts.next()) {
            (Some(Part::Result { text, .. }), None) => text,
            _ => "",
        };
        Self { handle, way, original }
    }

    /// The offset in characters at which the text after `before` starts in the original message.
    /// It is `None` if `before` is not how the original starts.
    pub fn offset_after(&self, before: &str) -> Option<usize> {
        let is_unedited = !self.original.is_empty() && self.original.starts_with(before);
        is_unedited.then(|| before.chars().count())
    }

    /// A clause that says how to read the message from `offset` on, if the model has a way to.
    pub fn advice(&self, offset: Option<usize>) -> Option<String> {
        let query = match offset {
            Some(offset) => format!("{} {offset}", self.handle),
            None => self.handle.to_owned(),
        };
        Some(format!("; to read it, {}", self.way?.instruction(&query)))
    }
}
