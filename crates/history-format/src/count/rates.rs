//! The tokens that each family of models puts around text.

use crate::Format;
use crate::model::{Family, Model};

#[derive(Default)]
pub(super) struct Rates {
    /// Once in every request.
    pub request: u64,
    /// Once, when thinking is turned on.
    pub thinking: u64,
    pub message: u64,
    /// Around a system prompt that is not a message.
    pub system: u64,
    pub call: u64,
    pub result: u64,
    /// Once in a message with several calls, and for each of them.
    pub parallel: u64,
    pub parallel_call: u64,
    /// Once, when there are tools.
    pub tools: u64,
    pub tool: u64,
    pub schema: u64,
}

impl Rates {
    pub fn of(_format: Format, model: &Model) -> Self {
        let base = Self { request: 3, message: 4, system: 4, schema: 10, ..Self::default() };
        match model.family {
            Family::Gpt | Family::OSeries => Self { call: 4, result: 4, tools: 12, ..base },
            Family::Claude => {
                Self { call: 35, result: 12, tools: 500, tool: 10, thinking: 30, ..base }
            }
            Family::Gemini => {
                Self { request: 0, message: 1, system: 1, call: 4, result: 4, ..base }
            }
            Family::Other => {
                Self { request: 10, call: 12, result: 8, tools: 100, tool: 10, ..base }
            }
        }
    }
}
