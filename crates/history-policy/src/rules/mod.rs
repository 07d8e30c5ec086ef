//! The built-in rules. They use nothing that a rule of your own could not.

mod pairs;
mod pins;
mod start;

use history_core::{MessageLike, Part, Role};

use crate::harness::{Passage, Texts};
pub use pairs::KeepPairs;
pub use pins::{PinCompaction, PinFirstUser, PinId, PinIf, PinLatestUser, PinSystem, PinTool};
pub use start::StartOnUser;

/// Whether a user asks for something in `message`: it is theirs, it is not one of our summaries,
/// and it holds more than tools' results and what an agent's harness adds.
pub fn is_request(message: &impl MessageLike) -> bool {
    let mut texts = Texts::of(Role::User);
    let is_persons = |part| match part {
        Part::Text(text) => texts.split(text).iter().any(Passage::may_be_persons),
        Part::Result { .. } | Part::LoadedTool(_) => false,
        _ => true,
    };
    message.role() == Role::User
        && !crate::is_summary(message)
        && (message.parts().next().is_none() || message.parts().any(is_persons))
}

pub(crate) fn has_result(message: &impl MessageLike) -> bool {
    message.parts().any(is_result)
}

fn is_result(part: Part<&str>) -> bool {
    matches!(part, Part::Result { .. })
}
