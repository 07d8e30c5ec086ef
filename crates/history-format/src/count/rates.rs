//! The tokens that each family of models puts around text. `docs/counting.md` gives the reasons.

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
    /// Once in a message with several calls.
    pub parallel: u64,
    /// Once, when there are tools.
    pub tools: u64,
    /// On top of that, when the model must call one.
    pub forced: u64,
    pub tool: u64,
    /// A tool that the provider defines, in words that the request does not show.
    pub built_in: u64,
    pub schema: u64,
    /// The bytes of an encrypted blob that are not its text.
    pub envelope: u64,
}

impl Rates {
    pub fn of(format: Format, model: &Model) -> Self {
        match model.family {
            Family::Gpt | Family::OSeries => openai(format, model),
            Family::Claude => claude(model),
            Family::Gemini => {
                let tool = if model.before(Family::Gemini, (2, 5)) { 0 } else { 8 };
                Self {
                    message: 1,
                    system: 1,
                    call: 4,
                    result: 4,
                    tool,
                    envelope: 40,
                    ..Self::default()
                }
            }
            // Open models' templates tend to add a date, an identity and a lesson in calling tools.
            Family::Other => Self {
                request: 40,
                message: 5,
                call: 20,
                result: 10,
                tools: 200,
                tool: 15,
                ..openai(format, model)
            },
        }
    }
}

fn openai(format: Format, model: &Model) -> Rates {
    let is_gpt5 = model.since(Family::Gpt, (5, 0));
    Rates {
        request: if is_gpt5 || model.since(Family::OSeries, (3, 0)) { 2 } else { 3 },
        // Three of framing, and the role.
        message: 4,
        system: 4,
        call: if is_gpt5 { 7 } else { 4 },
        result: 4,
        parallel: 12,
        tools: match format {
            Format::Responses => 14,
            _ if is_gpt5 => 96,
            _ => 16,
        },
        built_in: 700,
        schema: 10,
        envelope: 680,
        ..Rates::default()
    }
}

fn claude(model: &Model) -> Rates {
    // The size of the system prompt for tools, as Anthropic lists it.
    let (tools, when_forced) = match model.version {
        Some((3, 0)) => (530, 530),
        Some((3, _)) => (346, 355),
        Some((4, 0 | 1)) => (313, 315),
        Some((4, 5 | 6)) => (497, 589),
        Some((4, 8)) => (290, 410),
        Some((5, _)) => (354, 474),
        _ => (675, 804),
    };
    Rates {
        request: 4,
        thinking: 30,
        message: 3,
        system: 1,
        call: 35,
        result: 15,
        parallel: 30,
        tools,
        forced: when_forced - tools,
        tool: 15,
        built_in: 700,
        schema: 130,
        envelope: 250,
    }
}
