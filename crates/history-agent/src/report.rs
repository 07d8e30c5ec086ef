//! The account of how a request was made.

use std::collections::HashSet;

use history_core::{Fate, Message, Outcome};
use history_format::{Format, Repair};
use history_policy::{Compaction, View};
use serde::{Serialize, Serializer};

use crate::setup::Setup;

/// How a request was made. It serializes as the JSON that `history compact --report` writes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// What the messages were read as.
    #[serde(serialize_with = "by_name")]
    pub format: Format,
    /// The model that tokens were counted for.
    pub model: Option<String>,
    /// Whether any count is an estimate, being neither given nor from the model's own vocabulary.
    pub estimate: bool,
    /// The budget's `max`.
    pub max: u64,
    /// The budget's `target`.
    pub target: u64,
    /// The tokens of the request, with what is reserved.
    pub tokens: u64,
    /// The part of `tokens` that is no message: tools, a top-level system prompt, the reply.
    pub reserved: u64,
    /// By how much `tokens` passes `max`; 0 if the request fits.
    pub over_by: u64,
    /// How many compactions it took.
    pub compactions: usize,
    /// The text of the summary in the prompt.
    pub summary: Option<String>,
    /// What did not go as meant.
    pub warnings: Vec<String>,
    /// What was mended before compacting, by position in the history as it came. Of a source that
    /// was not read [`whole`](Self::whole), positions count only the messages that were read.
    pub repairs: Vec<Repair>,
    /// How many pages were fetched, if the history came from a source.
    pub pages: Option<u64>,
    /// Whether `messages` has the whole history. If not, it has all that is in the prompt, and
    /// positions count only the messages that were read.
    pub whole: bool,
    /// What became of each message of the repaired history, in order.
    pub messages: Vec<Outcome>,
}

impl Report {
    /// The report on `view`, reached through `compactions`, with no repairs or pages.
    pub(crate) fn new(setup: &Setup, view: &View<Message>, compactions: Vec<Compaction>) -> Self {
        let (budget, codec) = (setup.budget, &setup.codec);
        let mut report = Self {
            format: codec.format(),
            model: codec.model().map(Into::into),
            estimate: codec.estimates(budget.reserved(), view.messages()),
            max: budget.max(),
            target: budget.target(),
            tokens: view.tokens().saturating_add(budget.reserved()),
            reserved: budget.reserved(),
            over_by: view.over_by(budget),
            compactions: compactions.len(),
            summary: view.summary().map(Into::into),
            warnings: Vec::from_iter(setup.warning.clone()),
            repairs: Vec::new(),
            pages: None,
            whole: true,
            messages: setup.policy.report(view, budget),
        };
        for compaction in compactions {
            report.messages.extend(compaction.gone);
            report.warnings.extend(compaction.warnings);
        }
        report.messages.sort_by_key(|outcome| outcome.position);
        if report.compactions > 0 && budget.reserved() >= budget.target() {
            report.warnings.push(format!(
                "tools, system prompt and reserve take {} tokens, so a target of {} leaves nothing \
                 for messages",
                budget.reserved(),
                budget.target()
            ));
        }
        let mut seen = HashSet::new();
        report.warnings.retain(|warning| seen.insert(warning.clone()));
        report
    }

    /// How many of `messages` met `fate`.
    pub fn count(&self, fate: Fate) -> usize {
        self.messages.iter().filter(|outcome| outcome.fate == fate).count()
    }
}

fn by_name<S: Serializer>(format: &Format, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(format)
}
