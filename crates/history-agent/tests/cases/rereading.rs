//! What a history takes over from an earlier one must not change its counts.

use history_agent::{Compactor, History};
use serde_json::json;

/// A request whose last message loads a deferred tool with a description of this many `words`.
fn loading_a_tool_of(words: usize) -> String {
    let reference = json!({"type": "tool_reference", "tool_name": "big"});
    let request = json!({
        "model": "claude-sonnet-4-5",
        "tools": [
            {"name": "find", "input_schema": {}},
            {"name": "big", "description": "word ".repeat(words), "defer_loading": true},
        ],
        "messages": [
            {"role": "user", "content": "Hi"},
            {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "find", "input": {}}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": [reference]}]},
        ],
    });
    request.to_string()
}

#[tokio::test]
async fn a_message_is_counted_again_when_the_tool_that_it_loads_changes() {
    let compactor = Compactor::auto();
    let mut session = compactor.session();
    let small = session.advance(loading_a_tool_of(2)).await.unwrap().report().tokens;
    let grown = session.advance(loading_a_tool_of(300)).await.unwrap().report().tokens;
    let fresh = compactor.session().advance(loading_a_tool_of(300)).await.unwrap().report().tokens;
    assert!(fresh > small + 200);
    assert_eq!(grown, fresh);
}

#[test]
fn a_history_without_text_passes_on_no_count_that_it_could_not_make() {
    let compactor = Compactor::auto();
    let read = |previous: &[&History]| {
        History::read(&compactor, r#"[{"role":"user","content":"Hi"}]"#, previous).unwrap()
    };
    let shrunk = read(&[]).without_text();
    assert!(shrunk.counts().all(|(_, tokens)| tokens == 0));
    assert!(read(&[&shrunk]).counts().eq(read(&[]).counts()));
}
