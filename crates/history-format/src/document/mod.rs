//! A conversation as a file holds it: where its messages lie, and how to write others in their place.

mod clue;
mod counts;
mod detect;
mod provider;
mod read;
mod resend;
mod skim;

use std::{borrow::Cow, ops::Range, sync::OnceLock};

use history_core::{Message, Time};

use crate::json::{Json, Object, join, one_line};
use crate::request::{is_system, list_key};
use crate::{Codec, Error, Format, Place, Request, text};
pub use counts::Counts;
use detect::Survey;
pub use resend::Overlap;

/// One conversation: an array, one message a line, a lone message or a request body.
///
/// It holds the text once and decodes nothing until asked, so a long history costs little more
/// than reading it.
///
/// ```
/// use history_format::{Document, Format};
///
/// let body = r#"{"system":"Be brief.","messages":[{"role":"user","content":"Hi"}]}"#;
/// let document = Document::parse(body)?;
/// assert_eq!((document.detect()?, document.len()), (Format::Anthropic, 1));
/// assert_eq!(document.write(document.messages()).trim_end(), body);
/// # Ok::<(), history_format::Error>(())
/// ```
#[derive(Clone, Default, derive_more::Debug)]
#[debug("Document {{ len: {}, request: {request:?}, .. }}", self.len())]
pub struct Document {
    text: String,
    spans: Vec<Range<usize>>,
    /// One for each message, or none at all.
    times: Vec<Option<Time>>,
    shape: Shape,
    /// The line of the file on which `text` starts, if it is from one.
    first_line: Option<usize>,
    request: Request,
    is_body: bool,
    format: Option<Format>,
    survey: OnceLock<Survey>,
}

/// How the messages were laid out.
#[derive(Clone, Default)]
enum Shape {
    /// They came one by one, from no file.
    #[default]
    Loose,
    Lines,
    /// An array, at this span.
    Array(Range<usize>),
    /// A string that stands for one user's message, which is the whole of `text`.
    Prompt,
}

impl Document {
    /// Reads one conversation, in UTF-8 or UTF-16. Input with nothing in it has no messages.
    ///
    /// # Errors
    ///
    /// If it is not JSON, is cut off, passes a limit or holds several conversations.
    pub fn parse(bytes: impl Into<Vec<u8>>) -> Result<Self, Error> {
        Self::from_text(text::decode(bytes.into())?, 1)
    }

    /// Reads a file with one conversation a line, an array of them, or else one conversation.
    ///
    /// # Errors
    ///
    /// As [`parse`](Self::parse), or if conversations and lone messages are mixed.
    pub fn parse_many(bytes: impl Into<Vec<u8>>) -> Result<Vec<Self>, Error> {
        Self::many_from_text(text::decode(bytes.into())?)
    }

    /// Messages that came one by one, each as JSON. They are written as an array.
    pub fn from_messages(messages: Vec<String>) -> Self {
        let mut document = Self::default();
        document.text.reserve(messages.iter().map(String::len).sum());
        document.spans = messages.into_iter().map(|json| document.append(&json)).collect();
        document
    }

    /// How many messages it has.
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// The message at `index`, as it was written.
    pub fn get(&self, index: usize) -> Option<&str> {
        (index < self.len()).then(|| self.json(index))
    }

    fn json(&self, index: usize) -> &str {
        &self.text[self.spans[index].clone()]
    }

    /// Each message, as it was written.
    pub fn messages(&self) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator {
        (0..self.len()).map(|index| self.json(index))
    }

    /// Says when each message was written, oldest first. The times are never written as JSON.
    ///
    /// A message that `times` has `None` for, or does not reach, gets the time of the one before it.
    pub fn set_times(&mut self, times: impl IntoIterator<Item = Option<Time>>) {
        let (mut times, mut latest) = (times.into_iter().fuse(), None);
        let next = |_| {
            latest = times.next().flatten().or(latest);
            latest
        };
        self.times = (0..self.len()).map(next).collect();
    }

    /// When the message at `index` was written, if that [was set](Self::set_times).
    pub fn time(&self, index: usize) -> Option<Time> {
        *self.times.get(index)?
    }

    /// Where the message at `index` starts. It counts lines, so keep it for errors.
    pub fn place(&self, index: usize) -> Place {
        let line = self.first_line.zip(self.spans.get(index));
        let line =
            line.map(|(first, at)| first - 1 + text::line_at(self.text.as_bytes(), at.start));
        Place { line, column: None, message: Some(index + 1) }
    }

    /// The body around the messages. It is empty if they came without one.
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// Puts the messages in another body. From now on they are written in it.
    ///
    /// Its [system messages](Request::system_messages) follow those that the document starts
    /// with. One whose text is there already is not added again.
    pub fn set_request(&mut self, mut request: Request) {
        let has_system = !request.system_messages.is_empty();
        let own = self.messages().take_while(|json| has_system && is_system(Json(json))).count();
        let system = request.system_messages_beside(self.messages().take(own));
        request.system_messages.clear();
        (self.request, self.is_body) = (request, true);
        if system.is_empty() {
            return;
        }
        let spans = Vec::from_iter(system.iter().map(|json| self.append(json)));
        self.spans.splice(own..own, spans);
        if !self.times.is_empty() {
            self.times.splice(own..own, vec![None; system.len()]);
        }
        (self.shape, self.survey) = Default::default();
    }

    fn starts_with_system(&self) -> bool {
        self.get(0).is_some_and(|first| is_system(Json(first)))
    }

    fn append(&mut self, json: &str) -> Range<usize> {
        self.text += json;
        self.text.len() - json.len()..self.text.len()
    }

    /// Settles the format, so that it is not detected. It decides the field that the messages are
    /// written in if the request has none.
    pub fn set_format(&mut self, format: Format) {
        self.format = Some(format);
    }

    /// Tells the format from the messages or, where several would read them, from the request.
    ///
    /// # Errors
    ///
    /// If the messages are of different formats.
    pub fn detect(&self) -> Result<Format, Error> {
        self.format.map_or_else(|| detect::format(self, self.survey()), Ok)
    }

    /// The format that the messages must be in, whatever request they are put in. Where
    /// [`detect`](Self::detect) would go by the request or fall back on a default, as for messages
    /// with only a role and a text, this is `None`.
    ///
    /// # Errors
    ///
    /// If the messages are of different formats.
    pub fn claim(&self) -> Result<Option<Format>, Error> {
        detect::claim(self, self.survey())
    }

    /// Makes sure that nothing in it, the request included, speaks against `format`.
    ///
    /// # Errors
    ///
    /// If a message or the request is one that only another provider would have.
    pub fn check_format(&self, format: Format) -> Result<(), Error> {
        detect::check(self, self.survey(), format)
    }

    /// Makes sure that every message can be decoded, at a small part of the cost.
    ///
    /// # Errors
    ///
    /// With the first that cannot.
    pub fn validate(&self, format: Format) -> Result<(), Error> {
        (0..self.survey().readable_from(format).unwrap_or(self.len())).try_for_each(|index| {
            format.read(self.json(index)).map(drop).map_err(|error| error.at(self.place(index)))
        })
    }

    /// Decodes and counts every message.
    ///
    /// # Errors
    ///
    /// With the first that cannot be read.
    pub fn decode(&self, codec: &Codec) -> Result<Vec<Message>, Error> {
        (0..self.len()).map(|index| self.decode_at(index, codec)).collect()
    }

    /// Decodes and counts only the message at `index`.
    ///
    /// # Errors
    ///
    /// If there is none, or it cannot be read. The error has the message's [place](Self::place).
    pub fn decode_at(&self, index: usize, codec: &Codec) -> Result<Message, Error> {
        let json = self.get(index).unwrap_or_default();
        let mut message = codec.decode(json).map_err(|error| error.at(self.place(index)))?;
        message.time = self.time(index);
        Ok(message)
    }

    /// `messages`, each of them JSON, in the shape that its own came in, with a final newline.
    pub fn write(&self, messages: impl IntoIterator<Item = impl AsRef<str>>) -> String {
        match self.shape {
            Shape::Lines if !self.is_body => {
                let text = join(messages, "\n");
                if text.is_empty() { text } else { text + "\n" }
            }
            _ => self.value(messages),
        }
    }

    /// Like [`write`](Self::write), but as one line of JSON Lines, with no newline. Only the space
    /// between tokens is removed, and messages that came one a line become an array.
    pub fn write_line(&self, messages: impl IntoIterator<Item = impl AsRef<str>>) -> String {
        one_line(&self.value(messages))
    }

    fn survey(&self) -> &Survey {
        self.survey.get_or_init(|| {
            let mut survey = Survey::default();
            for (index, json) in self.messages().enumerate() {
                survey.add(index, Object::parse(json).unwrap_or_default());
            }
            survey
        })
    }

    /// `messages` as one JSON value, with a final newline. Each is copied only once.
    fn value(&self, messages: impl IntoIterator<Item = impl AsRef<str>>) -> String {
        let messages = Vec::from_iter(messages);
        let mut messages = Vec::from_iter(messages.iter().map(AsRef::as_ref));
        let (open, between, close) = match (&self.shape, &messages[..], &self.spans[..]) {
            (_, [], _) => ("[", Cow::from(""), "]"),
            (Shape::Prompt, [only], _) if *only == self.text => {
                messages = vec![Json(&self.text).get("content").0];
                ("", "".into(), "")
            }
            (Shape::Array(list), _, spans @ ([first, .., last] | [first @ last])) => {
                let open = &self.text[list.start..first.start];
                let between = match spans.get(1) {
                    Some(second) => self.text[first.end..second.start].into(),
                    None => open.replace('[', ",").into(),
                };
                (open, between, &self.text[last.end..list.end])
            }
            _ if self.is_body => ("[", ",".into(), "]"),
            _ => ("[\n", ",\n".into(), "\n]"),
        };
        let (before, after) = if self.is_body { self.around_list() } else { Default::default() };
        let list = messages.into_iter().flat_map(|message| [&*between, message]).skip(1);
        Vec::from_iter([&*before, open].into_iter().chain(list).chain([close, after, "\n"]))
            .concat()
    }

    /// The text of the request before its list of messages, and the text after that.
    fn around_list(&self) -> (Cow<'_, str>, &str) {
        let body = self.request.object();
        let usual = || self.detect().unwrap_or(Format::Chat).layout().list_key;
        body.around(list_key(&body).ok().flatten().unwrap_or_else(usual))
    }
}
