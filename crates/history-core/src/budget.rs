//! The two thresholds that a request is kept within.

/// When to compact (`max`) and how far (`target`), in tokens.
///
/// The distance between the two is what lets a prompt cache work: the prompt only grows until it
/// passes `max` again.
///
/// ```
/// use history_core::Budget;
///
/// assert_eq!(Budget::new(20_000, 10_000), Ok(Budget::default()));
/// assert!(Budget::new(10_000, 20_000).is_err());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Budget {
    max: u64,
    target: u64,
    reserved: u64,
}

/// The thresholds were not `0 < target <= max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a budget needs 0 < target <= max, but target is {target} and max is {max}")]
#[non_exhaustive]
pub struct BudgetError {
    /// The `max` that was given.
    pub max: u64,
    /// The `target` that was given.
    pub target: u64,
}

impl Budget {
    /// A budget that compacts above `max`, down to `target`.
    ///
    /// # Errors
    ///
    /// Unless `0 < target <= max`.
    pub const fn new(max: u64, target: u64) -> Result<Self, BudgetError> {
        if target == 0 || target > max {
            return Err(BudgetError { max, target });
        }
        Ok(Self { max, target, reserved: 0 })
    }

    /// Sets aside `tokens` more for what is not a message: tool definitions, a top-level system
    /// prompt, the reply. They count towards both thresholds.
    #[must_use]
    pub const fn reserve(self, tokens: u64) -> Self {
        Self { reserved: self.reserved.saturating_add(tokens), ..self }
    }

    /// The size above which a request is compacted.
    pub const fn max(self) -> u64 {
        self.max
    }

    /// The size that a compaction aims for.
    pub const fn target(self) -> u64 {
        self.target
    }

    /// All that [`reserve`](Self::reserve) has set aside.
    pub const fn reserved(self) -> u64 {
        self.reserved
    }

    /// By how much messages of `tokens` in all, with what is reserved, pass `max`.
    pub fn over_max(self, tokens: u128) -> u64 {
        self.over(self.max, tokens)
    }

    /// By how much messages of `tokens` in all, with what is reserved, pass `target`.
    pub fn over_target(self, tokens: u128) -> u64 {
        self.over(self.target, tokens)
    }

    #[inline]
    fn over(self, limit: u64, tokens: u128) -> u64 {
        narrow(tokens.saturating_add(self.reserved.into()).saturating_sub(limit.into()))
    }
}

impl Default for Budget {
    /// 20,000 and 10,000.
    fn default() -> Self {
        Self { max: 20_000, target: 10_000, reserved: 0 }
    }
}

/// Sums are `u128`, where no number of `u64` counts can overflow; they saturate only when shown.
#[inline]
pub(crate) fn narrow(tokens: u128) -> u64 {
    u64::try_from(tokens).unwrap_or(u64::MAX)
}
