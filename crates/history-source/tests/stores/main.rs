//! The stores. The tests that need Postgres are run by `cargo xtask interop postgres`.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]
#![allow(clippy::print_stdout, clippy::print_stderr)]

mod crashes;
#[cfg(target_os = "linux")]
mod full;
/// Built here as well, to show that a store needs only what is public.
#[path = "../../src/store/memory.rs"]
mod outside;
mod postgres;
mod sqlite;
mod tls;

use std::{env, error::Error, ffi::OsString, iter, ops::RangeInclusive};

use history_source::async_trait;
use history_source::store::*;

/// The command line that runs one of these tests in a process of its own.
fn again(test: &str) -> Vec<OsString> {
    let args = ["--exact", test, "--include-ignored", "--nocapture", "--quiet"];
    iter::once(env::current_exe().unwrap().into()).chain(args.map(OsString::from)).collect()
}

fn say(text: &str) -> Batch {
    Batch::new([Entry::new(format!(r#"{{"content":"{text}"}}"#)).with_text(text)])
}

/// Everything that could be shown of an error.
fn shown(error: &StoreError) -> String {
    let causes = iter::successors(Some(error as &dyn Error), |error| (*error).source());
    causes.map(|cause| format!("{cause} ({cause:?}) ")).collect()
}

/// Random text gives the hits that it gives in memory.
async fn searches_alike(store: impl Store) {
    let pieces = "a b c the A-17 a_17 17 x.rs İ ß ǆ é e\u{301} 北 京 ホ テ 약 ก น้ำ क्ष ١ ½ 😀 \0 \" ' * : \\ {";
    let pieces = Vec::from_iter(pieces.split(' ').chain([" "; 12]));
    let (mut random, memory) = (fastrand::Rng::with_seed(1), MemoryStore::new());
    let mut text = |most| -> String {
        (0..random.usize(1..most)).map(|_| *random.choice(&pieces).unwrap()).collect()
    };
    for name in ["one", "two", "one"] {
        let batch = Batch::new((0..200).map(|_| Entry::new("{}").with_text(text(30))));
        store.append(name, batch.clone()).await.unwrap();
        memory.append(name, batch).await.unwrap();
    }
    let mut answered = 0;
    for text in (0..300).map(|_| text(6)) {
        let wanted = memory.search("one", &text, 7).await.unwrap();
        assert_eq!(store.search("one", &text, 7).await.unwrap(), wanted, "{text:?}");
        answered += usize::from(!wanted.is_empty());
    }
    assert!(answered > 150, "only {answered} searches had hits");
}

#[tokio::test]
async fn memory_conforms() {
    conformance::run(MemoryStore::new()).await.unwrap();
    conformance::run(outside::MemoryStore::new()).await.unwrap();
}

/// Words are stored, so a store of version 1 is searched rightly only while these hold.
#[test]
fn words_are_split_as_version_1_has_them() {
    let cases = [
        ("Orders #W123-45, order.", "45 order w123 w123_45"),
        ("/src/a_b.rs:7", "7 a a_b b b_rs rs rs_7 src src_a"),
        ("it's gas, class, 100s", "100s class gas it s"),
        ("Straße ÉTÉ ＡＢ１ ΟΔΟΣ", "ab1 ete strasse οδοσ"),
        ("去北京x ｶﾞ 한글", "x ガ 京 北 北京 去 去北 글 한 한글"),
        ("\0 -- 😀", ""),
    ];
    for (text, wanted) in cases {
        assert_eq!(Words::of(text).to_string(), wanted);
    }
    assert_eq!(Words::of(&"é".repeat(99)).to_string(), "e".repeat(64));
}

#[test]
fn no_length_overflows() {
    let pending = Pending::new("c", Batch::new([Entry::new("{}")])).unwrap().unwrap();
    assert_eq!(pending.ids(u64::MAX), [""; 0]);
    assert!(pending.rows(&State::new(1, u64::MAX), &[]).is_ok());
}

/// A store with the fault that the check of this name is there to find.
struct Flawed(MemoryStore, &'static str);

#[async_trait]
impl Store for Flawed {
    async fn append(&self, name: &str, mut batch: Batch) -> Result<Appended, StoreError> {
        match self.1 {
            "repeating a key" => batch.key = None,
            "expecting a state" => batch.expected = None,
            "repeating an id" => batch.entries.iter_mut().for_each(|entry| entry.id = None),
            _ => {}
        }
        self.0.append(name, batch).await
    }
    async fn state(&self, name: &str) -> Result<Option<State>, StoreError> {
        self.0.state(name).await
    }
    async fn read(&self, name: &str, at: RangeInclusive<u64>) -> Result<Vec<Stored>, StoreError> {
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
    async fn list(&self, after: &str, limit: usize) -> Result<Vec<Listed>, StoreError> {
        self.0.list(after, limit).await
    }
    async fn delete(&self, name: &str) -> Result<bool, StoreError> {
        self.0.delete(name).await
    }
    async fn fork(&self, from: &str, to: &str, start: &State) -> Result<(), StoreError> {
        let all = State::new(start.serial, u64::MAX);
        self.0.fork(from, to, if self.1 == "forking" { &all } else { start }).await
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
        "finding words",
    ];
    for check in checks {
        let violation = conformance::run(Flawed(MemoryStore::new(), check)).await.unwrap_err();
        assert_eq!(violation.check, check, "{violation}");
    }
}
