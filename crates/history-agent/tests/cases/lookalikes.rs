//! `auto` goes by shapes. These are the things that it must not take for one another.

use history_agent::Options;
use serde_json::json;

use super::runs::*;
use super::*;

#[test]
fn the_option_and_the_constructor_give_one_compactor() {
    let options: Options = serde_json::from_value(json!({"auto": true})).unwrap();
    assert_eq!(format!("{:?}", options.compactor().unwrap()), format!("{:?}", Compactor::auto()));
}

#[tokio::test]
async fn a_persons_words_after_a_code_block_are_not_output() {
    for said in [
        "Use Python 3\nand leave the tax tables alone.",
        "Requirements:\nleave the tax tables alone.",
        "<div>Total</div> should be blue, and the tax tables stay.",
        "请修改:\n不要动税表。",
        "Output:\n0\nThat is wrong, it should be 1.",
    ] {
        let text = much_later(vec![
            reply("Try:\n```py\nprint(1)\n```"),
            user(said),
            reply("Done."),
            user("Go on."),
        ])
        .await;
        assert_has(&text, &[&format!("- User said [h3]: {}", said.lines().next().unwrap())]);
    }
}

#[tokio::test]
async fn the_output_of_agents_that_act_in_text_is_not_a_persons_words() {
    for opening in [
        "<returncode>0</returncode>",
        "Observation:",
        "[read_file for 'a.py'] Result:",
        "Exit code 0",
    ] {
        let turn = |at| [reply("```sh\nmake\n```"), user(&format!("{opening}\n{}", code(at, 70)))];
        let text = text((0..60).flat_map(turn).collect()).await;
        assert!(!text.contains(&format!("]: {opening}")), "{text}");
        assert_has(&text, &["<earlier_messages>", "Called action("]);
    }
}

#[tokio::test]
async fn a_pinned_result_is_not_superseded_by_another_tools() {
    let skill = code(400, 40);
    let read_too = step("read", json!({"path": "SKILL.md"}), &skill);
    let start = [(0..38).flat_map(read).collect(), step("skill", json!({}), &skill), read_too];
    let messages = [start.concat(), (100..180).flat_map(read).collect()].concat();
    assert_has(&text_with(json!({"pin": ["tool:skill"]}), messages).await, &[&skill]);
}

#[tokio::test]
async fn a_pointer_names_the_call_that_it_means() {
    let file = |name: &str| step("read", json!({"path": name}), &code(3, 40));
    let text = text([file("a.py"), file("b.py")].concat()).await;
    assert_has(&text, &[r#"last 40 lines of h3 above, the result of read({"path":"a.py"})"#]);
}

#[tokio::test]
async fn the_cap_keeps_failures_however_they_are_worded() {
    for (usual, failure) in [
        ("copied a file\n", "npm ERR! missing script\n"),
        ("copied a file\n", "Segmentation fault (core dumped)\n"),
        ("copied a file\n", "java.lang.NullPointerException\n"),
        ("level=info msg=up\n", "level=error msg=down\n"),
        (r#"{"status":"fine"},"#, r#"{"status":"failed"},"#),
    ] {
        let log = format!("{0}{failure}{0}", usual.repeat(3_000));
        assert_has(&text(step("run", json!({}), &log)).await, &[failure, "characters cut"]);
    }
}

#[tokio::test]
async fn only_what_was_written_counts_as_changed() {
    let edit = |path: &str| json!({"path": path, "old": "a", "new": "b"});
    let shell = |command: &str| step("sh", json!({"command": command}), "");
    let steps = [
        step("edit", edit("no_1.py"), "String to replace not found in file."),
        step("search", json!({"path": "no_2.py", "text": "total"}), "3 matches"),
        shell("echo 'a > no_3.py'"),
        step("edit", edit("yes_1.py"), "Wrote error handler."),
        shell("echo hi > yes_2.txt"),
        shell("cat > yes_3 <<EOF\nFROM debian\nEOF"),
        shell("tee -a yes_4.md <<EOF\nA note.\nEOF"),
    ];
    let text = much_later(steps.concat()).await;
    assert_has(
        &text,
        &["- Files changed:\n  yes_1.py [h8], yes_2.txt [h10], yes_3 [h12], yes_4.md [h14]\n"],
    );
}

#[tokio::test]
async fn a_list_of_tickets_is_not_the_plan() {
    let plan = json!({"todos": [{"status": "pending", "content": "Add the index"}]});
    let tickets = json!({"tickets": [{"status": "closed", "title": "Printer broken"}]});
    let text = much_later([step("todo", plan, "ok"), step("close", tickets, "ok")].concat()).await;
    assert_has(&text, &["- Open plan [h2]:\n  [pending] Add the index"]);
}

#[tokio::test]
async fn secrets_in_a_command_are_masked() {
    let command = "PAY_KEY=madeup4471 deploy --password madeup5582 --to shop-7";
    let text = much_later(step("sh", json!({"command": command}), "ok")).await;
    assert!(text.contains("shop-7") && !text.contains("madeup"), "{text}");
}
