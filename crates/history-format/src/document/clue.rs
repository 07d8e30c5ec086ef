//! Tells which messages a pin could be among, at a small part of the cost of decoding them.

use history_core::{Clue, Role};

use crate::item::{self, Kind};
use crate::{Document, Format, json::Json};

impl Document {
    /// How many of the first messages the provider ignores, and does not bill, because its own
    /// compaction item follows them.
    pub fn superseded(&self, format: Format) -> usize {
        let compacts = |index: &usize| self.may_have(*index, format, &Clue::Compaction);
        let len = if format.layout().compaction_supersedes { self.len() } else { 0 };
        (0..len).rfind(compacts).unwrap_or(0)
    }

    /// The indexes of the messages that may have `clue` once they are read as `format` and
    /// repaired, in order. It may list too many, but never too few.
    ///
    /// No message is counted, so this finds a rule's pins in a long history far sooner than
    /// [`decode`](Self::decode) would. Pass the candidates to [`decode_at`](Self::decode_at).
    pub fn candidates(&self, format: Format, clue: &Clue) -> Vec<usize> {
        (0..self.len()).filter(|index| self.may_have(*index, format, clue)).collect()
    }

    /// Whether the message at `index` may have `clue` once it is read as `format` and repaired.
    fn may_have(&self, index: usize, format: Format, clue: &Clue) -> bool {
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
