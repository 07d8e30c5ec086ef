//! Where a table keeps its messages.

use std::str::FromStr;

use super::SqliteError;

/// Which table and columns hold the messages.
///
/// A row gives a plain message, `{"id","role","content"}`, or holds a whole one as
/// [JSON](Self::json). As text, the settings are `key=name` pairs joined by commas:
///
/// ```
/// use history_source::sqlite::Columns;
///
/// let built = Columns::new().table("msgs").order("sent").role("who").content("body");
/// assert_eq!(built, "table=msgs,order=sent,role=who,content=body".parse()?);
/// # Ok::<(), history_source::sqlite::SqliteError>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Columns {
    pub(super) table: Option<String>,
    pub(super) order: Option<String>,
    pub(super) conversation: Option<String>,
    pub(super) id: Option<String>,
    pub(super) json: Option<String>,
    pub(super) role: Option<String>,
    pub(super) content: Option<String>,
    pub(super) tokens: Option<String>,
}

impl Columns {
    /// The columns `role` and `content` of the only table, in the order of its key.
    pub fn new() -> Self {
        Self::default()
    }

    /// The table or view. It can be left out if only one has the columns.
    pub fn table(self, name: &str) -> Self {
        Self { table: Some(name.to_owned()), ..self }
    }

    /// The column that grows with each message. The table's key breaks ties, and is the default.
    pub fn order(self, column: &str) -> Self {
        Self { order: Some(column.to_owned()), ..self }
    }

    /// The column that says which conversation a row is in. Without it, the table is one.
    pub fn conversation(self, column: &str) -> Self {
        Self { conversation: Some(column.to_owned()), ..self }
    }

    /// The column of a message's id. The default is the table's key.
    pub fn id(self, column: &str) -> Self {
        Self { id: Some(column.to_owned()), ..self }
    }

    /// The column that holds the whole message as JSON, in place of role, content and tokens.
    pub fn json(self, column: &str) -> Self {
        Self { json: Some(column.to_owned()), ..self }
    }

    /// The column of the role. The default is `role`.
    pub fn role(self, column: &str) -> Self {
        Self { role: Some(column.to_owned()), ..self }
    }

    /// The column of the text. The default is `content`.
    pub fn content(self, column: &str) -> Self {
        Self { content: Some(column.to_owned()), ..self }
    }

    /// The column of a token count, which becomes `token_count`.
    pub fn tokens(self, column: &str) -> Self {
        Self { tokens: Some(column.to_owned()), ..self }
    }

    /// The columns that a message is made from: its JSON, or its role, content and any count.
    pub(super) fn body(&self) -> Result<Vec<&str>, SqliteError> {
        let [role, content, tokens] =
            [&self.role, &self.content, &self.tokens].map(Option::as_deref);
        match self.json.as_deref() {
            Some(_) if role.or(content).or(tokens).is_some() => Err(SqliteError::Mapping(
                "`json` cannot go with `role`, `content` or `tokens`".into(),
            )),
            Some(json) => Ok(vec![json]),
            None => Ok([role.or(Some("role")), content.or(Some("content")), tokens]
                .into_iter()
                .flatten()
                .collect()),
        }
    }

    /// Every column that the table must have.
    pub(super) fn named(&self) -> Result<Vec<&str>, SqliteError> {
        let others = [&self.order, &self.conversation, &self.id].map(Option::as_deref);
        Ok(self.body()?.into_iter().chain(others.into_iter().flatten()).collect())
    }
}

impl FromStr for Columns {
    type Err = SqliteError;

    fn from_str(text: &str) -> Result<Self, SqliteError> {
        let mut columns = Self::new();
        for pair in text.split(',').map(str::trim).filter(|pair| !pair.is_empty()) {
            let fault = |what: &str| SqliteError::Mapping(format!("{pair:?} {what}"));
            let split = pair.split_once('=').filter(|(_, name)| !name.is_empty());
            let (key, name) = split.ok_or_else(|| fault("is not of the form key=name"))?;
            let setting = match key.trim() {
                "table" => &mut columns.table,
                "order" => &mut columns.order,
                "conversation" => &mut columns.conversation,
                "id" => &mut columns.id,
                "json" => &mut columns.json,
                "role" => &mut columns.role,
                "content" => &mut columns.content,
                "tokens" => &mut columns.tokens,
                _ => {
                    let keys = "table, order, conversation, id, json, role, content and tokens";
                    return Err(fault(&format!("has an unknown key; the keys are {keys}")));
                }
            };
            if setting.replace(name.trim().to_owned()).is_some() {
                return Err(fault("sets a key a second time"));
            }
        }
        columns.body()?;
        Ok(columns)
    }
}
