//! Adds messages, one by one or from a source, and only such as the conversation can read.

use history_core::Message;
use history_format::{Document, Format};
use history_source::store::{Appended, Batch, Entry};
use history_source::{Loader, Order, Record};

use super::checkpoint::{Checkpoint, Followed};
use super::format::{agree, claim, reader};
use super::{Conversation, search::searchable};
use crate::Error;

/// How many of a source's messages are stored at once.
const BATCH: usize = 1024;

impl Conversation {
    /// Stores one message, given as JSON, and returns its id. It is durable on return.
    ///
    /// A message with an `"id"` can be pushed again, which changes nothing. One without is given
    /// an id, and is a new message each time.
    ///
    /// # Errors
    ///
    /// If it is not a message in the conversation's format, its id belongs to other content, or
    /// the store fails.
    pub async fn push(&self, message: impl ToString) -> Result<String, Error> {
        let ids = self.push_all([message], None).await?.ids;
        Ok(ids.into_iter().next().unwrap_or_default())
    }

    /// Stores all of `messages` or none. With a `key`, pushing them again changes nothing even if
    /// they have no ids.
    ///
    /// # Errors
    ///
    /// As [`push`](Self::push), or if the key was used for other messages.
    pub fn push_all<M: IntoIterator<Item: ToString>>(
        &self,
        messages: M,
        key: Option<&str>,
    ) -> impl Future<Output = Result<Appended, Error>> + Send + use<'_, M> {
        let records = messages.into_iter().map(|message| Record::new(None, message.to_string()));
        let (records, key) = (Vec::from_iter(records), key.map(String::from));
        async move { Ok(self.append(records, key, |_| None).await?.0) }
    }

    /// Stores what `loader` reads that an earlier call with the same `source` name did not, and
    /// returns how many messages were new. The first call reads it all.
    ///
    /// A message without an id is given `source` and its number, as in `slack-17`. So after an
    /// error or a crash, calling it again stores nothing twice.
    ///
    /// # Errors
    ///
    /// As [`push`](Self::push), or if the source fails. What was stored until then stays.
    pub async fn catch_up(&self, source: &str, loader: &Loader) -> Result<usize, Error> {
        let (before, mut reader) = match self.load().await?.1.sources.remove(source) {
            Some(Followed { messages, position }) => (messages, loader.reader_at(position)),
            None => (0, loader.reader(Order::OldestFirst)),
        };
        let (mut messages, mut added) = (before, 0);
        loop {
            let mut records = Vec::new();
            while records.len() < BATCH
                && let Some(record) = reader.next().await?
            {
                records.push(record);
            }
            let len = records.len();
            let name = |index| Some(format!("{source}-{}", messages + 1 + index as u64));
            added += self.append(records, None, name).await?.0.added;
            messages += len as u64;
            if len < BATCH {
                break;
            }
        }
        let followed = Followed { messages, position: reader.position() };
        self.update(|_, checkpoint| {
            let old = checkpoint.sources.insert(source.into(), followed.clone());
            old.map_or(0, |old| old.messages) < messages
        })
        .await?;
        tracing::debug!(conversation = self.name, source, added, "caught up");
        Ok(added)
    }

    /// `name` may give an id, by its index, to a message that has none. They come back uncounted.
    pub(super) async fn append(
        &self,
        records: Vec<Record>,
        key: Option<String>,
        name: impl Fn(usize) -> Option<String>,
    ) -> Result<(Appended, Vec<Message>), Error> {
        if records.is_empty() {
            return Ok(Default::default());
        }
        let head = self.store.head(&self.name).await?.unwrap_or_default();
        // A checkpoint that cannot be read is no reason to turn a message away.
        let recorded = Checkpoint::read(&head).map(|checkpoint| checkpoint.format()).ok();
        let (ids, jsons): (Vec<_>, Vec<_>) = records.into_iter().map(|it| (it.id, it.json)).unzip();
        let known = self.known(recorded.flatten())?;
        // A format that is named overrules detection, and is recorded where that would go wrong.
        let told = match (self.compactor.format, claim(jsons.clone())) {
            (Some(named), claimed) => (!matches!(claimed, Ok(None))).then_some(named),
            (None, claimed) => claimed?,
        };
        let codec = reader(agree(known, told)?);
        let mut messages = Document::from_messages(jsons).decode(&codec)?;

        let new_format = told.filter(|_| recorded == Some(None));
        if let Some(found) = new_format.filter(|_| head.messages > 0) {
            for newest in self.store.read(&self.name, head.messages..=head.messages).await? {
                let is_unreadable = codec.decode(&newest.json).is_err();
                let own = claim(vec![newest.json]).ok().flatten().filter(|_| known.is_none());
                agree(own.or(is_unreadable.then_some(Format::Chat)), Some(found))?;
            }
        }

        let entry = |(index, (message, id)): (usize, (&Message, Option<String>))| {
            let entry = Entry::new(&message.json).with_text(searchable(message));
            let id = id.or_else(|| message.id.clone()).or_else(|| name(index));
            id.into_iter().fold(entry, Entry::with_id)
        };
        let batch = Batch::new(messages.iter().zip(ids).enumerate().map(entry));
        let appended =
            self.store.append(&self.name, key.into_iter().fold(batch, Batch::with_key)).await?;
        messages.iter_mut().zip(&appended.ids).for_each(|(it, id)| it.id = Some(id.clone()));
        if let Some(format) = new_format {
            let noted = self.update(|_, checkpoint| {
                checkpoint.set_format(format);
                true
            });
            // The messages are stored, and to fail now would have them pushed twice.
            if let Err(error) = noted.await {
                tracing::warn!(conversation = self.name, %error, "the format was not noted");
            }
        }
        Ok((appended, messages))
    }
}
