//! Checks a history that has grown without going over all of it again.

use std::collections::HashMap;

use history_core::{Message, Role};

use super::{Flaw, Repaired, repair};
use crate::json::Json;
use crate::{Codec, Request};

/// The places at which a repaired history can be parted, so that what follows is checked alone.
///
/// A boundary lies just before one of the model's replies, where no call is open and nothing later
/// has been repaired. If what follows it needs no repair by itself, then repairing the whole
/// history again would give the same as before up to the boundary, and leave the rest as it is.
/// Whoever adds a rule that looks further back than one reply has to account for it here; the
/// property tests compare the two ways.
#[derive(Clone, Debug, Default)]
pub struct Boundaries {
    boundaries: Vec<Boundary>,
    /// Where ids must be unique, the position of each item in the repaired history.
    item_ids: HashMap<String, usize>,
    /// The position of each cache marker's message.
    markers: Vec<usize>,
    /// The position of the latest user's message, which begins the current turn.
    turn: usize,
}

/// The message after a boundary, by its index in each form of the history.
#[derive(Clone, Copy, Debug)]
pub struct Boundary {
    /// In the history as it was given.
    pub given: usize,
    /// In the repaired history.
    pub repaired: usize,
}

impl Boundaries {
    /// Those of a history of `len` messages, once it is `repaired`.
    pub fn new(codec: &Codec, len: usize, repaired: &Repaired) -> Self {
        let Repaired { messages, origins, repairs, pending, .. } = repaired;
        let mut boundaries = Self::default();
        let is_user = |message: &Message| message.role == Role::User;
        // A call that no user's message precedes may have one put at the very start.
        let Some(first_user) = messages.iter().position(is_user) else { return boundaries };
        // A signature is added only in the current turn, so the next user's message takes it back.
        let turn = messages.iter().rposition(is_user).and_then(|at| origins[at]).unwrap_or(0);
        if repairs.iter().any(|it| it.kind == Flaw::MissingSignature && it.position >= turn) {
            return boundaries;
        }
        // Which markers are too many depends on how many follow them.
        if repairs.iter().any(|it| it.kind == Flaw::BadCacheMarker) {
            return boundaries;
        }

        let after_repairs = repairs.last().map_or(0, |repair| repair.position + 1);
        let from_end = origins[first_user..].iter().rev().zip((after_repairs..len).rev());
        let untouched = from_end.take_while(|(origin, index)| **origin == Some(*index)).count();
        let start = Boundary { given: len - untouched, repaired: messages.len() - untouched };
        boundaries.note_messages(codec, 0, messages);
        boundaries.note_boundaries(start, &messages[start.repaired..], *pending);
        boundaries
    }

    /// The latest boundary that an unchanged message follows, if the first `unchanged` are as they were.
    pub fn latest(&self, unchanged: usize) -> Option<Boundary> {
        self.boundaries.iter().rfind(|boundary| boundary.given < unchanged).copied()
    }

    /// Takes `messages` as all that now follows `boundary`, and returns them as [`repair`] would.
    /// `None` means that they need a repair, which takes the whole history.
    pub fn extend(
        &mut self,
        codec: &Codec,
        request: &Request,
        boundary: Boundary,
        mut messages: Vec<Message>,
    ) -> Option<Vec<Message>> {
        // Without that message an earlier turn is the current one again, and has more rules to meet.
        if self.turn >= boundary.repaired && messages.iter().all(|it| it.role != Role::User) {
            return None;
        }
        // It stands for all that precedes the boundary, so that the reply is not taken for the start.
        let opening = codec.format().dialect().user_message("…");
        messages.insert(0, codec.decode_uncounted(&opening).ok()?);
        let Repaired { mut messages, repairs, pending, .. } = repair(codec, request, messages);
        let is_taken = |id| self.item_ids.get(&id).is_some_and(|at| *at < boundary.repaired);
        let markers = self.markers.partition_point(|at| *at < boundary.repaired)
            + messages.iter().map(|message| markers(codec, message)).sum::<usize>();
        let most = codec.model_for(request).facts.rules.cache_markers;
        let free = most.zip(codec.format().dialect().markers());
        let free =
            free.map(|(most, it)| most.saturating_sub(it.count_in_request(&request.object())));
        if !repairs.is_empty()
            || messages.iter().filter_map(|message| item_id(codec, message)).any(is_taken)
            || free.is_some_and(|free| markers > free)
        {
            return None;
        }
        messages.remove(0);

        self.boundaries
            .truncate(self.boundaries.partition_point(|other| other.given <= boundary.given));
        self.note_messages(codec, boundary.repaired, &messages);
        self.note_boundaries(boundary, &messages, pending.map(|at| boundary.given + at - 1));
        Some(messages)
    }

    fn note_messages(&mut self, codec: &Codec, start: usize, messages: &[Message]) {
        self.markers.retain(|at| *at < start);
        for (at, message) in (start..).zip(messages) {
            if message.role == Role::User {
                self.turn = at;
            }
            self.item_ids.extend(item_id(codec, message).map(|id| (id, at)));
            self.markers.extend(std::iter::repeat_n(at, markers(codec, message)));
        }
    }

    /// `messages` begin at `start`. `pending` is the given index of a call that is still open.
    fn note_boundaries(&mut self, start: Boundary, messages: &[Message], pending: Option<usize>) {
        for (offset, pair) in (1..).zip(messages.windows(2)) {
            let boundary =
                Boundary { given: start.given + offset, repaired: start.repaired + offset };
            let starts_reply = pair[0].role != Role::Assistant && pair[1].role == Role::Assistant;
            if starts_reply && !pair[1].mid_call && pending.is_none_or(|at| boundary.given <= at) {
                self.boundaries.push(boundary);
            }
        }
    }
}

fn item_id(codec: &Codec, message: &Message) -> Option<String> {
    message.id.as_ref()?;
    codec.format().dialect().item_id(&Json(&message.json).object()).map(Into::into)
}

fn markers(codec: &Codec, message: &Message) -> usize {
    let markers = codec.format().dialect().markers().filter(|it| message.json.contains(it.key()));
    let count = || Some(markers?.in_message(&codec.format().read(&message.json).ok()?).len());
    count().unwrap_or(0)
}
