//! Rare histories in which a stretch's edge could pass for the history's own.

use super::*;

fn says(role: &'static str, count: usize) -> Vec<Turn> {
    vec![Turn(role, vec![Piece::Text("Well.".into())]); count]
}

fn assert_as_whole(format: Format, turns: &[Vec<Turn>]) {
    let settings = Settings {
        format,
        max: 200,
        percent: 50,
        first_user: true,
        whole_turns: false,
        clears: false,
        summarizes: false,
        strips: false,
    };
    let history = write(format, &turns.concat());
    let partial = compact(&settings.compactor(), &history);
    let whole = compact(&settings.compactor().whole(), &history);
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
    let turns = [call("system"), says("assistant", 40), call("assistant"), says("user", 1_100)];
    assert_as_whole(Format::Gemini, &turns);
}
