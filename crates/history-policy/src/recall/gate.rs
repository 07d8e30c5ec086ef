//! Decides how well a passage must match a request to be worth its tokens.

use history_core::{Budget, MessageLike, Part, Role};

use crate::{View, shapes::QUESTION_MARKS, text::sentences};

/// The least score for a request that is all questions, and for one that asks nothing. One that is
/// partly questions lies between the two, so small talk that ends in "And you?" recalls little.
const FOR_A_QUESTION: f32 = 0.27;
const FOR_A_STATEMENT: f32 = 0.95;
/// A history of more than this many budgets lowers the least score no further.
const LONGEST_HISTORY: f32 = 16.0;

/// The least score of a passage that is recalled for `request`.
///
/// It falls with the root of the length of the history's talk, in budgets. The longer the history,
/// the less of it the prompt shows, and the more has been saved that recall can spend.
pub(super) fn least_score<M: MessageLike>(request: &str, view: &View<M>, budget: Budget) -> f32 {
    let asking = sentences(request).filter(|it| it.contains(QUESTION_MARKS)).map(str::len);
    let asking = asking.sum::<usize>() as f32 / request.len().max(1) as f32;
    let least = asking * FOR_A_QUESTION + (1.0 - asking) * FOR_A_STATEMENT;

    // The messages that have left are taken to be like those that are shown.
    let talk = view.slots.iter().map(|slot| &*slot.original).filter(|it| is_talk(*it));
    let talk: f32 = talk.map(|message| message.tokens() as f32).sum();
    let history = talk / view.slots.len().max(1) as f32 * view.pushed as f32;
    least / (history / budget.max().max(1) as f32).clamp(1.0, LONGEST_HISTORY).sqrt()
}

/// Whether `message` is what a user or the model said. An agent's calls and results make a history
/// long too, but it gets those back more cheaply by a look-up.
fn is_talk(message: &impl MessageLike) -> bool {
    matches!(message.role(), Role::User | Role::Assistant)
        && !message.parts().any(|part| matches!(part, Part::Call { .. } | Part::Result { .. }))
}
