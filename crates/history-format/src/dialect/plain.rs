//! Plain messages: a role, a text and perhaps a count, with no provider's rules.

use std::borrow::Cow;

use history_core::Role;

use super::{Chat, Dialect, Layout, Preamble, Results, chat};
use crate::item::{self, Block, COUNT_KEYS};
use crate::{Error, json::Object, model::Family};

pub(crate) struct Plain;

impl Dialect for Plain {
    fn layout(&self) -> &'static Layout {
        &Layout {
            name: "plain",
            list_key: "messages",
            content_key: "content",
            roles: &[],
            family: Family::Gpt,
            starts_on_user: false,
            replies_span_messages: false,
            ends_on_user: false,
            strict_ids: false,
            results: Results::LaterMessages,
            compacts: false,
            calls_may_wait: false,
            checks_turns: false,
        }
    }

    fn claims(&self, message: &Object<'_>, _: &[Cow<'_, str>]) -> bool {
        !message.any(&COUNT_KEYS).is_null()
            || message.has("text")
            || message.get("role").text().eq_ignore_ascii_case("agent")
            || item::role(message) == Ok(Role::Other)
    }

    fn read<'a>(&self, message: &Object<'a>) -> Result<(Role, Vec<Block<'a>>), Error> {
        Ok((item::role(message)?, item::blocks(message.any(&["content", "text"]), chat::part)))
    }

    fn preamble<'a>(&self, body: &Object<'a>) -> Preamble<'a> {
        Chat.preamble(body)
    }

    fn stub(&self, _: &Block<'_>, _: &str) -> Option<String> {
        None
    }

    fn replace_result(&self, _: &Object<'_>, _: &str) -> Option<String> {
        None
    }
}
