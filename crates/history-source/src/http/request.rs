//! What a description adds to each request.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::path::Scalar;
use crate::Order;

/// How to get the pages in one order.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Reading {
    #[serde(default)]
    pub(super) query: Settings,
    pub(super) within: Option<Order>,
    pub(super) param: Option<String>,
    pub(super) start: Option<Scalar>,
}

impl Reading {
    /// The order that the server sends by itself, across pages and within each.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sends a query parameter that asks for this order.
    pub fn query(mut self, name: &str, value: &str) -> Self {
        self.query.set(name, value);
        self
    }

    /// The order within a page, if it is not that of the pages.
    pub fn within(self, order: Order) -> Self {
        Self { within: Some(order), ..self }
    }

    /// The parameter that takes the cursor in this order, in place of the usual one.
    pub fn param(self, name: &str) -> Self {
        Self { param: Some(name.to_owned()), ..self }
    }

    /// The cursor to send for the first page, where there is none otherwise.
    pub fn start(self, cursor: &str) -> Self {
        Self { start: Some(cursor.into()), ..self }
    }
}

/// A secret from an environment variable, and where a request carries it.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Credential {
    pub(super) env: String,
    pub(super) header: Option<String>,
    pub(super) query: Option<String>,
    #[serde(default)]
    pub(super) prefix: String,
    #[serde(default)]
    pub(super) optional: bool,
}

impl Credential {
    /// `Authorization: Bearer`, with the value of the variable `env`.
    pub fn bearer(env: &str) -> Self {
        Self::header("Authorization", env).prefix("Bearer ")
    }

    /// The header `name`, with the value of the variable `env`.
    pub fn header(name: &str, env: &str) -> Self {
        let (env, header) = (env.to_owned(), Some(name.to_owned()));
        Self { env, header, query: None, prefix: String::new(), optional: false }
    }

    /// The query parameter `name`, with the value of the variable `env`.
    pub fn query(name: &str, env: &str) -> Self {
        Self { header: None, query: Some(name.to_owned()), ..Self::header(name, env) }
    }

    /// Puts this before the value, such as `"Bot "`.
    pub fn prefix(self, prefix: &str) -> Self {
        Self { prefix: prefix.to_owned(), ..self }
    }

    /// Goes without it when the variable is not set.
    pub fn optional(self) -> Self {
        Self { optional: true, ..self }
    }
}

/// Headers or query parameters.
#[derive(Clone, Default, PartialEq, Deserialize, derive_more::Debug)]
// Only the names are shown, since someone will put a key in a header.
#[debug("{:?}", _0.keys())]
pub(super) struct Settings(BTreeMap<String, Values>);

/// A name that has a list is sent once with each of its values.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(untagged, expecting = "expected a string, a number, a boolean or a list of them")]
enum Values {
    One(Scalar),
    Many(Vec<Scalar>),
}

impl Settings {
    pub fn set(&mut self, name: &str, value: &str) {
        self.0.insert(name.to_owned(), Values::One(value.into()));
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flat_map(|(name, values)| {
            let values = match values {
                Values::One(value) => std::slice::from_ref(value),
                Values::Many(values) => values,
            };
            values.iter().map(|value| (name.as_str(), value.0.as_str()))
        })
    }
}
