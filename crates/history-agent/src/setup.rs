//! A compactor's settings, worked out for one format and one request.

use history_core::{Budget, Message, Part, Role, Rule, Tie};
use history_format::{
    Codec, Document, Format, Request, ThinkingBinding, place_cache_markers, thinking_binding,
};
use history_policy::{Compaction, PinCompaction, Policy, StartOnUser, StripThinking, View};

use crate::{Compactor, Error, Thinking};

#[derive(Debug)]
pub(crate) struct Setup {
    pub codec: Codec,
    pub request: Request,
    /// With the request's own tokens reserved.
    pub budget: Budget,
    /// What the request costs, with its framing even where the budget leaves that out.
    pub overhead: u64,
    /// With what the provider needs.
    pub policy: Policy<Message>,
    /// Whether the policy keeps together all that the provider needs together.
    pub format_rules: bool,
    /// What is wrong with the settings for this history, whether or not it is compacted.
    pub warning: Option<String>,
    thinking_unknown: bool,
    cache_markers: bool,
}

impl Setup {
    /// `first` is the history's first message.
    pub fn new(
        compactor: &Compactor,
        format: Format,
        request: &Request,
        first: Option<&str>,
    ) -> Self {
        let codec = compactor.codec_for(format, request);
        let overhead = codec.overhead(request);

        let mut policy = compactor.policy.clone();
        if compactor.format_rules {
            policy = policy.with(request.rule(format));
        }
        if compactor.start_on_user.unwrap_or(format.starts_on_user()) {
            policy = policy.with(StartOnUser);
        }
        let binding = thinking_binding(format, request, codec.model());
        let strip = (binding == ThinkingBinding::Bound).then_some(Thinking::Strip);
        if compactor.thinking.or(strip) == Some(Thinking::Strip) {
            policy = policy.with_first_reducer(StripThinking);
        }
        let compacts = matches!(format, Format::Responses | Format::Anthropic);
        Self {
            budget: compactor.budget.reserve(codec.overhead_beside(overhead, first).total()),
            overhead: overhead.total(),
            policy: if compacts { policy.with(PinCompaction) } else { policy },
            thinking_unknown: compactor.thinking.is_none() && binding == ThinkingBinding::Unknown,
            format_rules: compactor.format_rules,
            warning: None,
            cache_markers: compactor.cache_markers,
            request: request.clone(),
            codec,
        }
    }

    /// Also settles the document's format, so that it is not detected again.
    pub fn for_document(compactor: &Compactor, document: &mut Document) -> Result<Self, Error> {
        let format = compactor.format.map_or_else(|| document.detect(), Ok)?;
        document.set_format(format);
        // Whoever names the format may know better than what detects it.
        let conflict = match document.check_format(format) {
            Err(conflict) if compactor.format.is_none() => return Err(conflict.into()),
            checked => checked.err(),
        };
        let setup = Self::new(compactor, format, document.request(), document.messages().next());
        Ok(Self { warning: conflict.map(|conflict| conflict.to_string()), ..setup })
    }

    pub async fn compact(&self, view: &mut View<Message>) -> Result<Option<Compaction>, Error> {
        self.compact_to(view, self.budget).await
    }

    pub async fn compact_to(
        &self,
        view: &mut View<Message>,
        budget: Budget,
    ) -> Result<Option<Compaction>, Error> {
        let mut done = self.policy.compact(view, &self.codec, budget).await?;
        if let Some(compaction) = &mut done {
            compaction.warnings.extend(self.thinking_warning(view));
            let (before, after) = (compaction.tokens_before, compaction.tokens_after);
            tracing::info!(before, after, gone = compaction.gone.len(), "compacted");
            compaction.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        }
        Ok(done)
    }

    /// Whether `after` is more of the reply in `before`. Some formats spread one over several messages.
    pub fn continues_reply(&self, before: &Message, after: &Message) -> bool {
        (before.role, after.role) == (Role::Assistant, Role::Assistant)
            && self.codec.format().tie(before, after) == Tie::Unit
    }

    /// For a `view` that a compaction has changed.
    pub fn thinking_warning(&self, view: &View<Message>) -> Option<String> {
        let thinks = || view.messages().any(|message| message.parts.contains(&Part::Reasoning));
        (self.thinking_unknown && thinks()).then(|| {
            "signed thinking was kept, but the model is unknown and newer ones refuse it after a \
             compaction; name the model, or choose whether to keep or strip thinking"
                .into()
        })
    }

    /// The request and the messages as they are sent.
    pub fn prompt(&self, view: &View<Message>) -> (Request, Vec<Message>) {
        let messages = Vec::from_iter(view.messages().cloned());
        match self.cache_markers {
            true => place_cache_markers(&self.codec, &self.request, &messages),
            false => (self.request.clone(), messages),
        }
    }
}
