//! All conversations of one owner in a store.

use history_agent::store::{Cursor, Listing, check_owner};
use pyo3::prelude::*;

use crate::{failure::Failure, found::fields, job::Job, store::Store};

/// An owner in a store.
#[pyclass(frozen, module = "history_agent._native")]
pub struct Owner {
    store: Py<Store>,
    name: String,
}

impl Owner {
    fn in_this_process(&self, py: Python<'_>) -> Result<history_agent::Owner, Failure> {
        Ok(history_agent::Owner::new(self.store.get().handle(py)?, &self.name)?)
    }
}

#[pymethods]
impl Owner {
    #[new]
    fn new(store: Py<Store>, name: String) -> Result<Self, Failure> {
        check_owner(&name)?;
        Ok(Self { store, name })
    }

    /// A page of the conversations, as JSON.
    fn conversations(
        &self,
        py: Python<'_>,
        limit: usize,
        after: Option<&str>,
        one_per_family: bool,
    ) -> Result<Job, Failure> {
        let after = after.map(str::parse::<Cursor>).transpose();
        let after = after.map_err(|error| Failure::new("InputError", error))?;
        let (owner, mut listing) = (self.in_this_process(py)?, Listing::first(limit).after(after));
        listing.one_per_family = one_per_family;
        Job::start(py, async move { Ok(serde_json::to_string(&owner.list(&listing).await?)?) })
    }

    fn search(&self, py: Python<'_>, text: String, limit: usize) -> Result<Job, Failure> {
        let owner = self.in_this_process(py)?;
        Job::start(py, async move {
            Ok(Vec::from_iter(owner.search(&text, limit).await?.into_iter().map(fields)))
        })
    }

    fn erase(&self, py: Python<'_>) -> Result<Job, Failure> {
        let owner = self.in_this_process(py)?;
        Job::start(py, async move { Ok(owner.erase().await?) })
    }
}
