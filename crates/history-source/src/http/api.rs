//! The description of a paginated API.

use serde::Deserialize;

use super::path::{Condition, Path};
use super::{ApiError, Credential, Mapping, Paging, Reading, request::Settings};
use crate::{Order, text::excerpt};

const PRESETS: [(&str, &str); 3] = [
    ("pages", include_str!("../../apis/pages.toml")),
    ("cursor", include_str!("../../apis/cursor.toml")),
    ("openai", include_str!("../../apis/openai.toml")),
];

/// How a service pages: where its items and cursor are, in what order, and what an item means.
///
/// A *path* names a value in JSON: keys and array indexes joined by dots (`content.0.text`), or a
/// JSON Pointer (`/content/m.relates_to`) where a key has a dot in it.
///
/// These two are the same:
///
/// ```
/// use history_source::http::{Api, Credential, Paging, Reading};
///
/// let built = Api::new(Paging::cursor("after", "next"))
///     .items("data")
///     .credential(Credential::bearer("CHAT_TOKEN"))
///     .newest_first(Reading::new().query("order", "desc"));
///
/// let parsed = Api::from_toml(r#"
///     items = "data"
///     paging = { style = "cursor", param = "after", next = "next" }
///     credentials = [{ env = "CHAT_TOKEN", header = "Authorization", prefix = "Bearer " }]
///     newest_first.query = { order = "desc" }
/// "#)?;
/// assert_eq!(built, parsed);
/// # Ok::<(), history_source::http::ApiError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Api {
    pub(super) paging: Paging,
    #[serde(default)]
    pub(super) items: Path,
    #[serde(default = "default_id")]
    pub(super) id: Path,
    #[serde(default)]
    pub(super) query: Settings,
    #[serde(default)]
    pub(super) headers: Settings,
    #[serde(default)]
    pub(super) credentials: Vec<Credential>,
    oldest_first: Option<Reading>,
    newest_first: Option<Reading>,
    #[serde(default)]
    pub(super) keep: Vec<Condition>,
    #[serde(default)]
    pub(super) skip: Vec<Condition>,
    #[serde(default)]
    pub(super) messages: Vec<Mapping>,
    pub(super) error_when: Option<Condition>,
    pub(super) error_reason: Option<Path>,
    #[serde(default = "default_max_page_bytes")]
    pub(super) max_page_bytes: u64,
}

fn default_id() -> Path {
    Path::from("id")
}

fn default_max_page_bytes() -> u64 {
    64 << 20
}

impl Api {
    /// An API whose reply is an array of messages, oldest first, each with an `id` or none.
    pub fn new(paging: Paging) -> Self {
        Self {
            paging,
            items: Path::default(),
            id: default_id(),
            query: Settings::default(),
            headers: Settings::default(),
            credentials: Vec::new(),
            oldest_first: None,
            newest_first: None,
            keep: Vec::new(),
            skip: Vec::new(),
            messages: Vec::new(),
            error_when: None,
            error_reason: None,
            max_page_bytes: default_max_page_bytes(),
        }
    }

    /// Reads a description.
    ///
    /// # Errors
    ///
    /// With the line and the cause. A key that means nothing here is an error.
    pub fn from_toml(text: &str) -> Result<Self, ApiError> {
        let text = text.trim_start_matches('\u{feff}');
        let api: Self = toml::from_str(text).map_err(|error| {
            let before = text.bytes().take(error.span().map_or(0, |span| span.start));
            let line = before.filter(|byte| *byte == b'\n').count() + 1;
            ApiError::Toml { line, cause: excerpt(error.message()) }
        })?;
        api.validate().map(|()| api)
    }

    /// A built-in description: `pages`, `cursor` or `openai`.
    ///
    /// # Errors
    ///
    /// If there is none of that name.
    pub fn preset(name: &str) -> Result<Self, ApiError> {
        let found = PRESETS.iter().find(|(preset, _)| *preset == name);
        Self::from_toml(found.ok_or_else(|| ApiError::UnknownPreset(name.to_owned()))?.1)
    }

    /// The names of the built-in descriptions.
    pub fn presets() -> impl Iterator<Item = &'static str> {
        PRESETS.iter().map(|(name, _)| *name)
    }

    /// The path of the array of items. Without it, the reply is the array.
    pub fn items(self, path: &str) -> Self {
        Self { items: path.into(), ..self }
    }

    /// The path of an item's id, which is a string or a number. The default is `id`.
    pub fn id(self, path: &str) -> Self {
        Self { id: path.into(), ..self }
    }

    /// Sends a query parameter, unless the URL has one of that name.
    pub fn query(mut self, name: &str, value: &str) -> Self {
        self.query.set(name, value);
        self
    }

    /// Sends a header. Like credentials, it goes only to the URL's own origin.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.set(name, value);
        self
    }

    /// Sends a credential.
    pub fn credential(mut self, credential: Credential) -> Self {
        self.credentials.push(credential);
        self
    }

    /// Says how to get the pages oldest first. An API that names neither order has this one.
    pub fn oldest_first(self, reading: Reading) -> Self {
        Self { oldest_first: Some(reading), ..self }
    }

    /// Says how to get the pages newest first.
    pub fn newest_first(self, reading: Reading) -> Self {
        Self { newest_first: Some(reading), ..self }
    }

    /// Says that the requests described bring the pages newest first, and so their items too unless
    /// [`Reading::within`] was set. A description that already has that order stays as it is.
    pub fn assume_newest_first(mut self) -> Self {
        if self.newest_first.is_none() {
            self.newest_first = Some(self.oldest_first.take().unwrap_or_default());
        }
        self
    }

    /// Keeps only the items that meet this, and every other such condition.
    pub fn keep(mut self, condition: Condition) -> Self {
        self.keep.push(condition);
        self
    }

    /// Leaves out the items that meet this.
    pub fn skip(mut self, condition: Condition) -> Self {
        self.skip.push(condition);
        self
    }

    /// Makes a message from each item; call it again for several. Without it, an item is a message.
    pub fn message(mut self, mapping: Mapping) -> Self {
        self.messages.push(mapping);
        self
    }

    /// Takes a reply that meets this as an error, whatever its status.
    pub fn error_when(self, condition: Condition) -> Self {
        Self { error_when: Some(condition), ..self }
    }

    /// The path of the server's reason in an error, if it is not in one of the usual places.
    pub fn error_reason(self, path: &str) -> Self {
        Self { error_reason: Some(path.into()), ..self }
    }

    /// Refuses a larger reply. The default is 64 MiB.
    pub fn max_page_bytes(self, max_page_bytes: u64) -> Self {
        Self { max_page_bytes, ..self }
    }

    pub(super) fn reading(&self, order: Order) -> Option<Reading> {
        match order {
            Order::NewestFirst => self.newest_first.clone(),
            Order::OldestFirst if self.newest_first.is_some() => self.oldest_first.clone(),
            Order::OldestFirst => Some(self.oldest_first.clone().unwrap_or_default()),
        }
    }

    pub(super) fn readings(&self) -> impl Iterator<Item = Reading> {
        [Order::OldestFirst, Order::NewestFirst].into_iter().filter_map(|order| self.reading(order))
    }

    pub(super) fn validate(&self) -> Result<(), ApiError> {
        self.readings().try_for_each(|reading| self.paging.validate(&reading))?;
        self.messages.iter().try_for_each(Mapping::validate)?;
        match self.credentials.iter().find(|one| one.header.is_some() == one.query.is_some()) {
            Some(Credential { env, .. }) => Err(ApiError::Invalid(format!(
                "the credential {env} needs either `header` or `query`"
            ))),
            None => Ok(()),
        }
    }
}
