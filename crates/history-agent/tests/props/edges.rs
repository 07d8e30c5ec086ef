//! Rare histories in which a stretch's edge could pass for the history's own.

use super::*;

fn says(role: &'static str, count: usize) -> Vec<Turn> {
    vec![Turn(role, vec![Piece::Text("Well.".into())]); count]
}

fn assert_as_whole(format: Format, turns: &[Vec<Turn>]) {
    assert_written_as_whole(format, &write(format, &turns.concat()));
}

fn assert_written_as_whole(format: Format, history: &[String]) {
    let settings = Settings {
        format,
        max: 200,
        percent: 50,
        first_user: true,
        whole_turns: false,
        clears: false,
        summarizes: false,
        strips: false,
        shrinks: false,
    };
    let partial = compact(&settings.compactor(), history);
    let whole = compact(&settings.compactor().whole(), history);
    assert!(!partial.report().whole);
    settings.assert_alike(&partial, &whole);
    for repair in &partial.report().repairs {
        assert!(whole.report().repairs.contains(repair), "{repair}");
    }
}

#[test]
fn reasoning_stays_if_its_calls_result_lies_in_the_gap() {
    for wait in 1..12 {
        // A computer call, which is removed if it has no result.
        let call = vec![Turn("assistant", vec![Piece::Thinking, Piece::Call(3)])];
        let result = vec![Turn("user", vec![Piece::Result(3, "4".into())])];
        let turns = [says("user", 1), call, says("assistant", wait), result, says("user", 1_100)];
        assert_as_whole(Format::Responses, &turns);
    }
}

#[test]
fn a_system_message_that_starts_a_stretch_does_not_come_first() {
    for after in 60..68 {
        let empty = vec![Turn("user", vec![])];
        let turns = [says("user", 1_100), empty, says("system", 1), says("user", after)];
        assert_as_whole(Format::Anthropic, &turns);
    }
}

#[test]
fn a_call_that_is_not_the_models_does_not_settle_the_opening() {
    let call = |role| vec![Turn(role, vec![Piece::Call(0)])];
    let reply = [says("assistant", 40), call("assistant"), says("assistant", 100)].concat();
    let turns = [call("system"), reply, says("user", 1_100)];
    assert_as_whole(Format::Gemini, &turns);
}

#[test]
fn a_call_that_may_wait_ties_what_precedes_its_result_in_the_gap() {
    let pairs = [
        [
            r#"{"type":"mcp_approval_request","id":"a"}"#,
            r#"{"type":"mcp_approval_response","approval_request_id":"a"}"#,
        ],
        [
            r#"{"type":"function_call","call_id":"a","name":"f","arguments":"{}","async":true}"#,
            r#"{"type":"function_call_output","call_id":"a","output":"4"}"#,
        ],
    ];
    for [call, result] in pairs {
        let mut history = write(Format::Responses, &says("user", 1_100));
        (history[0], history[20]) = (call.to_owned(), result.to_owned());
        assert_written_as_whole(Format::Responses, &history);
    }
}
