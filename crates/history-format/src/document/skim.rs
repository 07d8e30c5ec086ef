//! Reads a well-formed file in one pass: each message is checked, split and surveyed together.
//!
//! It gives up on anything unusual, and the general reader then finds the error or the odd shape.

use std::ops::Range;

use serde::Deserialize;
use serde_json::{Deserializer, value::RawValue};

use super::detect::Survey;
use crate::json::{Json, Object};
use crate::request::{is_body, list_keys};

#[derive(Default)]
pub(crate) struct Skim {
    pub spans: Vec<Range<usize>>,
    /// Unless it was put off.
    pub survey: Option<Survey>,
    /// The array that holds the messages, unless they come one a line. What follows it is unread.
    pub list: Option<Range<usize>>,
}

/// When to look into the messages for their format. It costs least while they are being split,
/// but is wasted on those that were seen in an earlier request.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Surveying {
    Now,
    Later,
}

pub(crate) fn skim(text: &str, surveying: Surveying) -> Option<Skim> {
    let survey = || (surveying == Surveying::Now).then(Survey::default);
    let start = || Cursor { text, at: 0, skim: Skim { survey: survey(), ..Skim::default() } };
    start().list().or_else(|| start().lines())
}

struct Cursor<'a> {
    text: &'a str,
    at: usize,
    skim: Skim,
}

impl<'a> Cursor<'a> {
    fn list(mut self) -> Option<Skim> {
        if self.eat('{').is_some() {
            loop {
                let key = self.value()?.text();
                self.eat(':')?;
                if list_keys().any(|known| known == key) {
                    break;
                }
                self.value()?;
                self.eat(',')?;
            }
        }
        self.eat('[')?;
        let start = self.at - 1;
        self.message()?;
        while self.eat(',').is_some() {
            self.message()?;
        }
        self.eat(']')?;
        Some(Skim { list: Some(start..self.at), ..self.skim })
    }

    fn lines(mut self) -> Option<Skim> {
        while !self.rest().is_empty() {
            self.message()?;
        }
        Some(self.skim)
    }

    fn message(&mut self) -> Option<()> {
        let message = Object::starting(self.rest()).filter(|object| !is_body(object))?;
        let span = message.json.span_in(self.text);
        self.at = span.end;
        if let Some(survey) = &mut self.skim.survey {
            survey.add(self.skim.spans.len(), message);
        }
        self.skim.spans.push(span);
        Some(())
    }

    fn value(&mut self) -> Option<Json<'a>> {
        let raw = <&RawValue>::deserialize(&mut Deserializer::from_str(self.rest())).ok()?;
        self.at = Json(raw.get()).span_in(self.text).end;
        Some(Json(raw.get()))
    }

    fn eat(&mut self, token: char) -> Option<()> {
        self.at = self.text.len() - self.rest().strip_prefix(token)?.len();
        Some(())
    }

    fn rest(&self) -> &'a str {
        self.text[self.at..].trim_start_matches([' ', '\n', '\t', '\r'])
    }
}
