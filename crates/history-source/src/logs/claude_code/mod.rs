//! A Claude Code transcript: a tree of lines, each with one block of an Anthropic message.
//!
//! The result of each parallel call is a child of its own call, so the live branch has only one of
//! them. A reply's other lines and results are therefore found by their ids.

mod tree;

use std::collections::{HashMap, HashSet};

use history_format::{Format, Usage};

use super::json::{Json, LogValue, Object, array};
use super::recording::{BOOKKEEPING, BRANCHES, Entry, Noun, Recording, SUMMARIES};
use tree::{Node, Tree};

const ASIDES: Noun = ["message of a subagent", "messages of subagents"];
const NOTICES: Noun = ["notice by the agent", "notices by the agent"];
const ATTACHMENTS: Noun = ["attachment", "attachments"];

pub(super) fn read(lines: &[Object<'_>]) -> Option<Vec<Recording>> {
    let sign = |line: &Object<'_>| {
        let keys = ["sessionId", "leafUuid", "isSidechain", "isSnapshotUpdate", "parentUuid"];
        line.has("type") && keys.iter().any(|key| line.has(key))
    };
    // The stream that `claude -p` prints has messages too, but no tree.
    let fits = |line: &Object<'_>| !line.has("role") && (!line.has("message") || line.has("uuid"));
    (lines.iter().any(sign) && lines.iter().all(fits)).then(|| vec![convert(lines)])
}

/// The nodes of one reply, and of the results of its calls.
#[derive(Default)]
struct Exchange {
    reply: Vec<usize>,
    results: Vec<usize>,
}

fn convert(lines: &[Object<'_>]) -> Recording {
    let Tree { nodes, branch } = Tree::new(lines);
    let mut exchanges = exchanges(&nodes);
    let mut recording = Recording::new(Format::Anthropic);
    let (mut is_written, mut model, mut lasts_an_hour) = (vec![false; nodes.len()], None, false);
    for at in branch {
        let node = &nodes[at];
        // With nothing before it, a summary is all that the file has of the start.
        let is_needless =
            node.line.get("isCompactSummary").is_true() && !recording.entries.is_empty();
        if is_written[at] || is_needless || skipped_as(node).is_some() {
            continue;
        }
        let exchange = match node.is_reply {
            true => exchanges.remove(&reply_id(node)).unwrap_or_default(),
            false => Exchange { reply: Vec::new(), results: vec![at] },
        };
        let results = each_result_once(&nodes, exchange.results);
        let reply_entry = recording.entries.len();
        for (role, group) in [("assistant", &exchange.reply), ("user", &results)] {
            group.iter().for_each(|at| is_written[*at] = true);
            recording
                .entries
                .extend(join(role, &Vec::from_iter(group.iter().map(|at| &nodes[*at]))));
        }
        if let Some(last) = exchange.reply.last().map(|at| &nodes[*at].message) {
            let hourly = last.get("usage").get("cache_creation").get("ephemeral_1h_input_tokens");
            lasts_an_hour |= hourly.count().is_some_and(|tokens| tokens > 0);
            let usage = Usage::parse(last.get("usage").as_str());
            recording.usage_by_entry.extend(usage.map(|usage| (reply_entry, usage)));
            model = last.get("model").name().or(model);
            recording.model_by_entry.extend(model.clone().map(|model| (reply_entry, model)));
        }
    }

    recording.skipped.count_many(BOOKKEEPING, lines.len() - nodes.len());
    for (node, _) in nodes.iter().zip(is_written).filter(|(_, is_written)| !is_written) {
        let usual = if node.line.get("isCompactSummary").is_true() { SUMMARIES } else { BRANCHES };
        recording.skipped.count(skipped_as(node).unwrap_or(usual));
    }
    let latest = |key| lines.iter().rev().find_map(|line| line.get(key).name());
    (recording.id, recording.title) = (latest("sessionId"), latest("customTitle"));
    // The log has no cache markers, but its usage shows that the requests had some.
    let has_cached = recording.usage_by_entry.values().any(|it| it.cached_tokens > 0);
    let marker = match lasts_an_hour {
        true => Some(r#"{"type":"ephemeral","ttl":"1h"}"#),
        false => has_cached.then_some(r#"{"type":"ephemeral"}"#),
    };
    recording.set_request(model.as_deref(), ("cache_control", marker));
    recording
}

/// What a node counts as, if it is left out wherever it lies.
fn skipped_as(node: &Node<'_>) -> Option<Noun> {
    let is_notice =
        || node.line.get("isMeta").is_true() || node.message.get("model").string() == "<synthetic>";
    match node.is_message() {
        false if node.line.has("attachment") => Some(ATTACHMENTS),
        false => Some(BOOKKEEPING),
        true if !node.is_main => Some(ASIDES),
        true => is_notice().then_some(NOTICES),
    }
}

/// By the id of the reply.
fn exchanges(nodes: &[Node<'_>]) -> HashMap<String, Exchange> {
    let mut exchanges: HashMap<String, Exchange> = HashMap::new();
    // Some gateways use a call's id again, so a result answers the latest call that has it.
    let mut callers = HashMap::new();
    for (at, node) in nodes.iter().enumerate().filter(|it| skipped_as(it.1).is_none()) {
        if node.is_reply {
            callers.extend(ids(node, "id").map(|call| (call, reply_id(node))));
            exchanges.entry(reply_id(node)).or_default().reply.push(at);
        } else if let Some(reply) = ids(node, "tool_use_id").find_map(|call| callers.get(&call)) {
            exchanges.entry(reply.clone()).or_default().results.push(at);
        }
    }
    exchanges
}

fn reply_id(node: &Node<'_>) -> String {
    node.message.get("id").name().unwrap_or_else(|| node.line.get("uuid").string())
}

fn ids(node: &Node<'_>, key: &str) -> impl Iterator<Item = String> {
    node.content.items().into_iter().filter_map(move |block| block.get(key).name())
}

/// Where a call was answered on several branches, the live one holds.
fn each_result_once(nodes: &[Node<'_>], mut results: Vec<usize>) -> Vec<usize> {
    let answers = |at: &usize| ids(&nodes[*at], "tool_use_id");
    let live = results.iter().filter(|at| nodes[**at].is_live);
    let mut answered: HashSet<String> = live.flat_map(answers).collect();
    results.retain(|at| nodes[*at].is_live || answers(at).all(|call| answered.insert(call)));
    results
}

/// One message with the blocks of all `nodes`.
fn join(role: &str, nodes: &[&Node<'_>]) -> Option<Entry> {
    let first = nodes.first()?;
    let content = match nodes {
        [only] => only.content.as_str().to_owned(),
        _ => {
            let mut blocks = Vec::from_iter(nodes.iter().flat_map(|node| blocks(node)));
            // Anthropic wants the results ahead of any text beside them.
            if role == "user" {
                blocks.sort_by_cached_key(|it| {
                    !Json::parse(it).unwrap_or_default().object().has("tool_use_id")
                });
            }
            array(&blocks)
        }
    };
    let json = format!(r#"{{"role":"{role}","content":{content}}}"#);
    Some(Entry { json, time: first.line.get("timestamp").time() })
}

fn blocks(node: &Node<'_>) -> Vec<String> {
    match node.content {
        text if text.is_string() => vec![format!(r#"{{"type":"text","text":{}}}"#, text.as_str())],
        list => list.items().into_iter().map(|block| block.as_str().into()).collect(),
    }
}
