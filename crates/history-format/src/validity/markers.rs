//! Cache markers beyond the number that the provider allows.

use super::{Flaw, Review};
use crate::cache::{KEY, marked_blocks, request_markers, takes_markers};

/// The oldest go, since a later marker covers all that an earlier one does.
pub(super) fn review(review: &mut Review<'_>) {
    let Some(most) = review.rules.cache_markers else { return };
    let mut free = most.saturating_sub(request_markers(&review.body));
    for (at, item) in review.items.iter().enumerate().rev() {
        for block in marked_blocks(item).into_iter().rev() {
            let text = match takes_markers(item) {
                false => "a system message that is cleared can have no cache marker".into(),
                true if free == 0 => format!("the request has more than {most} cache markers"),
                true => {
                    free -= 1;
                    continue;
                }
            };
            let change = review.replace(at, block, block.object().without(&[KEY]));
            review.flag(at, Flaw::BadCacheMarker, text).fix("removed this one", [change]);
        }
    }
}
