//! The conventions by which logs write texts, names and times in their JSON.

use std::time::SystemTime;

pub(super) use history_format::json::{Json, Object, array};

pub(super) trait LogValue<'a> {
    /// Its JSON, unless it is null.
    fn raw(self) -> Option<&'a str>;

    /// What a string says, nothing for null, and anything else as JSON on one line. A file's
    /// indentation was never sent to the model, so it must not be counted.
    fn string(self) -> String;

    /// Its [`string`](Self::string), unless that is empty.
    fn name(self) -> Option<String>;

    /// A time such as `2026-01-23T17:13:37.927Z`.
    fn time(self) -> Option<SystemTime>;
}

impl<'a> LogValue<'a> for Json<'a> {
    fn raw(self) -> Option<&'a str> {
        self.some().map(Json::as_str)
    }

    fn string(self) -> String {
        self.flat_text().into()
    }

    fn name(self) -> Option<String> {
        Some(self.string()).filter(|text| !text.is_empty())
    }

    fn time(self) -> Option<SystemTime> {
        self.text().parse::<jiff::Timestamp>().ok()?.try_into().ok()
    }
}
