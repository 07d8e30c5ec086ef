//! Reads a family and a version from a name such as `us.anthropic.claude-opus-4-5-20251101-v1:0`.

/// Major and minor.
pub(super) type Version = (u32, u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Gpt,
    /// OpenAI's o1, o3 and o4.
    OSeries,
    Claude,
    Gemini,
    Gemma,
    Mistral,
    Qwen,
    Other,
}

#[derive(Clone, Debug)]
pub(super) struct Name {
    /// In lower case, and empty if none was given.
    pub text: String,
    pub family: Family,
    pub version: Option<Version>,
    /// Where the word that tells the family starts.
    start: usize,
}

/// The word that tells a family, and the version of a name that has none. The first match holds.
const MARKS: &[(&str, Family, Option<Version>)] = &[
    ("claude", Family::Claude, None),
    ("gemini-flash-latest", Family::Gemini, Some((3, 0))),
    ("gemini-flash-lite-latest", Family::Gemini, Some((3, 0))),
    ("gemini-pro-latest", Family::Gemini, Some((3, 0))),
    ("gemini", Family::Gemini, None),
    ("gemma", Family::Gemma, None),
    ("qwen", Family::Qwen, None),
    ("qwq", Family::Qwen, None),
    ("mistral", Family::Mistral, None),
    ("ministral", Family::Mistral, None),
    ("magistral", Family::Mistral, None),
    ("devstral", Family::Mistral, None),
    ("codestral", Family::Mistral, None),
    ("mixtral", Family::Mistral, None),
    ("pixtral", Family::Mistral, None),
    ("voxtral", Family::Mistral, None),
    ("gpt-audio", Family::Gpt, Some((4, 1))),
    ("gpt-realtime", Family::Gpt, Some((4, 1))),
    ("computer-use-preview", Family::Gpt, Some((4, 1))),
    ("codex-mini", Family::OSeries, Some((4, 0))),
    ("chat-latest", Family::Gpt, Some((5, 0))),
];

impl Name {
    /// An empty `text` stands for an unknown model of the `usual` family.
    pub fn parse(text: &str, usual: Family) -> Self {
        let text = text.to_ascii_lowercase();
        let marked = || {
            MARKS.iter().find_map(|(mark, family, implied)| {
                let start = text.find(mark)?;
                Some((*family, implied.or_else(|| version(&text[start + mark.len()..])), start))
            })
        };
        let unknown = (if text.is_empty() { usual } else { Family::Other }, None, 0);
        let (family, version, start) = openai(&text).or_else(marked).unwrap_or(unknown);
        Self { text, family, version, start }
    }

    /// The name without what a gateway or a cloud has put ahead of it.
    pub fn stem(&self) -> &str {
        &self.text[self.start..]
    }

    /// The API's name for a model that ChatGPT calls `gpt-4-1` or `gpt-5-2-thinking`.
    #[cfg(feature = "catalog")]
    pub fn in_openai_api(&self) -> Option<String> {
        let (major, minor) = self.version.filter(|_| self.family == Family::Gpt)?;
        let name = self.stem().trim_end_matches("-thinking").trim_end_matches("-instant");
        Some(name.replacen(&format!("gpt-{major}-{minor}"), &format!("gpt-{major}.{minor}"), 1))
    }

    /// What follows the last slash, as in `openrouter/acme/house-7`.
    pub fn without_gateway(&self) -> &str {
        self.text.rsplit('/').next().unwrap_or_default()
    }
}

/// OpenAI's marks are common in other makers' names, so a version must follow them at once.
fn openai(text: &str) -> Option<(Family, Option<Version>, usize)> {
    let numbered = |start: usize, mark: &str, family, least| {
        let rest = text[start..].strip_prefix(mark)?;
        let version = version(rest).filter(|_| rest.starts_with(|c: char| c.is_ascii_digit()))?;
        (version.0 >= least).then_some((family, Some(version), start))
    };
    let mut words = [0].into_iter().chain(text.match_indices(['/', ':']).map(|(at, _)| at + 1));
    let gpt = text.find("gpt-").and_then(|start| numbered(start, "gpt-", Family::Gpt, 3));
    gpt.or_else(|| words.find_map(|start| numbered(start, "o", Family::OSeries, 1)))
}

/// The first number and the one joined to it. Longer runs of digits are dates.
fn version(name: &str) -> Option<Version> {
    let mut words = name.split(['-', '.', '@', ':', '_']);
    let major = words.find(|word| word.starts_with(|c: char| c.is_ascii_digit()))?;
    let number = |word: &str| word.parse().ok().filter(|_| word.len() <= 2);
    match major.trim_end_matches('o') {
        // Azure's name for 3.5.
        "35" => Some((3, 5)),
        major => Some((number(major)?, words.next().and_then(number).unwrap_or(0))),
    }
}
