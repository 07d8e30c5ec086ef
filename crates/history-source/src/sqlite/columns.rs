//! Where a table keeps its messages.

use std::str::FromStr;

use super::SqliteError;

/// Which table and columns hold the messages.
///
/// A row gives a plain message, `{"id","role","content"}`, or holds a whole one as JSON. The
/// settings are parsed from `key=name` pairs that are joined by commas:
///
/// | Key | Names | Default |
/// |---|---|---|
/// | `table` | the table or view | the only one that has the columns |
/// | `order` | the column that grows with each message; the table's key breaks ties | the key |
/// | `conversation` | the column that says which conversation a row is in | the table is one |
/// | `id` | the column of a message's id | the key |
/// | `role`, `content` | the columns of the role and the text | `role`, `content` |
/// | `tokens` | the column of a token count, which becomes `token_count` | no count |
/// | `json` | the column that holds the whole message, in place of those three | |
///
/// ```
/// use history_source::sqlite::Columns;
///
/// let columns: Columns = "table=msgs,order=sent,role=who,content=body".parse()?;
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
        let mut columns = Self::default();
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
