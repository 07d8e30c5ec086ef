//! Applies an option to a builder only if it was given.

pub trait Maybe: Sized {
    fn maybe<T>(self, value: Option<T>, set: impl FnOnce(Self, T) -> Self) -> Self {
        if let Some(value) = value { set(self, value) } else { self }
    }
}

impl<B> Maybe for B {}
