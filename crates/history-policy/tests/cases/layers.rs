//! How the record grows from one compaction to the next, and how the model is told to look up.

use std::sync::{Arc, Mutex};

use history_core::{Message, Role};
use history_policy::*;

use crate::common::{Bytes, block_on, say, step};
use crate::{budget, compact, digest, results};

fn layered(summarizer: impl Summarizer + 'static) -> Policy<Message> {
    Policy::standard().with_reducer(Summarize::new(summarizer).with_allowance(8_000))
}

/// Adds turns until a compaction is due, makes it, and returns the record's blocks.
fn next_record(policy: &Policy<Message>, view: &mut View<Message>) -> Vec<String> {
    while view.tokens() <= 16_000 {
        let n = view.pushed();
        view.push(say(Role::User, &format!("Now look into part {n} of the pump, and tell me.")));
        view.extend(step("edit", &format!(r#"{{"path":"p{n}.rs","new":""}}"#), &"ok ".repeat(900)));
        view.push(say(Role::Assistant, &format!("Part {n} was worn. ").repeat(20)));
    }
    compact(policy, view, budget(16_000, 10_000));
    view.summary_blocks().into_iter().map(String::from).collect()
}

#[test]
fn layers_are_appended_and_merged_several_compactions_apart() {
    let (policy, mut view) = (layered(Digest), View::new());
    let records = Vec::from_iter((0..20).map(|_| next_record(&policy, &mut view)));
    let mut merges = Vec::new();
    for (at, pair) in records.windows(2).enumerate() {
        let layers = &pair[0][..pair[0].len() - 1];
        match pair[1].len() {
            2 => merges.push(at),
            blocks => assert!(blocks == layers.len() + 2 && pair[1].starts_with(layers)),
        }
        assert!(pair[1].last().unwrap().starts_with("- Files changed:"));
    }
    assert!(merges.len() >= 2 && merges.windows(2).all(|it| it[1] - it[0] >= 3), "{merges:?}");
    assert!(view.summary().unwrap().contains("- User said [h1]: Now look into part 0 of the pump"));
}

#[test]
fn a_request_is_noted_in_its_place_while_it_stays_and_not_again() {
    let long = format!("Port the parser. {}Keep the tests.", "Mind the details. ".repeat(20));
    for (request, times) in [("Port the parser.", 1), (&*long, 2)] {
        let mut view = View::from_iter([say(Role::User, "Hello."), say(Role::User, request)]);
        let mut records = Vec::new();
        for role in [Role::Other, Role::User] {
            view.extend(step("read", "{}", "Done."));
            view.extend([Message::new(Role::Other, 20_000), say(role, "So?")]);
            compact(&layered(Digest), &mut view, budget(16_000, 10_000));
            records.push(view.summary().unwrap().to_owned());
        }
        let (first, second) = (&records[0], &records[1]);
        assert!(first.find("[h2]: Port the parser.").unwrap() < first.find("Called").unwrap());
        assert!(
            first.contains("The current request is [h2]") && !second.contains("current request")
        );
        assert_eq!(second.matches("Port the parser.").count(), times, "{second}");
        assert_eq!(second.contains("[h2] (before some of the above): "), times == 2);
        assert!(second.contains(request));
    }
}

#[test]
fn a_short_request_ahead_of_the_record_stays_after_its_task_so_that_the_layers_stay_cached() {
    let mut view = View::from_iter([say(Role::User, "Port the parser.")]);
    for role in [Role::Other, Role::User, Role::User] {
        view.extend(step("read", "{}", "Done."));
        view.extend([Message::new(Role::Other, 20_000), say(role, "So?")]);
        compact(&layered(Digest), &mut view, budget(16_000, 10_000));
        assert_eq!(view.messages().next(), Some(&say(Role::User, "Port the parser.")));
    }
    assert!(!view.summary().unwrap().contains("current request is [h1]"));
}

/// Numbers its prose, and keeps the text that each was to replace.
#[derive(Clone, Default)]
struct Numbered(Arc<Mutex<Vec<String>>>);

#[async_trait]
impl Summarizer for Numbered {
    fn name(&self) -> String {
        "numbered".into()
    }

    async fn summarize(&self, fold: &Fold<'_>) -> Result<Option<String>, SummarizerError> {
        let mut replaced = self.0.lock().unwrap();
        replaced.push(fold.previous());
        Ok(Some(format!("Prose number {}.", replaced.len())))
    }
}

#[test]
fn a_summarizer_writes_one_layer_at_a_time_and_is_given_those_that_are_merged() {
    let (writer, mut view) = (Numbered::default(), View::new());
    let policy = layered(writer.clone());
    let records = Vec::from_iter((0..12).map(|_| next_record(&policy, &mut view)));
    let replaced = writer.0.lock().unwrap();
    for (at, blocks) in records.iter().enumerate().skip(1) {
        assert_eq!(blocks.concat().matches("Prose number").count(), blocks.len() - 1);
        match blocks.len() {
            2 => assert!(replaced[at].contains(&format!("Prose number {at}."))),
            _ => assert_eq!(replaced[at], ""),
        }
    }
    assert!(replaced.iter().any(|it| !it.is_empty()));
}

#[test]
fn a_released_summary_becomes_the_first_layer_even_if_it_was_not_shown() {
    let state = r#"{"version":2,"prose":"A trip.","notes":{"tools":[],"work":{"files":["a.rs"]},"notes":[
        {"source":"user","records":[{"facts":[{"text":"Book it."}]}]},
        {"source":{"call":{"tool":"book","arguments":"day=3"}},"id":"m2",
         "records":[{"facts":[{"key":"ref","text":"QX4471"}]}]}]}}"#;
    let summary = serde_json::json!({"state": state, "text": null, "position": 0});
    let checkpoint =
        serde_json::json!({"version": "2", "pushed": 3, "kept": [], "summary": summary});
    let checkpoint = serde_json::from_value(checkpoint).unwrap();
    let mut view = View::resume(checkpoint, Vec::new(), &Bytes).unwrap();
    view.extend([
        say(Role::User, "Thanks."),
        Message::new(Role::Other, 900),
        say(Role::User, "So?"),
    ]);
    assert_eq!(compact(&digest(), &mut view, budget(800, 400)).warnings, [""; 0]);
    let expected = "- Messages [h1-h5]:\n- Summary [h1-h3]: A trip.\n- User said [h1-h3]: Book it.\n\
        - Called book(day=3) [m2] → ref=QX4471\n- User said [h4]: Thanks.\n\
        - Files changed:\n  a.rs [h1-h3]\n";
    assert!(view.summary().unwrap().contains(expected), "{}", view.summary().unwrap());
}

fn ways() -> [(LookUpWay, &'static str, &'static str); 2] {
    [
        (LookUpWay::Tool { name: "recall".into() }, "call recall with the query `", "`"),
        (LookUpWay::Shell { tool: "Bash".into() }, "run `echo history-recall ", "` with Bash"),
    ]
}

#[test]
fn the_record_tells_of_the_way_to_look_up_only_if_there_is_one() {
    let record = |policy: Policy<Message>| {
        let mut view = View::new();
        next_record(&policy, &mut view);
        assert!(view.messages().any(is_summary));
        view.summary().unwrap().to_owned()
    };
    for (way, before, after) in ways() {
        let record = record(layered(Digest).with_look_up(way));
        assert!(
            record.lines().nth(2).unwrap().contains(&format!("{before}h17{after}")),
            "{record}"
        );
    }
    assert!(record(layered(Digest)).lines().nth(2).unwrap().starts_with("- Messages [h1-"));
}

#[test]
fn a_cut_result_cites_its_own_handle_and_the_offset_to_read_from() {
    let log = String::from_iter((0..2_000).map(|n| format!("étape {n}\n")));
    for (way, before, after) in ways() {
        let policy =
            Policy::new().with_reducer(CapResults::new().with_tokens(500)).with_look_up(way);
        let [call, mut result] = step("run", "{}", &log);
        result.handle = Some("m9".into());
        let mut view = View::new();
        for message in [call, result] {
            policy.admit(&mut view, message, &Bytes, budget(9_000, 9_000));
        }
        let (start, marker) = results(&view)[0].split_once("\n[… ").unwrap();
        let offset = start.chars().count();
        let words =
            format!("cut from m9 at offset {offset}; to read it, {before}m9 {offset}{after} …]");
        assert!(log.starts_with(start) && marker.contains(&words), "{marker}");

        // The test's editor drops the handle from what it edits.
        view.extend([say(Role::Assistant, "Seen."), say(Role::User, "So?")]);
        let clearing = policy.with_reducer(ClearToolResults::new().keep_newest(0));
        block_on(clearing.compact(&mut view, &Bytes, budget(400, 300))).unwrap();
        let stub = format!("[cleared: m9, the result of run({{}}); to read it, {before}m9{after}]");
        assert_eq!(results(&view), [stub]);
    }
}
