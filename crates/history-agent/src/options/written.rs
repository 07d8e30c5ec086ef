//! Reads and writes [`Options`], and tells `"auto": false` from an `auto` that is left out.
//!
//! Because of `remote = "Self"`, serde derives two inherent functions in place of the traits. The
//! traits are implemented here, around those functions.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};
use serde_json::{Map, Value};
use serde_path_to_error::Track;

use super::Options;

impl Serialize for Options {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

impl<'de> Deserialize<'de> for Options {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut fields = Map::deserialize(deserializer)?;
        if fields.get("auto") == Some(&Value::Bool(false)) {
            // Serialized options have both fields, and must come back as they were.
            fields.entry("no_auto").or_insert(true.into());
        }
        // The fields have lost their place in the text, so an error names its field instead.
        let mut track = Track::new();
        Self::deserialize(serde_path_to_error::Deserializer::new(fields, &mut track))
            .map_err(|error| D::Error::custom(serde_path_to_error::Error::new(track.path(), error)))
    }
}
