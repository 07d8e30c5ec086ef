//! What a model's name tells of it.

use crate::Format;

/// A family and a version, read from a name such as `us.anthropic.claude-opus-4-5-20251101-v1:0`.
#[derive(Clone, Debug)]
pub(crate) struct Model {
    /// In lower case, and empty if none was given.
    name: String,
    /// With no name, the family that the format was made for.
    pub family: Family,
    /// Major and minor.
    pub version: Option<(u32, u32)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    Gpt,
    /// OpenAI's o1, o3 and o4.
    OSeries,
    Claude,
    Gemini,
    Other,
}

impl Model {
    pub fn new(format: Format, name: Option<&str>) -> Self {
        let name = name.unwrap_or_default().to_ascii_lowercase();
        let after = |mark: &str| name.split_once(mark).map(|(_, rest)| rest);
        let o_series = name.split(['/', ':']).find_map(|word| {
            word.strip_prefix('o').filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
        });
        let (family, rest) = [
            (Family::Claude, after("claude")),
            (Family::Gemini, after("gemini")),
            (Family::Other, after("gpt-oss").map(|_| "")),
            (Family::Gpt, after("gpt-")),
            (Family::OSeries, o_series),
        ]
        .into_iter()
        .find_map(|(family, rest)| Some((family, rest?)))
        .unwrap_or((if name.is_empty() { format.layout().family } else { Family::Other }, ""));
        Self { version: version(rest), family, name }
    }

    pub fn is(&self, word: &str) -> bool {
        self.name.contains(word)
    }

    pub fn is_openai(&self) -> bool {
        matches!(self.family, Family::Gpt | Family::OSeries)
    }

    /// Whether it is known to be of `family`, in this version or a later one.
    pub fn since(&self, family: Family, version: (u32, u32)) -> bool {
        self.family == family && self.version.is_some_and(|own| own >= version)
    }

    /// Whether it is known to be of `family`, in an earlier version.
    pub fn before(&self, family: Family, version: (u32, u32)) -> bool {
        self.family == family && self.version.is_some_and(|own| own < version)
    }
}

/// The first number and the one joined to it. Longer runs of digits are dates.
fn version(name: &str) -> Option<(u32, u32)> {
    let mut words = name.split(['-', '.', '@', ':', '_']);
    let major = words.find(|word| word.starts_with(|c: char| c.is_ascii_digit()))?;
    let number = |word: &str| word.parse().ok().filter(|_| word.len() == 1);
    match major.trim_end_matches('o') {
        // Azure's name for 3.5.
        "35" => Some((3, 5)),
        major if major.len() <= 2 => {
            Some((major.parse().ok()?, words.next().and_then(number).unwrap_or(0)))
        }
        _ => None,
    }
}
