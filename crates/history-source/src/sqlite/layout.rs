//! Finds the table that holds the messages.

use rusqlite::Connection;

use super::error::{database, names};
use super::{Columns, SqliteError, langchain};

/// Turns the JSON in a row into a message, or says what is wrong with it.
pub(super) type Convert = fn(&str) -> Result<String, String>;

/// The tables that are recognized, the first match winning.
const KNOWN: [(&str, Option<Convert>); 2] = [
    // The OpenAI Agents SDK's SQLiteSession: Responses items.
    ("table=agent_messages,order=id,conversation=session_id,json=message_data", None),
    // LangChain's SQLChatMessageHistory.
    ("table=message_store,order=id,conversation=session_id,json=message", Some(langchain::to_chat)),
];

pub(super) struct Layout {
    pub schema: Schema,
    pub columns: Columns,
    pub convert: Option<Convert>,
}

/// A table or view, as the file describes it.
#[derive(Clone)]
pub(super) struct Schema {
    pub name: String,
    columns: Vec<String>,
    /// The columns that tell its rows apart. A view has none.
    pub key: Vec<String>,
}

impl Layout {
    pub fn find(connection: &Connection, given: Option<Columns>) -> Result<Self, SqliteError> {
        let schemas = Schema::all(connection).map_err(database)?;
        let all = || schemas.iter().map(|schema| schema.name.clone()).collect::<Vec<_>>();
        let named = |name: &str| schemas.iter().find(|one| one.name.eq_ignore_ascii_case(name));

        // Both programs let their table be renamed, so a table named alone may be one of theirs.
        let renamed = given.as_ref().and_then(|given| {
            given.table.as_deref().filter(|table| *given == Columns::new().table(table))
        });
        if given.is_none() || renamed.is_some() {
            for (columns, convert) in KNOWN {
                let columns: Columns = columns.parse()?;
                let schema = renamed.or(columns.table.as_deref()).and_then(named);
                if let Some(schema) = schema.filter(|schema| schema.fit(&columns).is_ok()) {
                    return Ok(Self { schema: schema.clone(), columns, convert });
                }
            }
        }

        let columns = given.ok_or_else(|| SqliteError::Unrecognized(all()))?;
        let mut fitting = schemas.iter().filter(|schema| schema.fit(&columns).is_ok());
        let schema = match (&columns.table, schemas.as_slice()) {
            (Some(table), _) => named(table).ok_or(format!("there is no table {table:?}")),
            (None, [only]) => Ok(only),
            (None, _) => match (fitting.next(), fitting.next()) {
                (Some(only), None) => Ok(only),
                (None, _) => Err("no table has those columns".to_owned()),
                _ => Err("several tables have those columns, so `table` is needed".to_owned()),
            },
        };
        let schema = schema.map_err(|fault| {
            SqliteError::Mapping(format!("{fault}; the tables are: {}", names(&all())))
        })?;
        schema.fit(&columns)?;
        Ok(Self { schema: schema.clone(), columns, convert: None })
    }
}

impl Schema {
    fn all(connection: &Connection) -> rusqlite::Result<Vec<Self>> {
        let mut list = connection.prepare(
            "SELECT name, type = 'view' OR wr FROM pragma_table_list
             WHERE schema = 'main' AND type != 'shadow' AND name NOT GLOB 'sqlite_*' ORDER BY name",
        )?;
        let listed = list.query_map([], |row| Ok((row.get::<_, String>(0)?, row.get(1)?)))?;
        listed.map(|table| table.map(|(name, bare)| Self::read(connection, name, bare))).collect()
    }

    fn read(connection: &Connection, name: String, without_rowid: bool) -> Self {
        let columns = |rest: &str| {
            let sql = format!("SELECT name FROM pragma_table_xinfo(?1) {rest}");
            let found = connection.prepare(&sql).and_then(|mut statement| {
                statement.query_map([&name], |row| row.get(0))?.collect::<Result<Vec<String>, _>>()
            });
            // A table of an extension that we lack must not hide the others.
            found.unwrap_or_default()
        };
        let (columns, primary) = (columns(""), columns("WHERE pk > 0 ORDER BY pk"));
        let mut aliases = ["rowid", "_rowid_", "oid"].into_iter().filter(|_| !without_rowid);
        let rowid = aliases.find(|alias| !columns.iter().any(|it| it.eq_ignore_ascii_case(alias)));
        let key = rowid.map_or(primary, |rowid| vec![rowid.to_owned()]);
        Self { name, columns, key }
    }

    fn fit(&self, columns: &Columns) -> Result<(), SqliteError> {
        let has =
            |name| self.columns.iter().chain(&self.key).any(|it| it.eq_ignore_ascii_case(name));
        match columns.named()?.into_iter().find(|name| !has(name)) {
            Some(missing) => Err(SqliteError::Mapping(format!(
                "the table {:?} has no column {missing:?}; its columns are: {}",
                self.name,
                names(&self.columns)
            ))),
            None => Ok(()),
        }
    }
}
