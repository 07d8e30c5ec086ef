//! The tool with which an agent looks up what has left its prompt.

use history_core::Editor;
use history_format::{Format, Request};
use serde_json::{Value, json};

use super::{Conversation, Found};
use crate::Error;
use crate::text::{RECALL_HEADING, RECALL_TOOL, clip};

const DESCRIPTION: &str = "Looks up earlier messages of this conversation, also those no longer \
shown. Give id to read one, or query to search.";

/// The most messages that a search shows, and the characters of each.
const HITS: usize = 5;
const EXCERPT: usize = 300;

/// Fewer tokens would hold little but the heading.
const LEAST: u64 = 40;

/// A tool that searches one conversation and fetches its messages, within a token limit.
///
/// ```
/// use history_agent::{Compactor, Conversation, Format, Recall, Request, store::MemoryStore};
///
/// # #[tokio::main] async fn main() -> Result<(), history_agent::Error> {
/// let chat = Conversation::open(MemoryStore::new(), "c1", Compactor::default()).await?;
/// chat.push(r#"{"role":"user","content":"My booking is ZQ-481."}"#).await?;
///
/// let tool = Recall::definition(Format::Chat);
/// let request = Request::parse(format!(r#"{{"model":"gpt-5","tools":[{tool}]}}"#))?;
///
/// // The model has called `Recall::NAME` with these arguments.
/// let result = Recall::new(&chat).run(r#"{"query":"booking"}"#).await?;
/// assert!(result.ends_with("h1 user: My booking is ZQ-481."));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Recall {
    chat: Conversation,
    tokens: u64,
}

impl Recall {
    /// The tool's name.
    pub const NAME: &str = RECALL_TOOL;

    /// The tool for `chat`. An answer may take a quarter of its budget's target, but no fewer
    /// than 40 tokens and no more than 2,000.
    pub fn new(chat: &Conversation) -> Self {
        Self {
            chat: chat.clone(),
            tokens: (chat.compactor.budget.target() / 4).clamp(LEAST, 2_000),
        }
    }

    /// Sets the most tokens that an answer's text may take. Fewer than 40 are taken as 40.
    #[must_use]
    pub fn with_limit(self, tokens: u64) -> Self {
        Self { tokens: tokens.max(LEAST), ..self }
    }

    /// The JSON to put in a request's list of `tools`.
    pub fn definition(format: Format) -> String {
        let schema = json!({"type": "object", "properties": {
            "query": {"type": "string", "description": "A few distinctive words"},
            "id": {"type": "string", "description": "A message's id"},
            "offset": {"type": "integer", "description": "Where to go on in a long message"},
        }});
        format.tool_definition(Self::NAME, DESCRIPTION, &schema.to_string())
    }

    /// The text that answers a call with these `arguments`, which are JSON. If they are wrong, it
    /// tells the model so.
    ///
    /// # Errors
    ///
    /// If the store fails.
    pub async fn run(&self, arguments: &str) -> Result<String, Error> {
        let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
        // Models give numbers for strings, strings for numbers, and blanks for what they omit.
        let argument = |name| match &arguments[name] {
            Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        };
        let format = self.chat.format().await?;
        let codec = self.chat.compactor.codec_for(format.unwrap_or_default(), &Request::default());
        let fits = |text: &str| codec.count(text) <= self.tokens;
        let say = |text: &str| longest(text.len(), |chars| clip(text, chars).into(), fits);

        let answer = match (argument("id"), argument("query")) {
            (Some(id), _) => match self.chat.get(&id).await? {
                Some(found) => {
                    let offset = argument("offset").and_then(|it| it.parse().ok()).unwrap_or(0);
                    let rest = &found.text[clip(&found.text, offset).len()..];
                    longest(rest.len(), |chars| page(&found, offset, rest, chars), fits)
                }
                None => say("No message has that id. Try a query."),
            },
            (None, Some(query)) => match &self.chat.search(&query, HITS + 1).await?[..] {
                [] => say("No message has those words. Try others."),
                hits => list(hits, &query, fits),
            },
            (None, None) => say(r#"Give {"query":"words"} or {"id":"a message's id"}."#),
        };
        Ok(if answer.is_empty() { say("The answer is too long to show.") } else { answer })
    }
}

/// As many of `hits` as fit, or else as much as fits of the first.
fn list(hits: &[Found], query: &str, fits: impl Fn(&str) -> bool) -> String {
    let line =
        |hit: &Found, chars| format!("{} {}: {}", hit.id, hit.role, hit.excerpt(query, chars));
    let join = |lines: &[String]| {
        let more = if lines.len() < hits.len() { "\n[others match too]" } else { "" };
        format!("{RECALL_HEADING}\n{}{more}", lines.join("\n"))
    };
    let lines = Vec::from_iter(hits.iter().take(HITS).map(|hit| line(hit, EXCERPT)));
    let whole = (1..=lines.len()).rev().map(|shown| join(&lines[..shown])).find(|it| fits(it));
    whole.unwrap_or_else(|| longest(EXCERPT, |chars| join(&[line(&hits[0], chars)]), fits))
}

/// The first `chars` characters of `rest`, which starts `offset` characters into the message.
fn page(Found { id, role, .. }: &Found, offset: usize, rest: &str, chars: usize) -> String {
    let shown = clip(rest, chars);
    let more = match shown.len() < rest.len() {
        true => format!("\n[for more, give offset {}]", offset + chars),
        false => String::new(),
    };
    format!("{RECALL_HEADING}\n{id} {role}: {shown}{more}")
}

/// The longest of the texts from `make(0)` to `make(most)` that `fits`, or else an empty one.
fn longest(most: usize, make: impl Fn(usize) -> String, fits: impl Fn(&str) -> bool) -> String {
    // Steps double while they fit, so that the cost follows the answer and not `most`.
    let (mut best, mut size, mut step) = (Some(make(0)).filter(|it| fits(it)), 0, 64);
    while step > 0 && size < most {
        let text = make(most.min(size + step));
        match fits(&text) {
            true => (best, size, step) = (Some(text), size + step, step * 2),
            false => step /= 2,
        }
    }
    best.unwrap_or_default()
}
