//! The stores. The tests that need Postgres are run by `cargo xtask interop postgres`.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]
#![allow(clippy::print_stdout, clippy::print_stderr)]

mod crashes;
#[cfg(unix)]
mod erasure;
mod flawed;
#[cfg(target_os = "linux")]
mod full;
mod migration;
/// Built here as well, to show that a store needs only what is public.
#[path = "../../src/store/memory.rs"]
mod outside;
mod postgres;
mod postgres_rewrites;
mod sqlite;
mod tls;

use std::{env, error::Error, ffi::OsString, iter, sync::Arc};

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

/// Runs the checks, and makes sure by what they left behind that none was skipped.
async fn conforms(store: impl Store + 'static) {
    let store = Arc::new(store);
    conformance::run(Box::new(store.clone())).await.unwrap();
    for name in ["undone", "numbered", "redacted"] {
        assert!(store.state(name).await.unwrap().is_some(), "no check made {name:?}");
    }
}

/// Random text gives the hits that it gives in memory.
async fn searches_alike(store: impl Store) {
    let pieces = "a b c the A-17 a_17 17 x.rs İ ß ǆ é e\u{301} 北 京 ホ テ 약 ก น้ำ क्ष ١ ½ 😀 \0 \" ' * : \\ {";
    let pieces = Vec::from_iter(pieces.split(' ').chain([" "; 12]));
    let (mut random, memory) = (fastrand::Rng::with_seed(1), MemoryStore::new());
    let mut text = |most| -> String {
        (0..random.usize(1..most)).map(|_| *random.choice(&pieces).unwrap()).collect()
    };
    for name in ["one", "two", "one", "one"] {
        // Later messages take the places of undone ones.
        for store in [&store as &dyn Store, &memory] {
            if let Some(seen) = store.state(name).await.unwrap() {
                assert!(store.undo(name, &seen, seen.messages - 50, "").await.unwrap());
            }
        }
        let entry = Entry::new("{}").with_time(history_source::time::Time::new(0, 0));
        let batch = Batch::new((0..200).map(|_| entry.clone().with_text(text(30))));
        store.append(name, batch.clone()).await.unwrap();
        memory.append(name, batch).await.unwrap();
    }
    let mut answered = 0;
    for text in (0..300).map(|_| text(6)) {
        let hits = async |store: &dyn Store| {
            let found = store.search("one", &text, 7).await.unwrap();
            Vec::from_iter(found.into_iter().map(|it| (it.position, it.id, it.json, it.time)))
        };
        let wanted = hits(&memory).await;
        assert_eq!(hits(&store).await, wanted, "{text:?}");
        answered += usize::from(!wanted.is_empty());
    }
    assert!(answered > 150, "only {answered} searches had hits");
}

#[tokio::test]
async fn memory_conforms() {
    conforms(MemoryStore::new()).await;
    conforms(outside::MemoryStore::new()).await;
}

/// Words are stored, so a store of version 2 is searched rightly only while these hold.
#[test]
fn words_are_split_as_version_2_has_them() {
    let cases = [
        ("Orders #W123-45, order.", "45 order w123 w123_45"),
        ("/src/a_b.rs:7", "7 a a_b b b_rs rs rs_7 src src_a"),
        ("it's gas, class, 100s", "100s class gas it s"),
        ("Straße ÉTÉ ＡＢ１ ΟΔΟΣ", "ab1 ete strass οδοσ"),
        ("去北京x ｶﾞ 한글", "x ガ 京 北 北京 去 去北 글 한 한글"),
        ("moved, moving, moves; cities, city", "citi move"),
        ("адрес адресу, новый новая новой", "адрес нов"),
        ("الكتاب كتاب", "كتاب"),
        ("moving2 get_settings", "get get_setting moving2 set"),
        ("\0 -- 😀", ""),
        ("Plain\n\u{301}É→B\nLast", "b e last plain"),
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
    let batch = Batch::new(vec![Entry::new("{}"); 2]).with_undone(0, u64::MAX);
    let ids = Pending::new("c", batch).unwrap().unwrap().ids(0);
    assert_eq!(ids, ["h18446744073709551616", "h18446744073709551617"]);
}
