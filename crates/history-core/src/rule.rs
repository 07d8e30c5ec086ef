//! Rules: what is pinned, what stays together, and what may come first.

use alloc::{string::String, sync::Arc, vec::Vec};
use core::fmt;

use auto_impl::auto_impl;

use crate::Clue;

/// A constraint on where a history may be cut.
///
/// A rule judges single messages and neighbours, and [`scope`](Self::scope) tells the engine where
/// to look. That is why any rule works alike on a whole history, in a [`Window`](crate::Window)
/// and on a history of which only the ends are loaded. A rule that scanned the history for itself
/// would have to be given all of it, each time.
///
/// ```
/// use history_core::{Budget, Message, Role, Rule, Rules};
///
/// struct PinCheap;
///
/// impl Rule<Message> for PinCheap {
///     fn name(&self) -> String { "cheap".into() }
///     fn pins(&self, message: &Message) -> bool { message.tokens == 1 }
/// }
///
/// let history = [9, 1, 9, 9].map(|tokens| Message::new(Role::User, tokens));
/// let plan = Rules::new().with(PinCheap).plan(&history, Budget::new(10, 10)?);
/// assert_eq!(plan.kept(), [1..2, 3..4]);
/// # Ok::<(), history_core::BudgetError>(())
/// ```
#[auto_impl(&, Box, Arc)]
pub trait Rule<M>: Send + Sync {
    /// What reports and checkpoints call it.
    fn name(&self) -> String;

    /// Whether `message` is of the kind that this rule keeps.
    fn pins(&self, _message: &M) -> bool {
        false
    }

    /// Which messages of that kind it keeps. The default is always right but has every message
    /// looked at, so a rule that pins nothing should say [`Scope::Nowhere`].
    fn scope(&self) -> Scope {
        Scope::Every
    }

    /// What every message that it pins has. In a long history, those without it are then passed
    /// over, and neither decoded nor counted.
    fn clue(&self) -> Option<Clue> {
        None
    }

    /// How firmly two neighbours belong together.
    fn tie(&self, _before: &M, _after: &M) -> Tie {
        Tie::None
    }

    /// Whether a compacted history may start with `message`.
    fn opening(&self, _message: &M) -> Opening {
        Opening::Allowed
    }
}

/// Which of the messages that a rule [`pins`](Rule::pins) are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// None.
    Nowhere,
    /// Those that the history starts with.
    Leading,
    /// The oldest.
    First,
    /// The newest.
    Latest,
    /// The only one, sought from both ends. If there are more, one of them is kept.
    Only,
    /// All.
    Every,
}

/// How firmly two neighbours belong together. The firmest answer among the rules holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Tie {
    /// The history may be cut between them.
    None,
    /// They are of one *turn*, which stays or leaves whole unless that would pass `max`.
    Turn,
    /// They are of one *unit*, which always stays or leaves whole.
    Unit,
}

/// Whether a compacted history may start with a message. The last of these that a rule says holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Opening {
    /// It may.
    Allowed,
    /// It does not count: the next message decides.
    Skipped,
    /// It may not. If it has to stay, so does the nearest allowed one before it.
    Forbidden,
}

/// A stack of rules. Their order does not matter.
pub struct Rules<M> {
    rules: Vec<(Arc<dyn Judge<M>>, Scope)>,
}

/// What is asked of every rule about every message, in one dynamic call rather than two.
trait Judge<M>: Rule<M> {
    fn judge(&self, before: Option<&M>, message: &M) -> (Tie, Opening) {
        (before.map_or(Tie::None, |before| self.tie(before, message)), self.opening(message))
    }
}

impl<M, R: Rule<M>> Judge<M> for R {}

impl<M> Rules<M> {
    /// No rules: the oldest messages leave, one by one.
    pub fn new() -> Self {
        Self { rules: Vec::new() }
    }

    /// Adds a rule.
    #[must_use]
    pub fn with(mut self, rule: impl Rule<M> + 'static) -> Self {
        let scope = rule.scope();
        self.rules.push((Arc::new(rule), scope));
        self
    }

    /// These rules without those that are called `name`.
    #[must_use]
    pub fn without(mut self, name: &str) -> Self {
        self.rules.retain(|(rule, _)| rule.name() != name);
        self
    }

    /// These rules, after those of `base` whose names none of them has.
    #[must_use]
    pub fn with_defaults_from(self, base: &Self) -> Self {
        let mut all = self.names().fold(base.clone(), |base, name| base.without(&name));
        all.rules.extend(self.rules);
        all
    }

    /// The rules' names, in the order they were added.
    pub fn names(&self) -> impl Iterator<Item = String> {
        self.iter().map(|(rule, _)| rule.name())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&dyn Rule<M>, Scope)> {
        self.rules.iter().map(|(rule, scope)| (&**rule as &dyn Rule<M>, *scope))
    }

    /// The [`tie`](Self::tie) to the message before, if any, and the [`opening`](Self::opening).
    #[inline]
    pub(crate) fn judge(&self, before: Option<&M>, message: &M) -> (Tie, Opening) {
        let answers = self.rules.iter().map(|(rule, _)| rule.judge(before, message));
        answers.fold((Tie::None, Opening::Allowed), |a, b| (a.0.max(b.0), a.1.max(b.1)))
    }

    pub(crate) fn tie(&self, before: &M, after: &M) -> Tie {
        self.iter().fold(Tie::None, |tie, (rule, _)| tie.max(rule.tie(before, after)))
    }

    pub(crate) fn opening(&self, message: &M) -> Opening {
        self.iter().fold(Opening::Allowed, |opening, (rule, _)| opening.max(rule.opening(message)))
    }
}

impl<M> Default for Rules<M> {
    fn default() -> Self {
        Self::new()
    }
}

impl<M> Clone for Rules<M> {
    fn clone(&self) -> Self {
        Self { rules: self.rules.clone() }
    }
}

impl<M> fmt::Debug for Rules<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.names()).finish()
    }
}
