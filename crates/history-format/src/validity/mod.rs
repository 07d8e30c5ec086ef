//! What a provider would refuse. Each rule flags a flaw together with its fix, so [`check`] and
//! [`repair`] cannot disagree.

mod calls;
mod finding;
mod markers;
mod pairing;
mod repair;
mod seams;
mod surrogates;
mod text_results;
mod turns;

use std::{cell::OnceCell, collections::HashSet, ops::Range};

use history_core::{Message, Part, Role};

pub use finding::{Finding, Flaw, Repair};
pub use repair::{Repaired, repair, repair_after_cut};
pub use seams::{Seam, Seams};
pub(crate) use turns::review_late_system;

use crate::item::Item;
use crate::json::{Json, Object, excerpt, quote};
use crate::{Codec, Format, Request, model::ServerRules};

/// Lists what the provider would refuse in `messages`, and notes on how they end, by position.
///
/// The model is the codec's, or else the request's.
///
/// ```
/// use history_format::{Codec, Flaw, Format, Request, check, repair};
///
/// let (codec, request) = (Codec::without_vocabulary(Format::Chat, None), Request::default());
/// let orphan = vec![codec.decode(r#"{"role":"tool","tool_call_id":"c1","content":"4"}"#)?];
/// assert_eq!(check(&codec, &request, &orphan)[0].kind, Flaw::ResultWithoutCall);
/// assert_eq!(check(&codec, &request, &repair(&codec, &request, orphan).messages), []);
/// # Ok::<(), history_format::Error>(())
/// ```
pub fn check(codec: &Codec, request: &Request, messages: &[Message]) -> Vec<Finding> {
    let (format, rules) = (codec.format(), codec.model_for(request).facts.rules);
    let items = read(format, messages.iter());
    let mut review = Review::new(format, rules, request, &items);
    for at in (0..items.len()).filter(|at| items[*at].object.json.is_null()) {
        if let Err(error) = format.read(&messages[at].json) {
            review.flag(at, Flaw::Unreadable, error.to_string());
        }
    }
    STAGES.iter().for_each(|stage| stage(&mut review));
    let mut findings = Vec::from_iter(review.flags.into_iter().map(|flag| flag.finding));
    findings.sort_by_key(|finding| finding.position);
    findings
}

/// Each stage's fixes may assume that the stages before it found nothing to fix.
const STAGES: [fn(&mut Review<'_>); 7] = [
    review_messages,
    pairing::review,
    calls::review_ids,
    calls::review_result_names,
    review_order,
    turns::review,
    markers::review,
];

/// One look at a history.
pub(crate) struct Review<'a> {
    pub items: &'a [Item<'a>],
    pub rules: ServerRules,
    pub body: Object<'a>,
    format: Format,
    /// How many of the first messages are what a cut has left. Their gaps are bridged only when
    /// they are sent, since a summary may yet come to stand in one.
    already_cut: usize,
    /// The names of the request's tools.
    offered: OnceCell<HashSet<String>>,
    flags: Vec<Flag>,
    /// For each answered call, the first and last message that lie after it and up to its result.
    waits: Vec<(usize, usize)>,
    /// The first message with a call that may go on waiting for its result.
    pending: Option<usize>,
    /// The calls at the end whose results are yet to come, once calls and results are in order.
    awaited: Option<Vec<Part>>,
}

pub(crate) struct Flag {
    finding: Finding,
    /// What the changes do, in words.
    remedy: &'static str,
    changes: Vec<Change>,
}

/// Positions are those of the history under review.
pub(crate) enum Change {
    Rewrite(usize, String),
    Remove(usize),
    /// Replaces these bytes of a message.
    Replace(usize, Range<usize>, String),
    /// Replaces or removes one block. A message that is left with none goes too.
    Block(usize, usize, Option<String>),
    /// Puts blocks ahead of a message's own.
    Prepend(usize, Vec<String>),
    Insert {
        before: usize,
        json: String,
    },
    Move {
        before: usize,
        from: usize,
    },
}

impl<'a> Review<'a> {
    fn new(
        format: Format,
        rules: ServerRules,
        request: &'a Request,
        items: &'a [Item<'a>],
    ) -> Self {
        let (body, flags, waits) = (request.object(), Vec::new(), Vec::new());
        Self {
            items,
            rules,
            body,
            format,
            already_cut: 0,
            offered: OnceCell::new(),
            flags,
            waits,
            pending: None,
            awaited: None,
        }
    }

    pub fn flag(&mut self, position: usize, kind: Flaw, text: impl Into<String>) -> &mut Flag {
        let finding = Finding { position, kind, text: text.into() };
        self.flags.push_mut(Flag { finding, remedy: "", changes: Vec::new() })
    }

    /// The change that puts `new` in the place of `old`, which lies in the message `at`.
    pub fn replace(&self, at: usize, old: Json<'_>, new: String) -> Change {
        Change::Replace(at, old.span_in(self.items[at].object.json.0), new)
    }

    fn offers(&self, tool: &str) -> bool {
        let names = || {
            let tools = self.format.dialect().preamble(&self.body).tools.into_iter();
            tools.map(|tool| tool.definition.get("name").text().into()).collect()
        };
        self.offered.get_or_init(names).contains(tool)
    }

    pub fn flag_empty(&mut self, at: usize) {
        self.flag(at, Flaw::EmptyContent, "the message is empty")
            .fix("removed it", [Change::Remove(at)]);
    }

    /// Flags `content`, which lies in the message `at`, unless it is text, blocks or missing.
    pub fn expect_text(&mut self, at: usize, content: Json<'_>) {
        let is_data = |entry: &Json<'_>| entry.is_object() && !entry.object().has("type");
        let is_blocks = content.is_array() && !content.items().iter().any(is_data);
        if !(content.is_string() || is_blocks || content.is_null()) {
            let change = self.replace(at, content, quote(content.0));
            self.flag(at, Flaw::ContentNotText, "the content is neither text nor a list of blocks")
                .fix("sent its JSON as text", [change]);
        }
    }

    /// Flags a system message that cannot stay one.
    pub fn flag_system(&mut self, at: usize, text: &str) {
        self.flag_system_as(at, &self.items[at].object, text);
    }

    /// The same, where `message` is what may stay of it.
    pub fn flag_system_as(&mut self, at: usize, message: &Object<'_>, text: &str) {
        let json = message.with("role", "\"user\"");
        self.flag(at, Flaw::MisplacedMessage, text)
            .fix("sent it as the user's", [Change::Rewrite(at, json)]);
    }
}

impl Flag {
    pub fn fix(&mut self, remedy: &'static str, changes: impl IntoIterator<Item = Change>) {
        (self.remedy, self.changes) = (remedy, Vec::from_iter(changes));
    }
}

/// A message that cannot be read is taken as holding nothing, and is never changed.
fn read<'a>(format: Format, messages: impl Iterator<Item = &'a Message>) -> Vec<Item<'a>> {
    let read = |message: &'a Message| match format.read(&message.json) {
        // An earlier fix may have had to send it as the user's.
        Ok(item) if item.role == Role::User => Item { role: message.role, ..item },
        Ok(item) => item,
        Err(_) => {
            Item { object: Object::default(), role: message.role, blocks: Vec::new(), given: None }
        }
    };
    messages.map(read).collect()
}

fn review_messages(review: &mut Review<'_>) {
    for (at, item) in review.items.iter().enumerate() {
        if !item.object.json.is_null() && review.format != Format::Plain {
            review_role(review, at);
            surrogates::review(review, at);
            calls::review_message(review, at);
            review.format.dialect().review_message(review, at);
        }
    }
}

fn review_role(review: &mut Review<'_>, at: usize) {
    let (item, roles) = (&review.items[at], review.format.layout().roles);
    let written = item.object.get("role").text();
    if written.is_empty() || roles.iter().any(|(_, name)| *name == written) {
        return;
    }
    let spelled = |role| roles.iter().find(|(known, _)| *known == role);
    let same = roles.iter().find(|(_, name)| name.eq_ignore_ascii_case(written.trim()));
    let text = format!("{} is not a role in the {} format", excerpt(&written), review.format);
    let name = same.or(spelled(item.role)).map(|(_, name)| *name);
    let json = item.object.with("role", &quote(name.unwrap_or("user")));
    let remedy = if name.is_some() { "respelled it" } else { "sent it as the user's" };
    review.flag(at, Flaw::UnknownRole, text).fix(remedy, [Change::Rewrite(at, json)]);
}

fn review_order(review: &mut Review<'_>) {
    review.format.dialect().review_order(review);
    calls::review_signatures(review);
    if let Some(last) = review.items.last()
        && review.format.layout().ends_on_user
        && last.role == Role::Assistant
        && review.flags.iter().all(|flag| flag.finding.kind != Flaw::AwaitingResults)
    {
        let text = "the history ends with the model's message, which newer models refuse";
        review.flag(review.items.len() - 1, Flaw::EndsOnAssistant, text);
    }
}
