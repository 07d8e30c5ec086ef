//! Serves the sample conversation from a paginated API on loopback, and compacts it from there.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::{fs, thread};

use anyhow::{Context, Result};
use serde_json::Value;

use crate::shell::{cargo, history, read, root, run};

const SAMPLE: &str = "docs/sample.json";
const PAGE: usize = 12;

pub fn demo() -> Result<()> {
    // Aloud, since a first build takes minutes.
    run(&mut cargo("build --package history-cli"))?;

    let sample: Value = serde_json::from_slice(&fs::read(root().join(SAMPLE))?)?;
    let messages = sample["messages"].as_array().context("the sample has no messages")?;
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let url = format!("http://{}/messages", listener.local_addr()?);
    let served = messages.clone();
    thread::spawn(move || listener.incoming().try_for_each(|stream| answer(&stream?, &served)));

    let folder = tempfile::tempdir()?;
    let report = folder.path().join("report.json");
    let policy = "--max 2500 --target 1500 --summarize digest --summary-tokens 600";
    let compact = format!("compact {url} --request {SAMPLE} {policy}");
    println!("Serving {} messages, {PAGE} a page.\n\n$ history-cli {compact}", messages.len());
    read(history().args(compact.split(' ')).arg("--report").arg(&report))?;

    let report: Value = serde_json::from_slice(&fs::read(report)?)?;
    let outcomes = report["messages"].as_array().context("the report has no messages")?;
    let rows = Vec::from_iter(outcomes.iter().zip(messages));
    println!();
    for alike in rows.chunk_by(|a, b| a.0["fate"] == b.0["fate"]) {
        if alike[0].0["fate"] == "summarized" {
            println!("\n({} messages left, and this stands for them)", alike.len());
            println!("{}\n", text(&report["summary"]));
        } else {
            alike.iter().for_each(|(_, message)| println!("{}", describe(message)));
        }
    }

    let replay = format!("replay {SAMPLE} {policy}");
    println!("\n$ history-cli {replay}");
    print!("{}", read(history().args(replay.split(' ')))?);
    Ok(())
}

/// Answers `GET …?page=N` with that page, which past the end is empty.
fn answer(mut stream: &TcpStream, messages: &[Value]) -> Result<()> {
    let lines = BufReader::new(stream).lines().map_while(Result::ok);
    let head = String::from_iter(lines.take_while(|line| !line.is_empty()));
    let number = head.split_once("page=").and_then(|(_, rest)| rest.split(' ').next());
    let page = messages.chunks(PAGE).nth(number.context("no page was asked for")?.parse()?);
    let body = Value::from(page.unwrap_or_default()).to_string();
    let head = format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}", body.len());
    Ok(write!(stream, "{head}\r\n\r\n{body}")?)
}

fn describe(message: &Value) -> String {
    let call = &message["tool_calls"][0]["function"];
    let said = match message["content"].as_str() {
        Some(content) => content.into(),
        None => format!("calls {}({})", text(&call["name"]), text(&call["arguments"])),
    };
    let more = if said.chars().count() > 86 { "…" } else { "" };
    format!("{:>9}: {said:.86}{more}", text(&message["role"]))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
