//! What the command prints. Its flags are a promise, so `--help` may only grow.

mod common;

use common::Folder;

fn transcript(commands: &[&str]) -> String {
    let folder = Folder::new();
    let run = |args: &&str| {
        let ran = folder.run(args);
        format!("$ history-cli {args}\n{}{}(exit {})\n\n", ran.out, ran.err, ran.status)
    };
    commands.iter().map(run).collect()
}

#[test]
fn help() {
    let top = Folder::new().run("--help").out;
    let listed = top.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = listed.map_while(|line| line.strip_prefix("  ")?.split(' ').next());
    let each =
        names.filter(|name| !["", "help"].contains(name)).map(|name| format!("{name} --help"));
    let all = Vec::from_iter(["--help".into()].into_iter().chain(each));
    insta::assert_snapshot!(transcript(&Vec::from_iter(all.iter().map(String::as_str))));
}

#[test]
fn the_sample() {
    insta::assert_snapshot!(transcript(&[
        "check sample.json",
        "count sample.json",
        "compact sample.json --max 2k --target 1k --summarize digest",
        "replay sample.json --max 2k --target 1k --summarize digest",
        "replay sample.json --max 2k --target 1k --clear-tool-results --json",
    ]));
}

#[test]
fn a_report() {
    let folder = Folder::new();
    let history = r#"[{"id":"a","role":"system","content":"Be brief.","tokens":5},
        {"id":"b","role":"user","content":"Go.","tokens":90},
        {"role":"assistant","tool_calls":[{"id":"c","function":{"name":"f","arguments":"{}"}}]},
        {"role":"user","content":"Stop.","tokens":5}]"#;
    folder.pipe("compact --max 80 --report report.json", history).json();
    insta::assert_snapshot!(folder.read("report.json"));
}
