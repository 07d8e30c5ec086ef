//! Reads a well-formed file in one pass: each message is checked, split and surveyed together.
//!
//! It gives up on anything unusual, and the general reader then finds the error or the odd shape.

use std::ops::Range;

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

/// Given a message's index and the text from its start on, tells its length if it is known to be
/// the same as in an earlier reading.
pub(crate) type Recognize<'a> = &'a dyn Fn(usize, &str) -> Option<usize>;

/// Surveying costs least while the messages are being split. But with `recognize` most of them
/// are not even parsed, so it is put off.
pub(crate) fn skim(text: &str, recognize: Option<Recognize<'_>>) -> Option<Skim> {
    let skim = || Skim { survey: recognize.is_none().then(Survey::default), ..Skim::default() };
    let start = || Cursor { text, at: 0, recognize, skim: skim() };
    start().list().or_else(|| start().lines())
}

struct Cursor<'a> {
    text: &'a str,
    at: usize,
    recognize: Option<Recognize<'a>>,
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
        let (index, rest) = (self.skim.spans.len(), self.rest());
        let json = match self.recognize.and_then(|recognize| rest.get(..recognize(index, rest)?)) {
            Some(known) => Json(known),
            None => {
                let message = Object::starting(rest).filter(|object| !is_body(object))?;
                let json = message.json;
                if let Some(survey) = &mut self.skim.survey {
                    survey.add(index, message);
                }
                json
            }
        };
        let span = json.span_in(self.text);
        self.at = span.end;
        self.skim.spans.push(span);
        Some(())
    }

    fn value(&mut self) -> Option<Json<'a>> {
        let value = Json::sequence(self.rest()).next()?.ok()?;
        self.at = value.span_in(self.text).end;
        Some(value)
    }

    fn eat(&mut self, token: char) -> Option<()> {
        self.at = self.text.len() - self.rest().strip_prefix(token)?.len();
        Some(())
    }

    fn rest(&self) -> &'a str {
        self.text[self.at..].trim_start_matches([' ', '\n', '\t', '\r'])
    }
}
