//! The time and peak memory of a restarted agent's first prompt, for a short and a long conversation.
#![allow(clippy::print_stdout)]

use std::{env, fs, path::Path, process::Command, time::Instant};

use history_agent::policy::{Digest, Summarize};
use history_agent::{Compactor, Conversation, Policy, Request, store::SqliteStore};
use serde_json::json;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const SIZES: [u64; 2] = [1_000, 1_000_000];
const RUNS: usize = 21;
/// What a child process is to do, and with which file.
const CHILD: &str = "--child";

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Vec::from_iter(env::args().skip(1));
    match &Vec::from_iter(args.iter().map(String::as_str))[..] {
        [CHILD, counter, path] => resume(Path::new(path), *counter == "vocabulary").await,
        // `cargo test --all-targets` runs it too, without this flag.
        args if args.contains(&"--bench") => compare().await,
        _ => Ok(()),
    }
}

async fn compare() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let paths = SIZES.map(|size| folder.path().join(format!("{size}.db")));
    for (size, path) in SIZES.into_iter().zip(&paths) {
        fill(path, size).await?;
        let [time, memory, _] = child("vocabulary", path)?;
        println!("first context of {size} messages: {time:.0} ms, {memory:.1} MiB");
    }
    // Loading the vocabulary costs more than all else, and would hide a difference.
    for counter in ["vocabulary", "bytes"] {
        let mut runs = [Vec::new(), Vec::new()];
        for _ in 0..RUNS {
            for (path, runs) in paths.iter().zip(&mut runs) {
                runs.push(child(counter, path)?);
            }
        }
        let [short, long] = runs.map(|runs| [0, 1, 2].map(|figure| median(&runs, figure)));
        println!("resuming, counting by {counter} (median of {RUNS} processes):");
        for (size, [time, memory, messages]) in SIZES.into_iter().zip([short, long]) {
            println!(
                "  {size:>7} messages: {time:6.1} ms, {memory:5.1} MiB, {messages} in the prompt"
            );
        }
        let (time, memory) = (long[0] / short[0], long[1] / short[1]);
        println!("  ratio: {time:.2} in time, {memory:.2} in memory (target: at most 2)");
    }
    Ok(())
}

/// Pushes rounds of a question, a call, its result and an answer.
async fn fill(path: &Path, size: u64) -> Result<()> {
    let chat = open(path, true).await?;
    let message = |at: u64| {
        let (order, id) = (format!("A-{:07}", at / 4), format!("call_{:07}", at / 4));
        match at % 4 {
            0 => {
                json!({"role": "user", "content": format!("Where is my order {order}, and when will it be here?")})
            }
            1 => {
                json!({"role": "assistant", "content": null, "tool_calls": [{"id": id, "type": "function",
                "function": {"name": "track", "arguments": json!({"order": order}).to_string()}}]})
            }
            2 => json!({"role": "tool", "tool_call_id": id,
                "content": json!({"order": order, "status": "in transit", "days": at % 7}).to_string()}),
            _ => {
                json!({"role": "assistant", "content": format!("Order {order} has left the depot, and should be with you this week.")})
            }
        }
    };
    for from in (0..size).step_by(10_000) {
        chat.push_all((from..size.min(from + 10_000)).map(message), None).await?;
    }
    Ok(())
}

async fn open(path: &Path, vocabulary: bool) -> Result<Conversation> {
    let policy = Policy::standard().with_reducer(Summarize::new(Digest));
    let mut compactor = Compactor::default().with_policy(policy);
    if !vocabulary {
        compactor = compactor.with_counter(|text: &str| text.len() as u64 / 4);
    }
    Ok(Conversation::open(SqliteStore::open(path).await?, "c1", compactor).await?)
}

/// Prints milliseconds from opening the file to the request's JSON, peak MiB, and the messages in it.
async fn resume(path: &Path, vocabulary: bool) -> Result<()> {
    let start = Instant::now();
    let request = Request::parse(r#"{"model":"gpt-5"}"#)?;
    let context = open(path, vocabulary).await?.context(&request).await?;
    std::hint::black_box(context.to_json());
    let time = start.elapsed().as_secs_f64() * 1e3;

    // Only Linux says; elsewhere memory shows as NaN.
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    let memory = peak.map_or(Ok(f64::NAN), |peak| peak.trim().parse())? / 1024.0;
    println!("{time} {memory} {}", context.messages().len());
    Ok(())
}

fn child(counter: &str, path: &Path) -> Result<[f64; 3]> {
    let output = Command::new(env::current_exe()?).args([CHILD, counter]).arg(path).output()?;
    let text = String::from_utf8_lossy(&output.stdout);
    let figures = Vec::from_iter(text.split_whitespace().flat_map(str::parse));
    figures.try_into().map_err(|_| String::from_utf8_lossy(&output.stderr).into())
}

fn median(runs: &[[f64; 3]], figure: usize) -> f64 {
    let mut values = Vec::from_iter(runs.iter().map(|run| run[figure]));
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
