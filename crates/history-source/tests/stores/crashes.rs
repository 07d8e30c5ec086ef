//! Eight writers and a compactor on one conversation, each a process that is killed at random.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::{env, thread, time::Duration};

use history_source::store::{Batch, Entry, PostgresStore, SqliteStore, Store, Stored, Words};
use serde_json::{Value, json};

use crate::{again, postgres};

/// Tells a process its number, the batch to start with and the store.
const ROLE: &str = "HISTORY_TEST_ROLE";
const WRITERS: usize = 8;
const COMPACTOR: usize = WRITERS;
const KILLS: usize = 150;

#[tokio::test]
async fn sqlite_loses_nothing() {
    work_if_asked().await;
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    kill_at_random("crashes::sqlite_loses_nothing", path.to_str().unwrap()).await;

    let file = rusqlite::Connection::open(path).unwrap();
    let verdict: String = file.query_row("PRAGMA integrity_check", [], |row| row.get(0)).unwrap();
    assert_eq!(verdict, "ok");
}

#[tokio::test]
#[ignore = "needs Postgres: cargo xtask interop postgres"]
async fn postgres_loses_nothing() {
    work_if_asked().await;
    kill_at_random("crashes::postgres_loses_nothing", &postgres::database("crashes").await.0).await;
}

async fn open(place: &str) -> Box<dyn Store> {
    if place.starts_with("postgres://") {
        Box::new(PostgresStore::connect(place).await.unwrap())
    } else {
        Box::new(SqliteStore::open(place).await.unwrap())
    }
}

/// One to three messages. Even writers give ids, odd ones a key.
fn batch(writer: usize, number: u64) -> Batch {
    let batch = Batch::new((0..=number % 3).rev().map(|left| {
        let json =
            json!({ "writer": writer, "left": left, "number": number, "pad": "x".repeat(900) });
        let mut entry = Entry::new(json.to_string()).with_text(format!("writer{writer}"));
        entry.id = writer.is_multiple_of(2).then(|| format!("{writer}-{number}-{left}"));
        entry
    }));
    if writer.is_multiple_of(2) { batch } else { batch.with_key(format!("{writer}-{number}")) }
}

/// It spans several pages, and every part of it depends on every message that it covers.
fn checkpoint(revision: u64, covered: u64, digest: u64) -> String {
    format!("{revision} {covered} {digest} ").repeat(500)
}

fn parse(checkpoint: Option<&str>) -> [u64; 3] {
    let mut numbers = checkpoint.unwrap_or("0 0 0").split(' ');
    [(); 3].map(|()| numbers.next().unwrap().parse().unwrap())
}

fn fold(digest: u64, stored: &Stored) -> u64 {
    let mut hasher = DefaultHasher::new();
    (digest, stored.position, &stored.id).hash(&mut hasher);
    hasher.finish()
}

/// In a worker it never returns: once the test has gone, printing fails.
async fn work_if_asked() {
    let Ok(role) = env::var(ROLE) else { return };
    let (worker, first, place): (usize, u64, String) = serde_json::from_str(&role).unwrap();
    let store = open(&place).await;
    for number in first.. {
        if worker != COMPACTOR {
            let ids = store.append("c", batch(worker, number)).await.unwrap().ids;
            println!("ack {} ;", ids.join(" "));
        } else if let Some(state) = store.state("c").await.unwrap() {
            let [_, covered, digest] = parse(state.checkpoint.as_deref());
            let new = store.read("c", covered + 1..=state.messages).await.unwrap();
            let next =
                checkpoint(state.revision + 1, state.messages, new.iter().fold(digest, fold));
            if store.save("c", &state, &next).await.unwrap() {
                println!("ack {} ;", state.revision + 1);
            }
        } else {
            println!("waiting");
        }
        thread::sleep(Duration::from_millis(2));
    }
}

struct Worker {
    child: Child,
    acks: Receiver<String>,
}

impl Worker {
    fn start(test: &str, worker: usize, first: usize, place: &str) -> Self {
        let line = again(test);
        let mut command = Command::new(&line[0]);
        command.args(&line[1..]).env(ROLE, json!([worker, first, place]).to_string());
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let (output, (sender, acks)) = (child.stdout.take().unwrap(), mpsc::channel());
        thread::spawn(move || {
            for line in BufReader::new(output).lines().map_while(Result::ok) {
                let ack = line.strip_prefix("ack ").and_then(|ack| ack.strip_suffix(" ;"));
                ack.map(|ack| sender.send(ack.to_owned()));
            }
        });
        Self { child, acks }
    }

    fn next_ack(&self) -> String {
        self.acks.recv_timeout(Duration::from_secs(300)).expect("a worker failed or is stuck")
    }

    /// SIGKILL. Gives what it had still acknowledged.
    fn kill(&mut self) -> Vec<String> {
        assert_eq!(self.child.try_wait().unwrap(), None, "a worker ended by itself");
        self.child.kill().unwrap();
        self.child.wait().unwrap();
        self.acks.iter().collect()
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A reader that follows the conversation, and never reads a position twice.
#[derive(Default)]
struct Follower {
    messages: Vec<Stored>,
    revision: u64,
    covered: u64,
    digest: u64,
}

impl Follower {
    async fn catch_up(&mut self, store: &dyn Store, acknowledged: Option<&String>) {
        let state = store.state("c").await.unwrap().unwrap();
        for stored in store.read("c", self.messages.len() as u64 + 1..=u64::MAX).await.unwrap() {
            assert_eq!(stored.position, self.messages.len() as u64 + 1, "a message was skipped");
            self.messages.push(stored);
        }
        assert_eq!(field(self.messages.last().unwrap(), "left"), 0, "part of a batch is visible");

        let [_, covered, _] = parse(state.checkpoint.as_deref());
        let least = self.revision.max(acknowledged.map_or(0, |ack| ack.parse().unwrap()));
        assert!(state.revision >= least && covered >= self.covered, "the checkpoint went back");
        let new = &self.messages[self.covered as usize..covered as usize];
        self.digest = new.iter().fold(self.digest, fold);
        (self.revision, self.covered) = (state.revision, covered);
        let whole = (state.revision > 0).then(|| checkpoint(state.revision, covered, self.digest));
        assert!(state.checkpoint == whole, "the checkpoint is torn");
    }
}

fn field(stored: &Stored, name: &str) -> u64 {
    serde_json::from_str::<Value>(&stored.json).unwrap()[name].as_u64().unwrap()
}

async fn kill_at_random(test: &str, place: &str) {
    let mut random = fastrand::Rng::with_seed(10);
    let mut workers = Vec::from_iter((0..=COMPACTOR).map(|it| Worker::start(test, it, 0, place)));
    let mut acks = vec![Vec::new(); workers.len()];
    let mut follower = Follower::default();
    acks[0].push(workers[0].next_ack());

    for _ in 0..KILLS {
        let victim = random.usize(..workers.len());
        // Most kills wait until it is at work. The others may meet it starting.
        if random.usize(..4) > 0 {
            acks[victim].push(workers[victim].next_ack());
        }
        thread::sleep(Duration::from_micros(random.u64(..20_000)));
        acks[victim].extend(workers[victim].kill());
        // It sends again what was not acknowledged, and nothing that was.
        workers[victim] = Worker::start(test, victim, acks[victim].len(), place);
        follower.catch_up(&*open(place).await, acks[COMPACTOR].last()).await;
    }
    for (worker, acks) in workers.iter_mut().zip(&mut acks) {
        acks.push(worker.next_ack());
        acks.extend(worker.kill());
    }

    let store = open(place).await;
    follower.catch_up(&*store, acks[COMPACTOR].last()).await;
    let all = store.read("c", 1..=follower.messages.len() as u64).await.unwrap();
    assert!(all == follower.messages, "a message changed after it was read");
    for (writer, acks) in acks[..WRITERS].iter().enumerate() {
        assert_written_once(&*store, &all, writer, acks).await;
    }
    let (messages, checkpoints) = (all.len(), follower.revision);
    println!("{KILLS} kills, {messages} messages, {checkpoints} checkpoints");
}

/// Each acknowledged batch, whole and in order, and at most the one that was then under way.
async fn assert_written_once(store: &dyn Store, all: &[Stored], writer: usize, acks: &[String]) {
    let own = Vec::from_iter(all.iter().filter(|it| field(it, "writer") == writer as u64));
    let batches = Vec::from_iter(own.split_inclusive(|it| field(it, "left") == 0));
    assert!((acks.len()..=acks.len() + 1).contains(&batches.len()), "lost or duplicated");
    for (number, stored) in batches.iter().enumerate() {
        let sent = batch(writer, number as u64).entries;
        assert!(stored.iter().map(|it| &it.json).eq(sent.iter().map(|it| &it.json)));
        assert!(stored.windows(2).all(|pair| pair[0].position + 1 == pair[1].position));
        let ids = Vec::from_iter(stored.iter().map(|it| it.id.as_str())).join(" ");
        assert!(acks.get(number).is_none_or(|ack| *ack == ids), "the ids changed");
    }
    let found = store.find("c", &Words::of(&format!("writer{writer}")), usize::MAX).await.unwrap();
    let found = found.into_iter().rev().take_while(|position| *position <= all.len() as u64);
    assert!(found.eq(own.iter().map(|it| it.position)), "the index and the messages differ");
}
