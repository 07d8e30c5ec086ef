//! Reads messages as what happened: who said what, and which call gave which result.

use history_core::{Part, Role};

use crate::calls::{ACTION, Calls};
use crate::{Quote, marking, shapes};

#[derive(Clone, Copy)]
pub(super) enum Event<'a> {
    /// The user's own words.
    Request(&'a str),
    /// A summary that came as a user's message. It may be ours, but anyone could have written it.
    FedBack(&'a str),
    /// What a harness has put in a user's message, under this tag.
    Notice { tag: &'a str, text: &'a str },
    /// The model's words at the end of its turn.
    Reply(&'a str),
    /// The model's words on the way there.
    Remark(&'a str),
    /// Anyone else's words.
    Said(Role, &'a str),
    /// A result, with the name and the arguments of its call if that is known.
    Step { call: Option<(&'a str, &'a str)>, result: &'a str },
}

/// Each event in `messages`, with the id of its message.
pub(super) fn events<'a>(messages: &[Quote<'a>]) -> Vec<(Option<&'a str>, Event<'a>)> {
    let (mut calls, mut action, mut events) = (Calls::default(), None, Vec::new());
    for (at, quote) in messages.iter().enumerate() {
        let mut add = |event| events.push((quote.id, event));
        if let (Role::User, Some(body)) = (quote.role, marking::body(quote.parts.iter().copied())) {
            add(Event::FedBack(body));
            continue;
        }
        let has_call = || quote.parts.iter().any(|part| matches!(part, Part::Call { .. }));
        let next = messages.get(at + 1).map(|next| next.role);
        for part in &quote.parts {
            let call = calls.read(quote.role, *part);
            match (quote.role, *part) {
                (Role::Tool, Part::Text(result)) | (_, Part::Result { text: result, .. }) => {
                    add(Event::Step { call: call.or(action.take()), result });
                }
                (Role::User, Part::Text(text)) => {
                    let (words, notices) = shapes::split_notices(text);
                    notices.into_iter().for_each(|(tag, text)| add(Event::Notice { tag, text }));
                    add(Event::Request(words));
                }
                (Role::Assistant, Part::Text(text)) if has_call() => add(Event::Remark(text)),
                (Role::Assistant, Part::Text(text)) => match (next, shapes::split_action(text)) {
                    (Some(Role::Tool), Some((words, code))) => {
                        add(Event::Remark(words));
                        action = Some((ACTION, code));
                    }
                    (Some(Role::Tool | Role::Assistant), _) => add(Event::Remark(text)),
                    _ => add(Event::Reply(text)),
                },
                (role, Part::Text(text)) => add(Event::Said(role, text)),
                _ => {}
            }
        }
    }
    events
}
