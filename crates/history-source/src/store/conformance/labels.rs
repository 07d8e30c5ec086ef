//! What a message carries beside its JSON and its time.

use super::{Checked, entry, state_of};
use crate::store::{Batch, State, Store, StoreError};

/// A message's format is kept by a repeat, a redaction and a fork.
pub(super) async fn formats(store: &dyn Store) -> Checked {
    let said = |format: &str| Batch::new([entry("a"), entry("b").with_format(format.to_owned())]);
    store.append("mixed", said("gemini").with_key("k")).await?;
    same!(store.append("mixed", said("chat").with_key("k")).await?.added, 0);
    refused!(store.append("mixed", said("a\0")).await, StoreError::Invalid(_));
    let seen = state_of(store, "mixed").await?;
    same!(store.redact("mixed", &seen, 2, entry("gone"), "").await?, true);
    store.fork("mixed", "mixed fork", &State::new(0, 2)).await?;

    for name in ["mixed", "mixed fork"] {
        let formats = store.read(name, 1..=9).await?.into_iter().map(|stored| stored.format);
        same!(Vec::from_iter(formats), [None, Some("gemini".to_owned())]);
        same!(store.get(name, "h2").await?.and_then(|it| it.format).as_deref(), Some("gemini"));
    }
    Ok(())
}
