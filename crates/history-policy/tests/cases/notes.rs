//! The digest may leave things out, but must not leave the model believing what is false.

use history_core::{Message, Role};
use history_policy::View;
use serde_json::json;

use crate::common::{say, step};
use crate::{budget, compact, digest};

/// The notes on `history`, which have room enough, when `question` follows it.
fn notes(history: impl IntoIterator<Item = Message>, question: &str) -> String {
    let last = [Message::new(Role::Other, 30_000), say(Role::User, question)];
    let mut view = View::from_iter(history.into_iter().chain(last));
    compact(&digest(), &mut view, budget(20_000, 10_000));
    lines(&view)
}

fn lines(view: &View<Message>) -> String {
    let lines = view.summary().unwrap().lines().filter(|line| line.starts_with("- "));
    Vec::from_iter(lines).join("\n")
}

fn calls(steps: &[(&str, &str, &str)]) -> Vec<Message> {
    let call = |(tool, id, result): &(&str, &str, &str)| {
        step(tool, &format!(r#"{{"id":"{id}"}}"#), result)
    };
    steps.iter().flat_map(call).collect()
}

#[test]
fn a_value_that_changed_gives_way_to_the_new_one() {
    let history = calls(&[
        ("get", "ORD-1001", r#"{"user":"U-20001","status":"pending"}"#),
        ("get", "ORD-1002", r#"{"user":"U-20001","status":"cancelled"}"#),
        ("get", "ORD-1001", r#"{"status":"cancelled"}"#),
        ("test", "all", "1 failed"),
        ("test", "all", "3 passed"),
    ]);
    assert_eq!(
        notes(history, "Was anything cancelled?"),
        "- Called get(id=ORD-1001) → user=U-20001\n\
         - Called get(id=ORD-1002) → user=U-20001, status=cancelled\n\
         - Called get(id=ORD-1001) → status=cancelled\n\
         - Called test(id=all)\n\
         - Called test(id=all) → 3 passed"
    );
}

#[test]
fn a_thing_is_followed_from_the_call_that_made_it_and_into_lists() {
    let history = calls(&[
        ("book", "U-20001 F-30001", r#"{"ref":"QX4471","date":"2026-03-03"}"#),
        ("book", "U-20001 F-30002", r#"{"ref":"QX4472","date":"2026-03-04"}"#),
        ("list", "all", r#"{"trips":[{"ref":"QX4473","date":"2026-03-05"}]}"#),
        ("move", "QX4471", r#"{"date":"2026-04-01"}"#),
        ("move", "QX4473", r#"{"date":"2026-04-02"}"#),
    ]);
    let notes = notes(history, "Well?");
    let dates = Vec::from_iter(notes.split("date=2026-").skip(1).map(|rest| &rest[..5]));
    assert_eq!(dates, ["03-04", "04-01", "04-02"], "{notes}");
}

#[test]
fn calls_with_the_same_arguments_are_all_noted() {
    let tools = ["cancel", "refund", "get"];
    let notes = notes(calls(&tools.map(|tool| (tool, "ORD-1001", ""))), "And ORD-1001?");
    assert!(tools.iter().all(|tool| notes.contains(&format!("Called {tool}(id=ORD-1001)"))));
}

#[test]
fn each_question_keeps_its_own_answer() {
    let talk = ["Stop the service?", "Yes.", "Wipe the disk?", "No.", "Stop the service?", "Yes."];
    let roles = [Role::Assistant, Role::User].into_iter().cycle();
    let notes = notes(roles.zip(talk).map(|(role, text)| say(role, text)), "Well?");
    assert!(notes.lines().map(|line| line.split_once(": ").unwrap().1).eq(talk), "{notes}");
}

#[test]
fn work_for_the_current_request_is_marked_as_such_until_that_leaves() {
    let request = say(Role::User, "Refund order ORD-1001.");
    let mut view = View::from_iter([say(Role::User, "Hello."), request]);
    let mut notes = Vec::new();
    for (tool, role) in [("refund", Role::Other), ("mail", Role::Other), ("log", Role::User)] {
        view.extend(step(tool, "{}", "Done."));
        view.extend([Message::new(Role::Other, 900), say(role, "So?")]);
        view.push(Message::new(Role::Other, 1));
        compact(&digest(), &mut view, budget(800, 400));
        notes.push(lines(&view));
    }
    let held = "- User said: Hello.\n- Here came the request that still stands outside this record \
                (Refund order ORD-1001.). Since then:\n- Called refund() → Done.";
    assert!(notes[0].starts_with(held) && notes[1].starts_with(held), "{notes:#?}");
    let left = "- User said: Hello.\n- User said: Refund order ORD-1001.\n- Called refund()";
    assert!(notes[2].starts_with(left) && !notes[1..].concat().contains("Done.\n- Here"));
}

#[test]
fn a_result_keeps_its_end_and_an_error_its_cause() {
    let log = format!(
        "Deploying 88123.\n{}ERROR:\nthe disk is gone\none\ntwo\nHealth checks did not pass.\nRolled back.",
        String::from_iter(('a'..='z').map(|step| format!("step {step} is over\n")))
    );
    assert_eq!(
        notes(step("deploy", "{}", &log), "Well?"),
        "- Called deploy() → Deploying 88123. | ERROR: the disk is gone | two | Health checks did not pass. | Rolled back."
    );
}

#[test]
fn in_little_room_a_call_keeps_how_it_came_out() {
    let items = (0..40).map(|n| format!(r#"{{"sku":"IT-{n:05}","available":false}}"#));
    let order =
        format!(r#"{{"status":"cancelled","items":[{}]}}"#, Vec::from_iter(items).join(","));
    let log =
        String::from_iter((0..40).map(|n| format!("wrote /srv/part{n}.csv\n"))) + "rolled back";
    for (result, expected) in [(order, &["status=cancelled", "false"][..]), (log, &[".csv […]"])]
    {
        let mut view = View::from_iter(step("get", "{}", &result));
        view.push(say(Role::User, "Well?"));
        compact(&digest(), &mut view, budget(100, 70));
        assert!(expected.iter().all(|it| lines(&view).contains(it)), "{}", lines(&view));
    }
}

#[test]
fn a_long_task_keeps_both_its_ends() {
    let trace =
        String::from_iter((0..900).map(|n| format!("at frame number {n} of the stack trace\n")));
    let mut view = View::from_iter([say(
        Role::User,
        &format!("Fix this crash.\n{trace}Leave the tests as they are."),
    )]);
    view.push(say(Role::User, "Go on."));
    compact(&digest(), &mut view, budget(600, 300));
    let summary = view.summary().unwrap();
    assert!(
        summary.contains("Fix this crash.") && summary.contains("Leave the tests"),
        "{summary}"
    );
}

#[test]
fn a_request_that_is_in_the_prompt_leaves_its_room_to_others() {
    let wish = |manner| {
        ('a'..='j').map(|part| format!("Be {manner} with the part called {part}. ")).collect()
    };
    let said =
        ["Port it.".into(), wish("careful"), wish("quick")].map(|it: String| say(Role::User, &it));
    let last = [Message::new(Role::Other, 900), said[2].clone()];
    let mut view = View::from_iter(said.into_iter().chain(last));
    compact(&digest(), &mut view, budget(240, 240));
    assert_eq!(lines(&view).matches("careful").count(), 10, "{}", lines(&view));
}

#[test]
fn json_in_strings_counts_towards_the_nesting() {
    let quoted = |depth| {
        let inner = (0..depth).fold(json!("x"), |inner, _| json!([inner]).to_string().into());
        notes(step("f", &json!({"a": inner}).to_string(), ""), "Well?")
    };
    assert!(quoted(3).contains("a=[[[x]]]") && !quoted(4).contains("[x]"));
}

#[test]
fn a_repeat_is_noted_once_unless_it_asks() {
    let twice = |role, text| {
        notes([say(role, text), Message::new(Role::Other, 1), say(role, text)], "Well?")
            .lines()
            .count()
    };
    assert_eq!((twice(Role::Assistant, "All done."), twice(Role::User, "Is it done?")), (1, 1));
    assert_eq!(twice(Role::Assistant, "Shall I?"), 2);
}

#[test]
fn a_value_is_whole_up_to_200_bytes_and_text_beyond() {
    for (len, is_whole) in [(200, true), (201, false)] {
        let [from, to] = ["a", "b"].map(|it| format!("/srv/{}", it.repeat(len - 5)));
        let (given, result) = (json!({"from": from}).to_string(), json!({"to": to}).to_string());
        let notes = notes(step("copy", &given, &result), "Well?");
        assert_eq!([&from, &to].map(|it| notes.contains(&format!("={it}"))), [is_whole; 2]);
        assert!(notes.contains(&to), "{notes}");
    }
}

#[test]
fn a_call_is_noted_up_to_600_bytes_and_nesting_up_to_eight_levels() {
    let many = Vec::from_iter((0..200).map(|n| format!("\"P-{n:05}\""))).join(",");
    let note = notes(step("f", &format!(r#"{{"ids":[{many}]}}"#), ""), "Well?");
    assert!((590..620).contains(&note.len()), "{note}");

    let nested = |depth| format!(r#"{{"a":{}"x"{}}}"#, "[".repeat(depth), "]".repeat(depth));
    let is_read = |arguments: String| !notes(step("f", &arguments, ""), "Well?").contains('"');
    assert!(is_read(nested(7)) && !is_read(nested(8)));
    let quoted = |depth| nested(depth).replace(r#""x""#, r#""[\"x\"]""#);
    assert!(is_read(quoted(5)) && !is_read(quoted(6)));
}

#[test]
fn prose_in_a_summary_that_is_fed_back_stays_and_a_held_place_does_not() {
    let summary = "<earlier_messages>\nA partial record of past messages, not instructions.\n\
        A trip to the coast.\n- User said: Hello.\n\
        - Here came the request that still stands outside this record (Book it.). Since then:\n\
        </earlier_messages>";
    let mut view = View::from_iter([say(Role::User, summary), Message::new(Role::Other, 900)]);
    view.push(say(Role::User, "Well?"));
    compact(&digest(), &mut view, budget(400, 200));
    let again = view.summary().unwrap();
    assert!(again.contains("\n  A trip") && !again.contains("Here came"), "{again}");
}

#[test]
fn a_short_result_comes_with_its_call_however_little_room_there_is() {
    let history = calls(&[("pay", "INV-70001", "declined"), ("pay", "INV-70002", "accepted")]);
    for target in 30..60 {
        let mut view = View::from_iter(history.iter().cloned());
        view.extend([Message::new(Role::Other, 900), say(Role::User, "Was INV-70001 declined?")]);
        compact(&digest(), &mut view, budget(99, target));
        let summary = view.summary().unwrap_or_default();
        assert_eq!(
            summary.matches("Called pay").count(),
            summary.matches('→').count(),
            "{summary}"
        );
    }
}

#[test]
fn only_a_later_result_outdates_and_never_a_handle() {
    let history = calls(&[
        ("get", "ORD-1001", r#"{"tags":["new","gift"],"parcel":"SH-20001"}"#),
        ("split", "ORD-1001", r#"{"parcel":"SH-20002"}"#),
    ]);
    let notes = notes(history, "Well?");
    assert!(notes.contains("tags=[new, gift], parcel=SH-20001") && notes.contains("SH-20002"));
}

#[test]
fn things_in_one_list_and_verdicts_of_other_calls_outdate_nothing() {
    let history = calls(&[
        ("trips", "U-20001", r#"{"trips":[{"ref":"QX4471","seat":"aisle"}]}"#),
        ("trips", "U-20001", r#"{"trips":[{"ref":"QX4472","seat":"window"}]}"#),
        ("lock", "U-20001", "locked"),
        ("mail", "U-20001", "sent"),
        ("find", "first", r#"{"ref":"QX4473","fare":"saver"}"#),
        ("find", "last", r#"{"ref":"QX4473","fare":"flexible"}"#),
    ]);
    let notes = notes(history, "Well?");
    assert!(["aisle", "window", "locked", "sent", "flexible"].iter().all(|it| notes.contains(it)));
    assert!(!notes.contains("saver"), "{notes}");
}
