//! The parser of a flag that takes one of a few words.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use history_agent::options::Choice;

pub fn choice<T: Choice + Send + Sync>() -> impl TypedValueParser<Value = T> {
    let words = PossibleValuesParser::new(T::WORDS.iter().map(|(word, _)| word));
    words.try_map(|word| T::from_word(&word).ok_or("it is none of the possible values"))
}
