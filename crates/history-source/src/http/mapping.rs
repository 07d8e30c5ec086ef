//! Makes messages out of a service's items.

use std::collections::BTreeMap;

use history_format::json::Json;
use serde::{Deserialize, de::IgnoredAny};

use super::{ApiError, path::Path};
use crate::Record;
use crate::text::{object, quote};

/// How an item gives a message.
///
/// ```
/// # use history_source::http::Mapping;
/// let slack = Mapping::content("text").sender("bot_id").role_of("*", "assistant").role("user");
/// ```
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Mapping {
    content: Option<Path>,
    json: Option<Path>,
    sender: Option<Path>,
    #[serde(default)]
    roles: BTreeMap<String, String>,
    role: Option<String>,
    tokens: Option<Path>,
}

impl Mapping {
    /// A plain message, `{"id","role","content"}`, with its content from this path.
    pub fn content(path: &str) -> Self {
        Self { content: Some(path.into()), ..Self::default() }
    }

    /// The message that stands whole at this path, as an object or as JSON in a string.
    pub fn json(path: &str) -> Self {
        Self { json: Some(path.into()), ..Self::default() }
    }

    /// The path of who speaks. With no other setting for roles, its value is the role.
    pub fn sender(self, path: &str) -> Self {
        Self { sender: Some(path.into()), ..self }
    }

    /// The role of one sender. `*` stands for any other, where an item has one.
    pub fn role_of(mut self, sender: &str, role: &str) -> Self {
        self.roles.insert(sender.to_owned(), role.to_owned());
        self
    }

    /// The role when the sender does not decide it.
    pub fn role(self, role: &str) -> Self {
        Self { role: Some(role.to_owned()), ..self }
    }

    /// The path of a token count, which becomes `token_count`.
    pub fn tokens(self, path: &str) -> Self {
        Self { tokens: Some(path.into()), ..self }
    }

    pub(super) fn validate(&self) -> Result<(), ApiError> {
        let fault = match self {
            Self { json: Some(_), .. }
                if *self != Self { json: self.json.clone(), ..Self::default() } =>
            {
                "a message with `json` takes no other setting"
            }
            Self { json: Some(_), .. } => return Ok(()),
            Self { content: None, .. } => "a message needs `content` or `json`",
            Self { sender: None, role: None, .. } => "a message needs `sender` or `role`",
            Self { sender: None, roles, .. } if !roles.is_empty() => "`roles` needs `sender`",
            _ => return Ok(()),
        };
        Err(ApiError::Invalid(fault.to_owned()))
    }

    /// The message, or what the item lacks.
    pub(super) fn apply(&self, item: Json<'_>, id: Option<String>) -> Result<Record, String> {
        let lacks = |path: &Path| format!("has nothing at {path}");
        if let Some(path) = &self.json {
            let json = path.text(item).ok_or_else(|| lacks(path))?;
            return match serde_json::from_str::<IgnoredAny>(&json) {
                Ok(_) => Ok(Record::new(id, json)),
                Err(error) => Err(format!("has no JSON at {path}: {error}")),
            };
        }
        let path = self.content.clone().unwrap_or_default();
        let content = path.locate(item).ok_or_else(|| lacks(&path))?;
        let sender = self.sender.as_ref().and_then(|path| path.text(item));
        let named = sender.as_ref().and_then(|who| self.roles.get(who).or(self.roles.get("*")));
        let role = named.or(self.role.as_ref()).or(sender.as_ref());
        let role = role.ok_or_else(|| lacks(&self.sender.clone().unwrap_or_default()))?;
        let tokens = self.tokens.as_ref().and_then(|path| path.find(item));
        let json = object([
            ("id", id.as_deref().map(quote).as_deref()),
            ("role", Some(&quote(role))),
            ("content", Some(content.as_str())),
            ("token_count", tokens.map(Json::as_str)),
        ]);
        Ok(Record::new(id, json))
    }
}
