//! What the user said in a message, as recall, corrections and an embedder take it.

use history_core::{MessageLike, Part, Role};

use crate::{dates::without_stamp, harness};

/// The person's own words in `message`, if it is a user's. They are without what a harness added,
/// and without a stamp of the time, whose digits would match every message of that month.
pub(crate) fn said_by_user(message: &impl MessageLike) -> Option<String> {
    let said = |part| match part {
        Part::Text(text) => Some(without_stamp(&harness::persons_words(text)).to_owned()),
        _ => None,
    };
    (message.role() == Role::User)
        .then(|| Vec::from_iter(message.parts().filter_map(said)).join("\n"))
}
