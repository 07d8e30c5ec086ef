//! Divides messages into passages, and writes those with who said them.

use history_core::{Budget, Editor, MessageLike, Part, Role};

use super::Archive;
use crate::citation::handle_of;
use crate::{Policy, View, harness, secrets, shrink::as_displayed, text};

/// A passage ends at the first break after this many bytes.
const LENGTH: usize = 320;

/// Only this much of a longer text is searched, so that one huge result cannot slow every turn.
const LONGEST_TEXT: usize = 64 << 10;

#[derive(Clone, Debug)]
pub(super) struct Passage {
    /// The position of its message in the history.
    pub position: u64,
    /// Its number in that message, and whether it is the last there.
    pub index: usize,
    is_last: bool,
    pub is_users: bool,
    /// The words that introduce it.
    source: String,
    pub text: String,
}

impl Passage {
    /// Whether `text` quotes it, however that is indented.
    pub fn is_in(&self, text: &str) -> bool {
        self.text.lines().all(|line| text.contains(line.trim()))
    }
}

impl<M: MessageLike + Send + Sync> Policy<M> {
    pub(super) async fn passages_at(
        &self,
        position: u64,
        archive: &dyn Archive<M>,
        editor: &dyn Editor<M>,
        budget: Budget,
    ) -> Vec<Passage> {
        let Some(message) = archive.read(position).await else { return Vec::new() };
        let handle = handle_of(&message, usize::try_from(position).unwrap_or(usize::MAX));
        // It takes the message before to tell whether this one is the user's or a tool's output.
        let mut view = View::new();
        if message.role() == Role::User && position > 0 {
            view.extend(archive.read(position - 1).await);
        }
        self.admit(&mut view, message, editor, budget);
        let Some(message) = view.newest() else { return Vec::new() };

        let keeps_secrets = self.recall.is_some_and(|settings| settings.keeps_secrets);
        let mut passages = Vec::new();
        for part in message.parts() {
            let (source, text) = match (message.role(), part) {
                (Role::User, Part::Text(text)) => ("User said", &*harness::persons_words(text)),
                (Role::Assistant, Part::Text(text)) => ("Assistant said", text),
                (_, Part::Result { text, .. }) => ("A tool returned", text),
                _ => continue,
            };
            let is_users = matches!((message.role(), part), (Role::User, Part::Text(_)));
            let source = format!("{source} [{handle}]");
            let text = as_displayed(&text[..text.floor_char_boundary(LONGEST_TEXT)]);
            // A key spans several passages, and only the first would show what it is.
            let text = if keeps_secrets { (*text).into() } else { secrets::masked(&text) };
            for piece in pieces(&text) {
                let (index, source) = (passages.len(), source.clone());
                passages.push(Passage {
                    position,
                    index,
                    is_last: false,
                    is_users,
                    source,
                    text: piece,
                });
            }
            passages.last_mut().into_iter().for_each(|last| last.is_last = true);
        }
        passages
    }
}

fn pieces(text: &str) -> Vec<String> {
    let mut pieces: Vec<String> = Vec::new();
    for sentence in text::sentences(text) {
        match pieces.last_mut() {
            Some(last) if last.len() < LENGTH || sentence.trim().is_empty() => *last += sentence,
            _ => pieces.push(sentence.into()),
        }
    }
    pieces
}

/// In the order in which they were said, one entry for each message, with its gaps marked.
pub(super) fn lines(passages: &[Passage]) -> String {
    let mut passages = Vec::from_iter(passages);
    passages.sort_by_key(|passage| (passage.position, passage.index));
    let entry = |same: &[&Passage]| {
        let (mut text, mut next) = (String::new(), 0);
        for passage in same {
            text.extend([if passage.index > next { " […] " } else { "" }, &passage.text]);
            next = passage.index + 1;
        }
        let end = if same.last().is_some_and(|last| last.is_last) { "" } else { " […]" };
        format!("- {}: {}{end}", same[0].source, text::indented(&text))
    };
    let is_same = |a: &&Passage, b: &&Passage| (a.position, &a.source) == (b.position, &b.source);
    Vec::from_iter(passages.chunk_by(is_same).map(entry)).join("\n")
}
