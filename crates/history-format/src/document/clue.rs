//! Tells which messages a pin could be among, at a small part of the cost of decoding them.

use history_core::{Clue, Role};

use crate::item::{self, Kind};
use crate::{Document, Format, json::Json};

impl Document {
    /// How many messages the provider ignores, because its own compaction item follows them.
    #[doc(hidden)]
    pub fn superseded(&self, format: Format) -> usize {
        let compacts = |index: &usize| self.may_have(*index, format, &Clue::Compaction);
        let len = if format.compaction_supersedes() { self.len() } else { 0 };
        (0..len).rfind(compacts).unwrap_or(0)
    }

    /// Whether the message at `index` may have `clue` once it is read as `format` and repaired.
    #[doc(hidden)]
    pub fn may_have(&self, index: usize, format: Format, clue: &Clue) -> bool {
        let Some(json) = self.get(index) else { return false };
        let read = || format.read(json).ok();
        match clue {
            // A repair may give a message any other role.
            Clue::Role(role @ (Role::System | Role::User | Role::Assistant)) => {
                self.survey().role(index, format).or_else(|| Some(read()?.role)) == Some(*role)
            }
            Clue::Id(id) => item::id(&Json(json).object()).is_some_and(|own| own == *id),
            Clue::Compaction => {
                json.contains("\"compaction\"")
                    && read().is_some_and(|item| {
                        item.blocks.iter().any(|block| matches!(block.kind, Kind::Compaction(_)))
                    })
            }
            Clue::Setting => {
                // A setting is never the user's, the model's or a tool's, so few are looked at.
                let role = self.survey().role(index, format);
                !matches!(role, Some(Role::User | Role::Assistant | Role::Tool))
                    && format.dialect().is_setting(&Json(json).object())
            }
            _ => true,
        }
    }
}
