//! The six ways to get from one page to the next.

use serde::Deserialize;

use super::{ApiError, Reading, path::Path};

/// How a reply leads to the next page.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Paging {
    pub(super) style: Style,
    param: Option<String>,
    pub(super) next: Option<Path>,
    pub(super) more: Option<Path>,
    #[serde(default)]
    pub(super) first: u64,
    #[serde(default)]
    pub(super) shifts: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Style {
    Cursor,
    Item,
    Url,
    Link,
    Number,
    Offset,
    Single,
}

impl Paging {
    /// The token at the path `next` is sent as `param`, until it is missing, `null` or empty.
    pub fn cursor(param: &str, next: &str) -> Self {
        Self::new(Style::Cursor, Some(param), Some(next))
    }

    /// The id of the item farthest along is sent as `param`, until a page is empty.
    pub fn item(param: &str) -> Self {
        Self::new(Style::Item, Some(param), None)
    }

    /// The URL at the path `next` is followed, until it is missing, `null` or empty.
    pub fn url(next: &str) -> Self {
        Self::new(Style::Url, None, Some(next))
    }

    /// The `Link` header's `next` is followed, until there is none.
    pub fn link() -> Self {
        Self::new(Style::Link, None, None)
    }

    /// The page's number is sent as `param`, counting from `first`, until a page is empty.
    pub fn number(param: &str, first: u64) -> Self {
        Self { first, ..Self::new(Style::Number, Some(param), None) }
    }

    /// The count of items to skip is sent as `param`, until a page is empty.
    pub fn offset(param: &str) -> Self {
        Self::new(Style::Offset, Some(param), None)
    }

    /// The first reply holds everything.
    pub fn single() -> Self {
        Self::new(Style::Single, None, None)
    }

    /// The path of a boolean that says whether more pages follow. It has the last word.
    pub fn more(self, path: &str) -> Self {
        Self { more: Some(path.into()), ..self }
    }

    /// Says that the cursors or URLs hide a page number or an offset, so that new messages shift
    /// pages that run newest first. A URL with `page` or `offset` in its query is known to.
    pub fn shifts(self) -> Self {
        Self { shifts: true, ..self }
    }

    fn new(style: Style, param: Option<&str>, next: Option<&str>) -> Self {
        let (param, next) = (param.map(str::to_owned), next.map(Path::from));
        Self { style, param, next, more: None, first: 0, shifts: false }
    }

    pub(super) fn param<'a>(&'a self, reading: &'a Reading) -> Option<&'a str> {
        reading.param.as_deref().or(self.param.as_deref())
    }

    pub(super) fn validate(&self, reading: &Reading) -> Result<(), ApiError> {
        use Style::*;
        let is = |styles: &[Style]| styles.contains(&self.style);
        let settings = [
            ("param", self.param(reading).is_some(), is(&[Cursor, Item, Number, Offset]), true),
            ("next", self.next.is_some(), is(&[Cursor, Url]), true),
            ("first", self.first != 0, is(&[Number, Offset]), false),
            ("start", reading.start.is_some(), is(&[Cursor, Item]), false),
        ];
        for (key, given, used, needed) in settings {
            if given != used && (given || needed) {
                let style = format!("{:?}", self.style).to_lowercase();
                let verb = if given { "takes no" } else { "needs" };
                return Err(ApiError::Invalid(format!(
                    "the paging style `{style}` {verb} `{key}`"
                )));
            }
        }
        Ok(())
    }
}
