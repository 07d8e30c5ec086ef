//! Stores with faults, which the checks must find.

use std::{ops::RangeInclusive, time::SystemTime};

use history_source::store::*;
use history_source::time::Time;
use history_source::{Order, PageSource, async_trait};

use crate::say;

/// No fault of the store: another writer replaces the last message just before each read.
const OVERTAKEN: &str = "being overtaken";

/// A store with the fault that the check of this name is there to find.
struct Flawed(MemoryStore, &'static str);

#[async_trait]
impl Store for Flawed {
    async fn append(&self, name: &str, mut batch: Batch) -> Result<Appended, StoreError> {
        match self.1 {
            "repeating a key" => batch.key = None,
            "expecting a state" => batch.expected = None,
            "repeating an id" => batch.entries.iter_mut().for_each(|entry| entry.id = None),
            "numbering ids after an undo" => batch = batch.with_undone(0, 0),
            "keeping to an owner" => batch.owner = batch.owner.map(|it| it.to_lowercase()),
            "keeping formats" => batch.entries.iter_mut().for_each(|it| it.format = None),
            "keeping times" => {
                batch.entries.iter_mut().for_each(|it| it.time = it.time.and(Time::new(0, 0)))
            }
            "giving times" => {
                batch.entries.iter_mut().for_each(|it| it.time = it.time.or(Time::new(0, 0)))
            }
            _ => {}
        }
        self.0.append(name, batch).await
    }
    async fn state(&self, name: &str) -> Result<Option<State>, StoreError> {
        self.0.state(name).await
    }
    async fn read(&self, name: &str, at: RangeInclusive<u64>) -> Result<Vec<Stored>, StoreError> {
        if self.1 == OVERTAKEN {
            let seen = self.0.state(name).await?.unwrap();
            self.0.undo(name, &seen, seen.messages - 1, "").await?;
            self.0.append(name, say("new")).await?;
        }
        let mut read = self.0.read(name, at).await?;
        if self.1 == "appending and reading" {
            read.iter_mut().for_each(|stored| stored.json = stored.json.trim().into());
        }
        Ok(read)
    }
    async fn get(&self, name: &str, id: &str) -> Result<Option<Stored>, StoreError> {
        self.0.get(name, id).await
    }
    async fn find(&self, name: &str, words: &Words, most: usize) -> Result<Vec<u64>, StoreError> {
        let mut found = self.0.find(name, words, most).await?;
        if self.1 == "finding words" {
            found.reverse();
        }
        Ok(found)
    }
    async fn save(&self, name: &str, seen: &State, checkpoint: &str) -> Result<bool, StoreError> {
        let newest = self.0.state(name).await?.filter(|_| self.1 == "saving checkpoints");
        self.0.save(name, newest.as_ref().unwrap_or(seen), checkpoint).await
    }
    async fn vectors(
        &self,
        name: &str,
        at: RangeInclusive<u64>,
    ) -> Result<Vec<Vector>, StoreError> {
        self.0.vectors(name, at).await
    }
    async fn save_vectors(
        &self,
        name: &str,
        seen: &State,
        mut vectors: Vec<Vector>,
    ) -> Result<bool, StoreError> {
        let now = self.0.state(name).await?.filter(|_| self.1 == "removing vectors");
        if self.1 == "keeping vectors" {
            vectors.truncate(1);
        }
        self.0.save_vectors(name, now.as_ref().unwrap_or(seen), vectors).await
    }
    async fn list(&self, after: &str, limit: usize) -> Result<Vec<Listed>, StoreError> {
        self.0.list(after, limit).await
    }
    async fn info(&self, name: &str) -> Result<Option<Info>, StoreError> {
        let mut info = self.0.info(name).await?;
        if let Some(info) = info.as_mut().filter(|_| self.1 == "knowing a fork's origin") {
            info.forked_at = 0;
        }
        Ok(info)
    }
    async fn recent(&self, owner: &str, listing: &Listing) -> Result<Vec<Info>, StoreError> {
        let first = Listing::first(listing.limit);
        self.0.recent(owner, if self.1 == "listing an owner's" { &first } else { listing }).await
    }
    async fn relatives(&self, name: &str) -> Result<Vec<Relative>, StoreError> {
        let mut relatives = self.0.relatives(name).await?;
        if self.1 == "finding relatives" {
            relatives.iter_mut().for_each(|it| it.shared = it.info.forked_at);
        }
        Ok(relatives)
    }
    async fn find_owned(
        &self,
        owner: &str,
        words: &Words,
        most: usize,
    ) -> Result<Vec<(String, u64)>, StoreError> {
        let owner =
            if self.1 == "searching an owner's" { owner.trim_end_matches(" 2") } else { owner };
        self.0.find_owned(owner, words, most).await
    }
    async fn label(&self, name: &str, seen: &State, label: Label) -> Result<bool, StoreError> {
        let ignores_serial = match label {
            Label::MessageMetadata { .. } => self.1 == "labelling a message",
            _ => self.1 == "labelling a conversation",
        };
        let any = State::default();
        self.0.label(name, if ignores_serial { &any } else { seen }, label).await
    }
    async fn delete_owned(&self, owner: &str) -> Result<u64, StoreError> {
        if self.1 == "erasing an owner's" {
            self.0.delete_owned(&format!("{owner} ")).await?;
        }
        self.0.delete_owned(owner).await
    }
    async fn delete_idle(&self, since: SystemTime) -> Result<u64, StoreError> {
        self.0.delete_idle(if self.1 == "expiring" { SystemTime::now() } else { since }).await
    }
    async fn delete(&self, name: &str) -> Result<bool, StoreError> {
        self.0.delete(name).await
    }
    async fn fork(&self, from: &str, to: &str, start: &State) -> Result<(), StoreError> {
        let all = State::new(start.serial, u64::MAX);
        self.0.fork(from, to, if self.1 == "forking" { &all } else { start }).await
    }
    async fn undo(
        &self,
        name: &str,
        seen: &State,
        keep: u64,
        checkpoint: &str,
    ) -> Result<bool, StoreError> {
        let (now, mut seen) = (self.0.state(name).await?.unwrap_or_default(), seen.clone());
        match self.1 {
            "undoing" => seen.messages = now.messages,
            "refusing around an undo" => seen.revision = now.revision,
            _ => {}
        }
        self.0.undo(name, &seen, keep, checkpoint).await
    }
    async fn redact(
        &self,
        name: &str,
        seen: &State,
        position: u64,
        mut entry: Entry,
        checkpoint: &str,
    ) -> Result<bool, StoreError> {
        let (now, mut seen) = (self.0.state(name).await?.unwrap_or_default(), seen.clone());
        match self.1 {
            "redacting" => entry.text.push_str(" secret"),
            "refusing around a redaction" => seen.serial = now.serial,
            _ => {}
        }
        self.0.redact(name, &seen, position, entry, checkpoint).await
    }
}

#[tokio::test]
async fn the_checks_find_faults() {
    let checks = [
        "appending and reading",
        "repeating an id",
        "repeating a key",
        "expecting a state",
        "saving checkpoints",
        "forking",
        "keeping times",
        "giving times",
        "keeping formats",
        "finding words",
        "undoing",
        "numbering ids after an undo",
        "refusing around an undo",
        "redacting",
        "refusing around a redaction",
        "keeping vectors",
        "removing vectors",
        "expiring",
        "labelling a conversation",
        "labelling a message",
        "keeping to an owner",
        "listing an owner's",
        "searching an owner's",
        "erasing an owner's",
        "knowing a fork's origin",
        "finding relatives",
    ];
    for check in checks {
        let violation = conformance::run(Flawed(MemoryStore::new(), check)).await.unwrap_err();
        assert_eq!(violation.check, check, "{violation}");
    }
}

#[tokio::test]
async fn a_page_is_refused_if_an_undo_comes_while_it_is_read() {
    let store = Flawed(MemoryStore::new(), OVERTAKEN);
    store.append("c", say("old")).await.unwrap();
    let error = StoreSource::new(store, "c").page(Order::OldestFirst, None).await.unwrap_err();
    assert!(format!("{error:?}").contains("while it was read"), "{error:?}");
}
