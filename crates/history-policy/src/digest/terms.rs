//! The words by which a fact is matched to what the talk is about.

use std::collections::HashMap;

use super::{Fact, Note, Source};

/// For each term of a note, 1 if one fact has it, and less as more do.
pub(super) struct Rarity(pub HashMap<String, f32>);

impl Rarity {
    pub fn of(note: &Note) -> Self {
        let mut counts: HashMap<String, f32> = HashMap::new();
        if matches!(note.source, Source::Call { .. }) {
            let facts = note.records.iter().flat_map(|record| &record.facts);
            facts.flat_map(fact_terms).for_each(|term| *counts.entry(term).or_default() += 1.0);
        }
        counts.values_mut().for_each(|count| *count = 1.0 / count.sqrt());
        Self(counts)
    }
}

pub(super) fn fact_terms(fact: &Fact) -> impl Iterator<Item = String> {
    // A key with a capital or a space is data, as in a map from names to ids.
    let key =
        Some(&*fact.key).filter(|key| key.starts_with(char::is_uppercase) || key.contains(' '));
    key.into_iter().chain([&*fact.text]).flat_map(terms)
}

/// Words as two mentions of a thing would share them: lower case, without a plural's ending.
pub(super) fn terms(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() >= 3);
    words.map(|word| word.strip_suffix('s').unwrap_or(word).to_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_gives_terms_only_if_it_is_data() {
        let of = |key: &str| {
            let fact = Fact { key: key.into(), text: "Bolts".into(), lead: false };
            Vec::from_iter(fact_terms(&fact)).join(" ")
        };
        assert_eq!(
            ["name", "Kettle", "desk lamps"].map(of),
            ["bolt", "kettle bolt", "desk lamp bolt"]
        );
    }
}
