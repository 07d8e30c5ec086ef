//! A store that lasts as long as the process.

use std::collections::{BTreeMap, HashMap};
use std::ops::{Bound, RangeInclusive};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;

use super::{Appended, Batch, Entry, Listed, Pending, State, Store, StoreError, Stored, Words};
use super::{
    Vector, check_checkpoint, check_conversation, check_redact, check_undo, check_vectors,
};

type Row = (Stored, Words);

/// A [`Store`] in memory, for tests and short-lived agents. Clones share their conversations.
#[derive(Clone, Default, derive_more::Debug)]
#[debug("MemoryStore {{ .. }}")]
pub struct MemoryStore(Arc<Mutex<All>>);

/// The conversations, by name.
type All = BTreeMap<String, Log>;

#[derive(Default)]
struct Log {
    state: State,
    rows: Vec<Row>,
    by_id: HashMap<String, usize>,
    /// By key: the ids, and the conversation's length after them.
    batches: HashMap<String, (Vec<String>, u64)>,
    /// By position.
    vectors: BTreeMap<u64, Vector>,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    fn lock(&self) -> MutexGuard<'_, All> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn look<T: Default>(&self, name: &str, at: impl FnOnce(&Log) -> T) -> Result<T, StoreError> {
        Ok(self.lock().get(name).map(at).unwrap_or_default())
    }

    /// If `check` agrees, makes the `change` and sets a new serial and checkpoint.
    fn rewrite(
        &self,
        name: &str,
        checkpoint: &str,
        check: impl FnOnce(&State) -> Result<bool, StoreError>,
        change: impl FnOnce(&mut Log),
    ) -> Result<bool, StoreError> {
        let (mut all, mut absent) = (self.lock(), Log::default());
        let log = all.get_mut(name).unwrap_or(&mut absent);
        if !check(&log.state)? {
            return Ok(false);
        }
        change(log);
        log.state = State::new(fastrand::u64(1..), log.rows.len() as u64)
            .with_checkpoint(log.state.revision + 1, Some(checkpoint.to_owned()));
        Ok(true)
    }
}

impl Log {
    fn get(&self, id: &str) -> Option<Stored> {
        self.by_id.get(id).map(|at| self.rows[*at].0.clone())
    }

    fn first(&self, count: u64) -> &[Row] {
        &self.rows[..count.min(self.state.messages) as usize]
    }
}

#[async_trait]
impl Store for MemoryStore {
    async fn append(&self, name: &str, batch: Batch) -> Result<Appended, StoreError> {
        let Some(mut batch) = Pending::new(name, batch)? else { return Ok(Appended::default()) };
        let (mut all, empty) = (self.lock(), Log::default());
        let log = all.get(name).unwrap_or(&empty);
        if let Some((ids, _)) = batch.key().and_then(|key| log.batches.get(key)) {
            batch.repeats(ids)?;
        }
        let last_time = log.rows.last().and_then(|(row, _)| row.time);
        batch.follows(last_time.map(|time| time.offset_minutes()));
        let in_use = batch.ids(log.state.messages).into_iter().filter_map(|id| log.get(&id));
        let (rows, appended) = batch.rows(&log.state, &Vec::from_iter(in_use))?;
        let rows = rows.into_iter().map(|row| (row.stored, row.words.clone())).collect();
        let log = extend(&mut all, name, rows);
        if let Some(key) = batch.key() {
            log.batches.entry(key.into()).or_insert((appended.ids.clone(), log.state.messages));
        }
        Ok(appended)
    }

    async fn state(&self, name: &str) -> Result<Option<State>, StoreError> {
        self.look(name, |log| Some(log.state.clone()))
    }

    async fn read(&self, name: &str, at: RangeInclusive<u64>) -> Result<Vec<Stored>, StoreError> {
        self.look(name, |log| {
            let before = log.first(at.start().saturating_sub(1)).len();
            log.first(*at.end()).iter().skip(before).map(|(row, _)| row.clone()).collect()
        })
    }

    async fn get(&self, name: &str, id: &str) -> Result<Option<Stored>, StoreError> {
        self.look(name, |log| log.get(id))
    }

    async fn find(&self, name: &str, words: &Words, most: usize) -> Result<Vec<u64>, StoreError> {
        self.look(name, |log| {
            let found =
                log.rows.iter().rev().filter(|(_, all)| all.has(words) && !words.is_empty());
            found.take(most).map(|(row, _)| row.position).collect()
        })
    }

    async fn save(&self, name: &str, seen: &State, checkpoint: &str) -> Result<bool, StoreError> {
        check_checkpoint(checkpoint)?;
        match self.lock().get_mut(name).map(|log| &mut log.state) {
            Some(state) if (state.serial, state.revision) == (seen.serial, seen.revision) => {
                state.checkpoint = Some(checkpoint.to_owned());
                state.revision += 1;
                Ok(true)
            }
            _ => Ok(false),
        }
    }

    async fn vectors(
        &self,
        name: &str,
        at: RangeInclusive<u64>,
    ) -> Result<Vec<Vector>, StoreError> {
        self.look(name, |log| {
            let from_start = log.vectors.range(at.start()..).map(|(_, vector)| vector);
            from_start.take_while(|vector| vector.position <= *at.end()).cloned().collect()
        })
    }

    async fn save_vectors(
        &self,
        name: &str,
        seen: &State,
        vectors: Vec<Vector>,
    ) -> Result<bool, StoreError> {
        let mut all = self.lock();
        let Some(log) = all.get_mut(name) else { return Ok(false) };
        let goes_ahead = check_vectors(&log.state, seen, &vectors)?;
        if goes_ahead {
            log.vectors.extend(vectors.into_iter().map(|vector| (vector.position, vector)));
        }
        Ok(goes_ahead)
    }

    async fn list(&self, after: &str, limit: usize) -> Result<Vec<Listed>, StoreError> {
        let listed = |(name, log): (&String, &Log)| Listed::new(name.clone(), log.state.messages);
        let names = (Bound::Excluded(after), Bound::Unbounded);
        Ok(self.lock().range::<str, _>(names).take(limit).map(listed).collect())
    }

    async fn delete(&self, name: &str) -> Result<bool, StoreError> {
        Ok(self.lock().remove(name).is_some())
    }

    async fn fork(&self, from: &str, to: &str, start: &State) -> Result<(), StoreError> {
        check_conversation(to)?;
        start.checkpoint.as_deref().map(check_checkpoint).transpose()?;
        let mut all = self.lock();
        let log = all.get(from);
        let log = log.ok_or_else(|| StoreError::UnknownConversation(from.to_owned()))?;
        if !start.is_of(log.state.serial) {
            return Err(StoreError::Changed);
        }
        if all.contains_key(to) {
            return Err(StoreError::ConversationExists(to.to_owned()));
        }
        let (rows, mut batches) = (log.first(start.messages).to_vec(), log.batches.clone());
        batches.retain(|_, (_, length)| *length <= start.messages);
        let mut vectors = log.vectors.clone();
        vectors.retain(|position, _| *position <= start.messages);
        let log = extend(&mut all, to, rows);
        log.vectors = vectors;
        (log.batches, log.state.checkpoint) = (batches, start.checkpoint.clone());
        Ok(())
    }

    async fn undo(
        &self,
        name: &str,
        seen: &State,
        keep: u64,
        checkpoint: &str,
    ) -> Result<bool, StoreError> {
        let check = |now: &State| check_undo(now, seen, keep, checkpoint);
        self.rewrite(name, checkpoint, check, |log| {
            for (row, _) in log.rows.drain(keep as usize..) {
                log.by_id.remove(&row.id);
            }
            log.batches.retain(|_, (_, length)| *length <= keep);
            log.vectors.retain(|position, _| *position <= keep);
        })
    }

    async fn redact(
        &self,
        name: &str,
        seen: &State,
        position: u64,
        entry: Entry,
        checkpoint: &str,
    ) -> Result<bool, StoreError> {
        let check = |now: &State| check_redact(now, seen, position, &entry, checkpoint);
        self.rewrite(name, checkpoint, check, |log| {
            log.vectors.remove(&position);
            let (row, words) = &mut log.rows[position as usize - 1];
            (row.json, *words) = (entry.json.clone(), Words::of(&entry.text));
        })
    }
}

fn extend<'a>(all: &'a mut All, name: &str, rows: Vec<Row>) -> &'a mut Log {
    let log = all
        .entry(name.to_owned())
        .or_insert_with(|| Log { state: State::new(fastrand::u64(1..), 0), ..Log::default() });
    log.by_id.extend(rows.iter().map(|(row, _)| row.id.clone()).zip(log.rows.len()..));
    log.rows.extend(rows);
    log.state.messages = log.rows.len() as u64;
    log
}
