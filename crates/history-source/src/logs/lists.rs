//! Finds the conversations in a file of plain lists of messages, as libraries write them.

use super::json::Object;

pub(super) struct List<'a> {
    /// What surrounds the messages. It has no fields if nothing does.
    pub body: Object<'a>,
    pub messages: Vec<Object<'a>>,
}

/// The records are the messages of one conversation, or else each is a conversation: an array, or
/// an object with an array under `key`.
///
/// They are a library's if one message has a `sign` of it and every message `fits`. A file that
/// mixes in another format is not, since converting it would lose what the reader does not know.
pub(super) fn find<'a>(
    records: &[Object<'a>],
    key: &str,
    sign: fn(&Object<'_>) -> bool,
    fits: fn(&Object<'_>) -> bool,
) -> Option<Vec<List<'a>>> {
    let list = |record: &Object<'a>| {
        let messages = [record.json, record.get(key)].into_iter().find(|it| it.is_array())?;
        Some(List { body: record.clone(), messages: messages.objects() })
    };
    let lists = Option::from_iter(records.iter().map(list))
        .unwrap_or_else(|| vec![List { body: Object::default(), messages: records.to_vec() }]);
    let messages = || lists.iter().flat_map(|list| &list.messages);
    (messages().all(fits) && messages().any(sign)).then_some(lists)
}
