//! The record may leave things out, but must not leave the model believing what is false.

use history_core::{Message, Part, Role};
use history_policy::View;
use serde_json::json;

use crate::common::{counted, say, step};
use crate::{budget, compact, digest};

/// The entries on `history`, which have room enough, when `question` follows it.
fn notes(history: impl IntoIterator<Item = Message>, question: &str) -> String {
    let last = [Message::new(Role::Other, 30_000), say(Role::User, question)];
    let mut view = View::from_iter(history.into_iter().chain(last));
    compact(&digest(), &mut view, budget(20_000, 10_000));
    entries(&view)
}

/// The entries on `history` in a record of about `tokens`.
fn notes_within(tokens: u64, history: impl IntoIterator<Item = Message>) -> String {
    let last = [Message::new(Role::Other, 30_000), say(Role::User, "Well?")];
    let mut view = View::from_iter(history.into_iter().chain(last));
    compact(&digest(), &mut view, budget(20_000, tokens));
    entries(&view)
}

/// The record of `view`, without its wrapper and its layers' headings.
fn entries(view: &View<Message>) -> String {
    let lines = view.summary().unwrap_or_default().lines().skip(2);
    let is_entry = |line: &&str| !line.starts_with("- Messages [") && !line.starts_with("</");
    Vec::from_iter(lines.filter(is_entry)).join("\n")
}

fn calls(steps: &[(&str, &str, &str)]) -> Vec<Message> {
    let call = |(tool, id, result): &(&str, &str, &str)| {
        step(tool, &format!(r#"{{"id":"{id}"}}"#), result)
    };
    steps.iter().flat_map(call).collect()
}

fn talk<'a>(texts: impl IntoIterator<Item = &'a str>) -> Vec<Message> {
    let roles = [Role::Assistant, Role::User].into_iter().cycle();
    roles.zip(texts).map(|(role, text)| say(role, text)).collect()
}

#[test]
fn a_correction_is_appended() {
    let history = calls(&[
        ("get", "ORD-1001", r#"{"user":"U-20001","status":"pending"}"#),
        ("test", "all", "1 failed"),
        ("get", "ORD-1001", r#"{"id":"ORD-1001","status":"cancelled"}"#),
        ("test", "all", "3 passed"),
    ]);
    assert_eq!(
        notes(history, "Was anything cancelled?"),
        "- Called get(id=ORD-1001) [h1] → status=pending, user=U-20001\n\
         - Called test(id=all) [h3] → 1 failed\n\
         - Called get(id=ORD-1001) [h5] → status=cancelled\n\
         - Called test(id=all) [h7] → 3 passed"
    );
}

#[test]
fn neighbouring_calls_share_an_entry_only_if_they_read_alike() {
    let history =
        calls(&[("pay", "A", "ok"), ("pay", "A", "ok"), ("pay", "A", "no"), ("get", "A", "no")]);
    assert_eq!(
        notes(history, "Well?"),
        "- Called pay(id=A) 2 times [h1-h3] → ok\n\
         - Called pay(id=A) [h5] → no\n\
         - Called get(id=A) [h7] → no"
    );
}

#[test]
fn a_short_answer_is_never_shown_without_its_question() {
    let question =
        format!("{}Shall I also share your data? Take your time.", "It is done. ".repeat(40));
    let history = talk(["Hello.", "Delete my account.", &question, "No.", "Understood."]);
    let records = Vec::from_iter((30..160).map(|tokens| notes_within(tokens, history.clone())));
    let answered = Vec::from_iter(records.iter().filter(|it| it.contains("[h4]: No.")));
    assert!(answered.iter().all(|it| it.contains("share your data?")), "{answered:#?}");
    assert!(answered.iter().any(|it| !it.contains("It is done.")), "{answered:#?}");
}

#[test]
fn a_reply_is_a_conclusion_also_while_the_request_after_it_stays() {
    let reply = "The retry sends no key, so the gateway charges twice. ".repeat(30);
    let mut view =
        View::from_iter(talk([&*reply, "Then give each of the charges a key of its own."]));
    view.extend(step("edit", "{}", "ok"));
    view.extend([Message::new(Role::Other, 30_000), Message::new(Role::Other, 1)]);
    compact(&digest(), &mut view, budget(30_000, 20_000));
    assert!(entries(&view).contains(reply.trim()), "{}", entries(&view));
}

#[test]
fn what_is_omitted_is_marked_in_place() {
    let reads = (0..30).flat_map(|n| step("read", &format!(r#"{{"page":{n}}}"#), "Nothing here."));
    let mut history = vec![say(Role::User, "Find the leak, and leave the pump alone.")];
    history.extend(reads.chain(talk(["The leak is in the valve."])));
    assert_eq!(
        notes_within(72, history),
        "- User said [h1]: Find the leak, and leave the pump alone.\n\
         - Omitted [h2-h60]\n\
         - Assistant said [h62]: The leak is in the valve."
    );
}

#[test]
fn work_for_the_current_request_is_marked_as_such_until_that_leaves() {
    let request = say(Role::User, "Refund order ORD-1001.");
    let mut view = View::from_iter([say(Role::User, "Hello."), request]);
    let mut notes = Vec::new();
    for (tool, role) in [("refund", Role::Other), ("log", Role::User)] {
        view.extend(step(tool, "{}", "Done."));
        view.extend([Message::new(Role::Other, 900), say(role, "So?")]);
        view.push(Message::new(Role::Other, 1));
        compact(&digest(), &mut view, budget(800, 400));
        notes.push(entries(&view));
    }
    let order = |request| {
        format!("- User said [h1]: Hello.\n- User said [h2]: {request}\n- Called refund()")
    };
    assert!(notes[0].starts_with(&order("(the request below)")), "{notes:#?}");
    assert!(notes[1].starts_with(&order("Refund order ORD-1001.")), "{notes:#?}");
}

#[test]
fn a_result_keeps_its_end_and_an_error_its_cause() {
    let log = format!(
        "Deploying 88123.\n{}ERROR:\nthe disk is gone\nso\none\ntwo\nChecks did not pass.\nRolled back.",
        String::from_iter(('a'..='z').map(|step| format!("step {step} is over\n")))
    );
    assert_eq!(
        notes(step("deploy", "{}", &log), "Well?"),
        "- Called deploy() [h1] → Deploying 88123. | ERROR: | the disk is gone | one | two | \
         Checks did not pass. | Rolled back. […]"
    );
}

#[test]
fn a_call_is_never_shown_without_how_it_came_out() {
    let items = (0..40).map(|n| format!(r#"{{"sku":"IT-{n:05}","available":false}}"#));
    let order =
        format!(r#"{{"items":[{}],"status":"cancelled"}}"#, Vec::from_iter(items).join(","));
    let log = String::from_iter((0..40).map(|n| format!("wrote /srv/part{n}.csv\n")));
    let shell = "Chunk ID: 2a3a6d\nWall time: 0.1 seconds\nProcess exited with code 2\nOutput:\nno";
    for (result, outcome) in [
        (&*order, "→ status=cancelled"),
        (&format!("{log}error: disk full\n{log}bye"), "error: disk full"),
        (shell, "→ Process exited with code 2 | no"),
        ("declined", "→ declined"),
    ] {
        let records = (30..120).map(|tokens| notes_within(tokens, step("get", "{}", result)));
        let shown = Vec::from_iter(records.filter(|it| it.contains("Called")));
        assert!(!shown.is_empty() && shown.iter().all(|it| it.contains(outcome)), "{shown:#?}");
        assert!(shown.iter().all(|it| it.matches("IT-").count() == it.matches("=false").count()));
    }
}

#[test]
fn of_a_long_list_the_thing_that_the_user_spoke_of_stays() {
    let item =
        |n| json!({"id": format!("IT-{n:05}"), "colour": if n == 31 { "mauve" } else { "grey" }});
    let list = json!({"items": Vec::from_iter((0..40).map(item)), "paid_with": "card_40417"});
    let asked = say(Role::User, "I want to send back the mauve one.");
    let record = notes_within(110, [asked].into_iter().chain(step("get", "{}", &list.to_string())));
    assert!(record.contains("IT-00031") && record.contains("card_40417"), "{record}");
    assert!(!record.contains("IT-00030") && record.ends_with("[…]"), "{record}");
}

#[test]
fn a_long_task_keeps_both_its_ends() {
    let trace = String::from_iter((0..900).map(|n| format!("at frame number {n} of the trace\n")));
    let task = say(Role::User, &format!("Fix this crash.\n{trace}Leave the tests as they are."));
    let record = notes_within(300, [task]);
    assert!(record.contains("Fix this crash.") && record.contains("Leave the tests"), "{record}");
    assert_eq!(record.matches("[…]").count(), 1);
}

#[test]
fn an_attachment_is_named() {
    let parts = [Part::Media, Part::FileName("lease.pdf".into()), Part::Media];
    assert_eq!(
        notes([counted(Role::User, parts.into())], "Well?"),
        "- User attached [h1]: lease.pdf\n- User attached [h1]: an image or a file without a name"
    );
}

#[test]
fn another_agents_finding_outranks_its_boilerplate() {
    let chatter = "I have looked into all that you asked about. ".repeat(20);
    let finding = "The fault is in ledger_close, which floors the fee twice.";
    let report =
        format!("{chatter}{finding} {chatter}\nagentId: a41f0c9\n<usage>tokens: 46666</usage>");
    let [short, whole] =
        [110, 2_000].map(|tokens| notes_within(tokens, step("Agent", "{}", &report)));
    assert!(
        short.contains("- Another agent (Agent) reported [h2]") && short.contains(finding),
        "{short}"
    );
    assert!(!whole.contains("a41f0c9") && !whole.contains("46666"), "{whole}");
}

#[test]
fn a_plan_is_shown_until_its_steps_are_done() {
    let plan = |last| {
        let steps = [("completed", "Read it"), (last, "Fix it")];
        let steps = steps.map(|(status, content)| json!({"status": status, "content": content}));
        step("todo", &json!({"todos": steps}).to_string(), "Saved.")
    };
    let open = notes(plan("pending"), "Well?");
    assert!(
        open.ends_with("- Open plan [h1]:\n  [completed] Read it\n  [pending] Fix it"),
        "{open}"
    );
    assert!(!notes([plan("pending"), plan("completed")].concat(), "Well?").contains("Open plan"));
}

#[test]
fn a_path_is_spelled_out_once_and_a_command_always() {
    let steps = [
        step("read", r#"{"path":"/srv/app/fees.py"}"#, ""),
        step("edit", r#"{"path":"/srv/app/fees.py","new":"max_retries = 2"}"#, "Written."),
        step("run", r#"{"command":"python /srv/app/fees.py","timeout":60}"#, ""),
    ];
    assert_eq!(
        notes(steps.concat(), "Well?"),
        "- Called read(path=/srv/app/fees.py) [h1]\n\
         - Called edit(writing to …/fees.py) [h3] (names used: max_retries)\n\
         - Called run(command=python /srv/app/fees.py) [h5]\n\
         - Files changed:\n  /srv/app/fees.py [h3]"
    );
}

#[test]
fn json_is_read_up_to_eight_levels_also_within_strings() {
    let is_read = |arguments: String| !notes(step("f", &arguments, ""), "Well?").contains('"');
    let nested = |depth| format!(r#"{{"a":{}"x"{}}}"#, "[".repeat(depth), "]".repeat(depth));
    assert!(is_read(nested(7)) && !is_read(nested(8)));
    let quoted = |depth| nested(depth).replace(r#""x""#, r#""[\"x\"]""#);
    assert!(is_read(quoted(5)) && !is_read(quoted(6)));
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
fn a_file_that_was_printed_has_no_outcome() {
    let file = "return fmt.Errorf(\"read failed: %w\", err)\n".repeat(30);
    let printed = step("shell", r#"{"cmd":"sed -n 1,30p read.go"}"#, &file);
    assert!(!notes(printed, "Well?").contains("failed"));
    let log = step("shell", r#"{"cmd":"cat build.log"}"#, &"error: linking failed\n".repeat(30));
    assert!(notes(log, "Well?").contains("linking failed"));
}

#[test]
fn a_finding_in_the_middle_of_a_turn_outlasts_the_announcement_of_a_call() {
    let turn = |at: usize| {
        let remark = format!("Cause {at} is a stale cache. Let me look at the next file now.");
        [vec![say(Role::Assistant, &remark)], calls(&[("get", &format!("{at}"), "Fine.")]).to_vec()]
            .concat()
    };
    let entries = notes_within(400, (0..24).flat_map(turn));
    assert!(
        entries.contains("Cause 12 is a stale cache") && !entries.contains("Let me"),
        "{entries}"
    );
}

#[test]
fn a_report_in_json_is_noted_as_its_text() {
    let report =
        json!({"agent_path": "a-1", "status": {"completed": "Findings:\n1. The pack leaks."}});
    let notice = format!("<subagent_notification>\n{report}\n</subagent_notification>");
    let entries = notes([say(Role::User, &notice)], "Well?");
    assert!(entries.ends_with("Findings:\n  1. The pack leaks."), "{entries}");
}
