//! What the table says of a model. `docs/counting.md` gives the reasons for its figures.

use super::ServerRules;

#[derive(Clone, Debug)]
pub(crate) struct Facts {
    pub rules: ServerRules,
    pub thinking: ThinkingBinding,
    /// The shortest prefix that is cached. Marking a shorter one costs nothing, so when in doubt
    /// it is the least of any model.
    pub cache_minimum: u64,
    pub cache_points: CachePoints,
    pub caching: Caching,

    /// The context window that is usual in the family, for a model that the catalog lacks.
    pub window: Option<u64>,
    /// The input limit that agents keep to by default, where it is lower than the model's.
    pub agent_limit: Option<u64>,
    /// The part of the window that only the reply may use.
    pub output_share: u64,
    /// A limit on the prompt that is lower than the catalog says.
    pub input_cap: Option<u64>,

    pub tokenizer: Tokenizer,
    pub rates: Rates,
    pub tool_style: ToolStyle,
    pub image: ImagePrice,
    /// A page of a PDF, apart from its text.
    pub page: u64,
    /// Whether the text of a PDF is paid for too.
    pub reads_pages: bool,
    /// Whether a reply's schema is paid for when it is in Gemini's `responseJsonSchema`.
    pub bills_json_schema: bool,
}

/// Which prefixes of a prompt the provider writes to its cache.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Caching {
    EveryPrefix,
    /// The whole prompt, and the prefixes that end at a marker.
    AtEndAndMarkers,
    /// Only the prefixes that end at a marker.
    AtMarkers,
}

/// Where Bedrock takes a `cachePoint` for a model. One anywhere else fails the request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum CachePoints {
    Nowhere,
    /// In the system prompt, and in messages that have no call or result.
    AwayFromTools,
    Anywhere,
}

/// How a model's tokenizer compares with the one of OpenAI's that stands in for it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tokenizer {
    pub vocabulary: &'static str,
    /// Whether that is the model's own.
    pub is_own: bool,
    pub percent: u64,
    /// Whether each digit is a token, where o200k takes three at a time.
    pub splits_digits: bool,
}

/// The tokens that a model's template puts around text.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Rates {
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
    /// The built-in tools that cost much more than that, by how their type starts.
    pub toolsets: &'static [(&'static str, u64)],
    pub schema: u64,
    /// The bytes of an encrypted blob that are not its text.
    pub envelope: u64,
}

/// How a model is shown a tool's definition.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ToolStyle {
    TypeScript,
    Json,
    /// Only the names and strings in it are paid for.
    Words,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum ImagePrice {
    /// OpenAI's tiles of 512 pixels.
    Tiles {
        base: u64,
        tile: u64,
    },
    /// OpenAI's patches of 32 pixels. `has_low` says whether low detail makes them fewer.
    Patches {
        percent: u64,
        most: u64,
        has_low: bool,
    },
    /// Claude's patches of 28 pixels, once the longer side fits `edge`.
    SmallPatches {
        edge: u64,
        most: u64,
    },
    /// Gemini's crops, whose size follows the image's.
    Crops,
    /// Gemini's steps, by the resolution that the part asks for.
    Steps,
    Flat(u64),
}

/// What a compaction does to the signed thinking that it keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ThinkingBinding {
    /// Signatures cover all that came before, so the thinking must be removed.
    Bound,
    /// It stays valid, or the request has the provider drop what does not.
    Free,
    /// The model is not named, or its name does not tell.
    Unknown,
}
