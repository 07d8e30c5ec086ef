//! The edits that reach inside a call, a text or an image. Each gives the message's new JSON.

use std::collections::BTreeMap;

use history_core::{Message, Part, Role, Size};

use crate::dialect::Dialect;
use crate::item::{Block, Call, Item, Kind, text_of};
use crate::json::{Json, Object, quote};
use crate::{results, unmarked::with_markers_of};

const REMOVED: &str = "[an image or file was removed here to save room]";

/// Enough for the comma and the indentation between two messages.
const SEPARATOR: u64 = 16;

/// `item` with new arguments in each of these calls, which are given by their index. Where a call
/// needs an object and its new arguments are none, it stays as it was.
pub(crate) fn replace_arguments(item: &Item<'_>, arguments: &BTreeMap<usize, &str>) -> String {
    let json = item.object.json;
    let replacement = |(index, (_, call)): (usize, (usize, &Call<'_>))| {
        let (old, new) = (call.arguments.some()?, *arguments.get(&index)?);
        let new = match old.is_string() {
            true => quote(new),
            false => Object::parse(new).ok().filter(|_| old.is_object())?.json.0.into(),
        };
        Some((old.span_in(json.0), new))
    };
    let mut spans = Vec::from_iter(item.calls().enumerate().filter_map(replacement));
    spans.sort_by_key(|(span, _)| span.start);
    json.splice_all(spans)
}

/// What the model itself has drawn may be signed, so it stays.
pub(crate) fn remove_media(dialect: &dyn Dialect, item: &Item<'_>) -> Option<String> {
    let is_media = |block: &Block<'_>| matches!(block.kind, Kind::Media(_));
    let mut json = String::from(item.object.json.0);
    // From the end, so that the places of the earlier blocks still hold.
    for block in item.blocks.iter().rev().filter(|_| item.role != Role::Assistant) {
        let new = match &block.kind {
            Kind::Media(_) => Some(with_markers_of(block.json, dialect.text_part(REMOVED))),
            Kind::Result { content, .. } if content.iter().any(is_media) => {
                let text = format!("{}\n{REMOVED}", text_of(content));
                results::replaced(dialect, block, text.trim_start())
            }
            _ => None,
        };
        if let Some(new) = new {
            json.replace_range(block.json.span_in(item.object.json.0), &new);
        }
    }
    Some(json)
}

pub(crate) fn preface(item: &Item<'_>, text: &str) -> Option<String> {
    let old = texts(item).next().filter(|old| old.is_string())?;
    // The old text keeps its bytes, since only the two quotation marks between them go.
    let new = quote(text);
    Some(item.object.json.splice(old, &format!("{}{}", &new[..new.len() - 1], &old.0[1..])))
}

/// `item` with `new` texts, by their index. The results of a message that is
/// [taken as output](as_tool_output) are replaced in this way too.
pub(crate) fn replace_texts(item: &Item<'_>, new: &BTreeMap<usize, &str>) -> String {
    let spans =
        texts(item).enumerate().filter(|(_, old)| old.is_string()).filter_map(|(index, old)| {
            Some((old.span_in(item.object.json.0), quote(new.get(&index)?)))
        });
    item.object.json.splice_all(Vec::from_iter(spans))
}

pub(crate) fn as_tool_output(mut message: Message) -> Message {
    message.role = Role::Tool;
    for part in &mut message.parts {
        if let Part::Text(text) = part {
            *part = Part::result("", std::mem::take(text));
        }
    }
    message
}

/// Whether `item` is a user's message without a result, as output that is sent that way is.
pub(crate) fn may_be_output(item: &Item<'_>) -> bool {
    item.role == Role::User && !item.blocks.iter().any(Block::is_result)
}

pub(crate) fn size(item: &Item<'_>) -> Size {
    fn images(blocks: &[Block<'_>]) -> u64 {
        let count = |block: &Block<'_>| match &block.kind {
            Kind::Media(media) => media.is_image.into(),
            Kind::Result { content, .. } => images(content),
            _ => 0,
        };
        blocks.iter().map(count).sum()
    }
    Size::new(item.object.json.0.len() as u64 + SEPARATOR, images(&item.blocks))
}

fn texts<'a>(item: &Item<'a>) -> impl Iterator<Item = Json<'a>> {
    item.blocks
        .iter()
        .filter_map(|it| if let Kind::Text(text) = it.kind { Some(text) } else { None })
}
