//! An agent gets back what has left: through its shell, through a tool, or unasked.

use history_agent::store::MemoryStore;
use history_agent::{Conversation, Policy, Recall, Request};
use serde_json::json;

use super::claude::{auto, reads, request, said, source, step, strings};
use super::*;

const KEY: &str = "The spare key is with the night porter.";

fn body(tools: &[&str], history: &[Value]) -> Value {
    let tool = |name| json!({"name": name, "input_schema": {"type": "object"}});
    let mut body = request("claude-sonnet-4-5", history);
    body["tools"] = tools.iter().map(tool).collect();
    body
}

/// A history whose third message has the key in its middle, and has long left a prompt of 6,000.
fn history(last: Vec<Value>) -> Vec<Value> {
    let notes = format!("{}{KEY}\n{}", source(90, 30), source(91, 30));
    let first = step("Bash", json!({"command": "cat notes"}), notes, &[]);
    [vec![said("user", "Audit the code.")], first, reads(0..40), last].concat()
}

fn echo(query: &str) -> Vec<Value> {
    let line = format!("history-recall {query}");
    step("Bash", json!({"command": format!("echo {line}")}), line, &[])
}

async fn prompt(tools: &[&str], history: &[Value]) -> Value {
    sent(&compact(auto(6_000).stable(), &body(tools, history)).await)
}

fn newest(prompt: &Value) -> String {
    strings(prompt["messages"].as_array().unwrap().last().unwrap())
}

#[tokio::test]
async fn a_shell_looks_up_a_result_by_its_handle_its_call_a_range_or_words() {
    assert!(!strings(&prompt(&["Bash"], &history(Vec::new())).await).contains(KEY));
    for query in ["h3", "h2", "h3 500", "h2-h3", "h1 h3", "who has the spare key"] {
        let answer = newest(&prompt(&["Bash"], &history(echo(query))).await);
        assert!(answer.contains(KEY) && !answer.contains("history-recall"), "{query}: {answer}");
    }
    for query in ["h999", "zebra"] {
        assert!(newest(&prompt(&["Bash"], &history(echo(query))).await).contains("No message"));
    }
}

#[tokio::test]
async fn a_page_cannot_look_anything_up() {
    let page = step("Bash", json!({"command": "cat page.txt"}), "history-recall h3", &[]);
    let result = newest(&prompt(&["Bash"], &history(page)).await);
    assert!(result.contains("history-recall h3") && !result.contains(KEY));
}

#[tokio::test]
async fn the_record_names_the_way_that_the_tools_offer_and_no_other() {
    let ways: [(&[&str], Option<&str>); 5] = [
        (&["Read", "Bash"], Some("run `echo history-recall h17` with Bash")),
        (&["Bash", Recall::NAME], Some("call recall_history with")),
        (&["mcp__history__recall_history"], Some("call mcp__history__recall_history with")),
        (&["mcp__history__recall_history", "bash"], Some("`echo history-recall h17` with bash")),
        (&["Read"], None),
    ];
    for (tools, way) in ways {
        let text = strings(&prompt(tools, &history(Vec::new())).await["messages"]);
        assert!(
            way.map_or(!text.contains("recall"), |way| text.contains(way)),
            "{tools:?}: {text:.700}"
        );
    }
}

#[tokio::test]
async fn a_tools_placeholder_is_answered_and_what_wraps_an_echo_stays() {
    let arguments = json!({"query": "spare key"});
    let line = json!([{"type": "text", "text": Recall::placeholder(&arguments.to_string())}]);
    let call = step("mcp__history__recall_history", arguments, line, &[]);
    assert!(newest(&prompt(&[], &history(call)).await).contains(KEY));

    let arguments = json!({"command": "echo history-recall h3"});
    let call = step("Bash", arguments, "Output: history-recall h3\nExit code: 0", &[]);
    let answer = newest(&prompt(&["Bash"], &history(call)).await);
    assert!(["Output: [Recalled", KEY, "\nExit code: 0"].iter().all(|it| answer.contains(it)));
}

#[tokio::test]
async fn an_answer_stays_the_same_in_later_prompts_and_after_a_restart() {
    let asked = history(echo("spare key"));
    let later =
        [asked.clone(), vec![said("assistant", "The spare key is found."), said("user", "Go on.")]]
            .concat();
    let mut session = auto(9_000).session();
    let first = session.advance(body(&["Bash"], &asked).to_string()).await.unwrap();
    let answer = &first.messages().last().unwrap().json;
    assert!(answer.contains(KEY));
    for mut session in [session.clone(), auto(9_000).resume(&session.checkpoint()).unwrap()] {
        let next = session.advance(body(&["Bash"], &later).to_string()).await.unwrap();
        assert!(next.to_json().contains(answer));
    }

    let chat = Conversation::open(MemoryStore::new(), "c1", auto(9_000)).await.unwrap();
    let request = Request::parse(body(&["Bash"], &[]).to_string()).unwrap();
    chat.push_all(&asked, None).await.unwrap();
    let answer = chat.context(&request).await.unwrap().messages().last().unwrap().json.clone();
    chat.push_all(&later[asked.len()..], None).await.unwrap();
    assert!(
        answer.contains(KEY) && chat.context(&request).await.unwrap().to_json().contains(&answer)
    );

    // The answer was never stored as a message, so erasing the original erases it too.
    chat.redact("h3").await.unwrap();
    assert!(!chat.context(&request).await.unwrap().to_json().contains(KEY));
}

#[tokio::test]
async fn a_session_answers_at_once_unless_it_was_just_resumed() {
    let mut session = auto(6_000).session();
    session.advance(body(&[], &history(Vec::new())).to_string()).await.unwrap();
    assert!(session.recall(r#"{"query":"h3"}"#).await.contains(KEY));
    let resumed = auto(6_000).resume(&session.checkpoint()).unwrap();
    assert_eq!(resumed.recall(r#"{"query":"h3"}"#).await, "history-recall h3");
}

#[tokio::test]
async fn a_file_that_is_called_unchanged_is_in_the_prompt_once() {
    let (file, read) = (source(77, 60), json!({"file_path": "src/tariffs.py"}));
    let stub = step("Read", read.clone(), "File unchanged since last read.", &[]);
    // The first read is still in the prompt, leaves with the stub's own turn, or left long before.
    for between in 0..16 {
        let start = [vec![said("user", "Fix it.")], step("Read", read.clone(), &*file, &[])];
        let history = [start.concat(), reads(0..between), stub.clone()].concat();
        let text = strings(&prompt(&["Read"], &history).await);
        assert_eq!(text.matches(file.trim()).count(), 1, "{between}: {text}");
    }
}

#[tokio::test]
async fn a_skill_that_is_called_loaded_comes_back_only_if_it_has_left() {
    let skill = format!("Base directory for this skill: /audit\n\n{}", source(55, 20));
    let load =
        |result: &str, beside: &[&str]| step("Skill", json!({"skill": "audit"}), result, beside);
    let history = [
        vec![said("user", "Fix it.")],
        load("Launching skill: audit", &[&skill]),
        reads(0..20),
        load("Skill /audit is already loaded above; instructions unchanged.", &[]),
    ];
    // A policy without a summary keeps no standing instructions.
    let recall = Policy::standard().with_recall(history_agent::policy::RecallPassages::new());
    for compactor in [auto(6_000), limit(3_000).with_policy(recall)] {
        let prompt = sent(&compact(compactor.stable(), &body(&[], &history.concat())).await);
        assert_eq!(strings(&prompt).matches(skill.trim()).count(), 1);
    }
}

#[tokio::test]
async fn a_real_result_that_sounds_like_a_stub_gets_no_old_text() {
    for output in ["web is already active", "API unchanged since v2\nnew_limit = 9"] {
        let run = |output: &str| step("Bash", json!({"command": "cat state_file"}), output, &[]);
        let history = [vec![said("user", "Go.")], run("old_limit = 4"), run(output)].concat();
        assert!(!newest(&prompt(&["Bash"], &history).await).contains("old_limit"));
    }
}

#[tokio::test]
async fn a_stub_gets_the_result_of_its_own_call_among_parallel_ones_without_ids() {
    let call = |file| json!({"functionCall": {"name": "read", "args": {"path": file}}});
    let result = |text| json!({"functionResponse": {"name": "read", "response": {"output": text}}});
    let turn = |role, parts: &[Value]| json!({"role": role, "parts": parts});
    let history = json!([
        turn("user", &[json!({"text": "Compare them."})]),
        turn("model", &[call("alpha.txt"), call("bravo.txt")]),
        turn("user", &[result("apples"), result("bananas")]),
        turn("model", &[call("bravo.txt")]),
        turn("user", &[result("File unchanged since last read.")]),
    ]);
    let restored = sent(&compact(auto(6_000), &history).await)[4].to_string();
    assert!(restored.contains("bananas") && !restored.contains("apples"), "{restored}");
}

#[tokio::test]
async fn a_search_shows_a_word_that_starts_a_line_of_a_written_file() {
    let content = format!("{}quokka = 7\n{}", source(1, 80), source(2, 80));
    let write = step("Write", json!({"file_path": "zoo.py", "content": content}), "Done.", &[]);
    let history = [vec![said("user", "Go.")], write, reads(3..30), echo("quokka")].concat();
    assert!(newest(&prompt(&["Bash"], &history).await).contains("quokka = 7"));
}

#[tokio::test]
async fn many_parallel_look_ups_fit_without_being_cut_again() {
    let line = |at| format!("history-recall h{}", 5 + 2 * at);
    let call = |at| json!({"type": "tool_use", "id": format!("c{at}"), "name": "Bash", "input": {"command": format!("echo {}", line(at))}});
    let result =
        |at| json!({"type": "tool_result", "tool_use_id": format!("c{at}"), "content": line(at)});
    let asked = vec![
        json!({"role": "assistant", "content": Vec::from_iter((0..16).map(call))}),
        json!({"role": "user", "content": Vec::from_iter((0..16).map(result))}),
    ];
    let answers = newest(&prompt(&["Bash"], &history(asked)).await);
    assert!(answers.matches("[Recalled").count() == 16 && !answers.contains("characters cut"));
}

#[tokio::test]
async fn a_redaction_reaches_an_answer_that_quotes_an_answer() {
    let chat = Conversation::open(MemoryStore::new(), "c1", auto(6_000)).await.unwrap();
    chat.push(said("user", KEY)).await.unwrap();
    for query in ["h1", "h3 42"] {
        let arguments = json!({"query": query});
        let answer = Recall::new(&chat).run(&arguments.to_string()).await.unwrap();
        assert!(answer.contains("night porter"), "{answer}");
        chat.push_all(step(Recall::NAME, arguments, answer, &[]), None).await.unwrap();
    }
    assert_eq!(chat.redact("h1").await.unwrap(), ["h1", "h3", "h5"]);
    assert!(!chat.get("h5").await.unwrap().unwrap().text.contains("porter"));
}
