//! How large a request may be.

use crate::{Codec, Request, model::window};

/// What a request must stay within. `None` means that the limit is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The tokens of the prompt: the model's input limit, less [`reply_tokens`](Self::reply_tokens).
    pub input_tokens: Option<u64>,
    /// The longest reply that the request asks for, if it says.
    pub reply_tokens: Option<u64>,
    /// The bytes of the whole body.
    pub request_bytes: Option<u64>,
    /// How many images it may hold.
    pub images: Option<u64>,
}

impl Codec {
    /// The limits on `request`, for the codec's model or else the request's.
    ///
    /// Most models' input limits come from the `catalog` feature. The first call loads that, which
    /// takes some tens of milliseconds. A Claude, GPT or Gemini model that the catalog lacks has the
    /// limit of its family. To give your own, use [`with_models`](Self::with_models).
    ///
    /// ```
    /// use history_format::{Codec, Format, Request};
    ///
    /// let request = Request::parse(r#"{"model":"gpt-5","max_output_tokens":2000}"#)?;
    /// let limits = Codec::without_vocabulary(Format::Responses, None).limits(&request);
    /// assert_eq!(limits.input_tokens, Some(270_000));
    /// assert_eq!(limits.images, Some(1500));
    /// # Ok::<(), history_format::Error>(())
    /// ```
    pub fn limits(&self, request: &Request) -> Limits {
        let (model, body) = (self.model_for(request), request.object());
        let reply_tokens = self.format().dialect().reply_limit(&body).count();
        Limits {
            input_tokens: model
                .input_limit(self.asked_window().max(window::in_body(&body)))
                .map(|it| it.saturating_sub(reply_tokens.unwrap_or(0))),
            reply_tokens,
            request_bytes: model.facts.rules.request_bytes,
            images: model.facts.rules.images,
        }
    }
}
