//! The built-in rules. They use nothing that a rule of your own could not.

mod pairs;
mod pins;
mod start;

use history_core::{MessageLike, Part, Role};

pub use pairs::KeepPairs;
pub use pins::{PinCompaction, PinFirstUser, PinId, PinIf, PinLatestUser, PinSystem, PinTool};
pub use start::StartOnUser;

/// Whether a user asks for something in `message`: it is theirs, it is not one of our summaries,
/// and it holds more than tool results.
pub fn is_request(message: &impl MessageLike) -> bool {
    message.role() == Role::User
        && !crate::is_summary(message)
        && (!has_result(message) || !message.parts().all(is_result))
}

pub(crate) fn has_result(message: &impl MessageLike) -> bool {
    message.parts().any(is_result)
}

fn is_result(part: Part<&str>) -> bool {
    matches!(part, Part::Result { .. })
}
