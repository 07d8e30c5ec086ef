//! Lays the parts of one policy over those of another.

use std::sync::Arc;

use crate::{Policy, Reducer};

impl<M> Policy<M> {
    /// This policy, with the rules, reducers and recall of `base` for which it has none of its own.
    /// A reducer takes the place of the one of its kind, so the order of `base` is kept.
    #[must_use]
    pub fn with_defaults_from(mut self, base: &Self) -> Self {
        let mut own = std::mem::take(&mut self.reducers);
        for standing in &base.reducers {
            let same_kind = own.iter().position(|it| kind(it) == kind(standing));
            self.reducers.push(same_kind.map_or_else(|| Arc::clone(standing), |at| own.remove(at)));
        }
        self.reducers.extend(own);
        self.rules = self.rules.with_defaults_from(&base.rules);
        self.recall = self.recall.or(base.recall);
        self
    }
}

/// A reducer's name without its settings, which follow a colon. There is one summary, so all that
/// write it are of one kind: `None`.
fn kind<M>(reducer: &Arc<dyn Reducer<M>>) -> Option<String> {
    let writes_summary = reducer.allowance(u32::MAX.into()) > 0;
    reducer.name().split(':').next().filter(|_| !writes_summary).map(Into::into)
}
