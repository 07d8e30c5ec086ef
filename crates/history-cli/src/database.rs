//! Opens a store, and finds the conversation in it that is meant.

use std::sync::Arc;

use anyhow::{Context, Result, bail};
use history_source::store::{PostgresStore, SqliteStore, Store};

use crate::{source::Source, status::usage};

/// The conversation that is meant when none is named.
pub const DEFAULT: &str = "default";

/// The store at `source`, and the conversation in it that is meant.
pub async fn existing(source: &Source, name: Option<&str>) -> Result<(Arc<dyn Store>, String)> {
    let (store, wanted) = (connect(source, false).await?, name.unwrap_or(DEFAULT));
    if store.state(wanted).await.with_context(|| source.to_string())?.is_some() {
        return Ok((store, wanted.into()));
    }
    match (name, &store.list("", 2).await.with_context(|| source.to_string())?[..]) {
        (None, [only]) => Ok((store, only.name.clone())),
        (None, []) => bail!("{source}: it has no conversation"),
        (None, _) => Err(usage(format!(
            "{source} has several conversations; choose one with --conversation \
             (history-cli list shows them)"
        ))),
        (Some(name), _) => bail!("{source}: there is no conversation {name:?}"),
    }
}

pub async fn connect(source: &Source, create: bool) -> Result<Arc<dyn Store>> {
    fn shared(store: impl Store + 'static) -> Arc<dyn Store> {
        Arc::new(store)
    }
    // A connection string of another kind must not become a file, named with its password.
    let path = source.path().filter(|path| {
        let text = path.to_string_lossy();
        !text.contains("://") && !text.contains("password=")
    });
    let store = match (source, path) {
        (Source::Postgres(url), _) if create => PostgresStore::connect(url).await.map(shared),
        (Source::Postgres(url), _) => PostgresStore::connect_existing(url).await.map(shared),
        (_, Some(path)) if create => SqliteStore::open(path).await.map(shared),
        (_, Some(path)) => SqliteStore::open_existing(path).await.map(shared),
        _ => return Err(usage("a store is a SQLite file or a postgres:// URL")),
    };
    store.with_context(|| source.to_string())
}
