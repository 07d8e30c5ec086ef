//! What is flagged, how it is repaired, and where a history may be cut.

use history_core::{Budget, Message, Role, Rules};
use history_format::{Flaw, Format, Repaired, Request, check, repair};

use crate::{codec, decode};

/// Writes `S U A A(x) T(x) R` in a format. `A(x,y)` and `T(x,y)` hold several.
fn history(format: Format, script: &str) -> Vec<Message> {
    let write = |word: &str| {
        let ids = word[1..].trim_matches(['(', ')']).split_terminator(',');
        let each = |it: &str| Vec::from_iter(ids.clone().map(|id| it.replace('#', id))).join(",");
        let role = match (&word[..1], format) {
            ("S", _) => "system",
            ("A", Format::Gemini) => "model",
            ("A", _) => "assistant",
            _ => "user",
        };
        let listed = |key, it| format!(r#"{{"role":"{role}","{key}":[{}]}}"#, each(it));
        match (format, word.get(..2).unwrap_or(word)) {
            (Format::Chat, "A(") => listed("tool_calls", r##"{"id":"#","function":{"name":"f"}}"##),
            (Format::Chat, "T(") => each(r##"{"role":"tool","tool_call_id":"#","content":"r#"}"##),
            (Format::Responses, "A(") => each(r##"{"type":"function_call","call_id":"#"}"##),
            (Format::Responses, "T(") => {
                each(r##"{"type":"function_call_output","call_id":"#","output":"r#"}"##)
            }
            (Format::Anthropic, "A(") => listed("content", r##"{"type":"tool_use","id":"#"}"##),
            (Format::Anthropic, "T(") => {
                listed("content", r##"{"type":"tool_result","tool_use_id":"#","content":"r#"}"##)
            }
            (Format::Gemini, "A(") => listed("parts", r##"{"function_call":{"name":"#"}}"##),
            (Format::Gemini, "T(") => listed(
                "parts",
                r##"{"function_response":{"name":"#","response":{"output":"r#"}}}"##,
            ),
            (Format::Gemini, _) => format!(r#"{{"role":"{role}","parts":[{{"text":"x"}}]}}"#),
            (_, "R") => r#"{"type":"reasoning","summary":[]}"#.into(),
            _ => format!(r#"{{"role":"{role}","content":"x"}}"#),
        }
    };
    decode(&codec(format, ""), &Vec::from_iter(script.split(' ').map(write)).join("\n"))
}

fn repaired(format: Format, script: &str) -> Repaired {
    repair(&codec(format, ""), &Request::default(), history(format, script))
}

/// `origins` lists where each message came from, with `+` for a new one.
#[track_caller]
fn assert_repair(format: Format, script: &str, flaws: &[Flaw], origins: &str) {
    let repaired = repaired(format, script);
    let origin = |at: &Option<usize>| at.map_or("+".into(), |at| at.to_string());
    assert_eq!(Vec::from_iter(repaired.origins.iter().map(origin)).join(" "), origins, "{format}");
    assert_eq!(Vec::from_iter(repaired.repairs.iter().map(|it| it.kind)), flaws, "{format}");
}

#[track_caller]
fn assert_found(format: Format, model: &str, lines: &str, expected: &[(usize, Flaw)]) {
    let codec = codec(format, model);
    let found = check(&codec, &Request::default(), &decode(&codec, lines));
    assert_eq!(Vec::from_iter(found.iter().map(|it| (it.position, it.kind))), expected);
}

const PROVIDERS: [Format; 4] = [Format::Chat, Format::Responses, Format::Anthropic, Format::Gemini];

#[test]
fn an_interrupted_call_gets_a_stub_and_a_last_one_waits() {
    for format in PROVIDERS {
        assert_repair(format, "U A(a) U", &[Flaw::CallWithoutResult], "0 1 + 2");
        assert_repair(format, "U A(a)", &[], "0 1");
        let found = check(&codec(format, ""), &Request::default(), &history(format, "U A(a)"));
        assert_eq!(
            found[0].to_string(),
            r#"message 2: note: the call "a" awaits its result [awaiting-results]"#
        );
        assert_eq!(found.len(), 1);
    }
    assert_repair(Format::Chat, "U A(a,b) T(a)", &[], "0 1 2");
    assert_repair(Format::Chat, "U A(a,b) T(b) U", &[Flaw::CallWithoutResult], "0 1 2 + 3");
    assert_repair(Format::Gemini, "U A(a,b) T(b) U", &[Flaw::CallWithoutResult], "0 1 2 3");
}

#[test]
fn an_orphan_is_quoted_and_is_not_the_users_request() {
    for format in PROVIDERS {
        assert_repair(format, "U T(a)", &[Flaw::ResultWithoutCall], "0 1");
        let quote = &repaired(format, "U T(a)").messages[1];
        assert!(quote.json.contains(r"]\nra"), "{}", quote.json);
        assert_eq!(codec(format, "").decode(&quote.json).unwrap().role, Role::Other);
    }
}

#[test]
fn a_late_result_moves_up_to_its_call() {
    for format in [Format::Chat, Format::Anthropic, Format::Gemini] {
        assert_repair(format, "U A(a) U T(a)", &[Flaw::MisplacedResult], "0 1 3 2");
    }
    assert_repair(Format::Responses, "U A(a) U T(a)", &[], "0 1 2 3");
    let waits = repaired(Format::Responses, "U A(a) U T(a) A").messages;
    assert_eq!(
        Vec::from_iter(waits.iter().map(|it| it.mid_call)),
        [false, false, true, true, false]
    );
}

#[test]
fn neighbours_are_merged_as_each_provider_does() {
    assert_repair(Format::Anthropic, "U A(a) A(b) T(a) T(b)", &[], "0 1 2 3 4");
    assert_repair(Format::Gemini, "U A(a) A(b) T(a,b)", &[], "0 1 2 3");
    assert_repair(Format::Gemini, "U A(a,b) T(a) T(b)", &[Flaw::MisplacedResult], "0 1 2");
    assert_repair(Format::Chat, "U A(a) A(b) T(a) T(b)", &[Flaw::MisplacedResult; 2], "0 1 3 2 4");
}

#[test]
fn reused_ids_pair_in_order_and_anthropic_needs_new_ones_within_a_reply() {
    let script = "U A(c) T(c) A(c) T(c)";
    for format in PROVIDERS {
        assert_repair(format, script, &[], "0 1 2 3 4");
    }
    assert_repair(Format::Chat, "U A(c) U A(c) T(c)", &[Flaw::CallWithoutResult], "0 1 + 2 3 4");
    let renamed = repaired(Format::Anthropic, "U A(c) A(c) T(c) T(c)").messages;
    let has_new_id = Vec::from_iter(renamed.iter().map(|it| it.json.contains("\"c_2\"")));
    assert_eq!(has_new_id, [false, false, true, false, true]);
}

#[test]
fn reasoning_needs_the_item_that_it_led_to() {
    assert_repair(Format::Responses, "U R R A(a) T(a) R A", &[], "0 1 2 3 4 5 6");
    assert_repair(Format::Responses, "U R U", &[Flaw::ReasoningWithoutItem], "0 2");
    let stored = r#"{"type":"reasoning","id":"rs_1","summary":[]}
        {"role":"assistant","content":"edited"}"#;
    assert_found(Format::Responses, "", stored, &[(0, Flaw::ReasoningWithoutItem)]);
    assert_found(
        Format::Responses,
        "",
        &stored.replace("{\"role", "{\"id\":\"msg_1\",\"role"),
        &[],
    );
}

#[test]
fn gemini_3_needs_signatures_in_the_current_turn_alone() {
    let messages = history(Format::Gemini, "U A(a) T(a) U A(b) A(c) T(b,c)");
    let repair =
        |model| repair(&codec(Format::Gemini, model), &Request::default(), messages.clone());
    assert_eq!(repair("gemini-2.5-pro").repairs, []);
    let signed = repair("models/gemini-3-flash-preview");
    assert_eq!(Vec::from_iter(signed.repairs.iter().map(|it| it.position)), [4]);
    assert!(signed.messages[4].json.contains(r#""thought_signature":"skip_thought"#));
    assert_repair(Format::Gemini, "A(a) T(a) U", &[Flaw::OpensWithCall], "+ 0 1 2");
}

#[test]
fn anthropics_system_messages_have_their_place() {
    assert_repair(Format::Anthropic, "U S S A U S", &[], "0 1 2 3 4 5");
    assert_repair(Format::Anthropic, "U A S U", &[Flaw::MisplacedMessage], "0 1 2 3");
    let first = &repaired(Format::Anthropic, "S U").messages[0];
    assert_eq!((first.role, &*first.json), (Role::System, r#"{"role":"user","content":"x"}"#));
    let lines = "{\"role\":\"user\",\"content\":\"a\"}\n{\"role\":\"system\",\"content\":\"b\"}";
    assert_found(Format::Anthropic, "claude-sonnet-5", lines, &[(1, Flaw::MisplacedMessage)]);
}

#[test]
fn chats_empty_forms_are_judged_by_model() {
    let lines = r#"{"role":"assistant","content":null,"tool_calls":null}
        {"role":"assistant","content":"a","tool_calls":[]}
        {"role":"Human","content":"a"}"#;
    let flaws = [(0, Flaw::EmptyContent), (1, Flaw::EmptyCalls), (2, Flaw::UnknownRole)];
    assert_found(Format::Chat, "gpt-4o", lines, &flaws);
    assert_found(Format::Chat, "llama-3", lines, &[flaws[0], flaws[2]]);
    assert_found(Format::Plain, "", lines, &[]);
    let built = [Message::new(Role::User, 1)];
    assert_eq!(
        check(&codec(Format::Chat, ""), &Request::default(), &built)[0].kind,
        Flaw::Unreadable
    );
}

#[test]
fn results_for_a_stored_conversation_survive_repair_and_compaction() {
    let (format, request) = (Format::Responses, r#"{"previous_response_id":"resp_1"}"#);
    let request = Request::parse(request).unwrap();
    let repaired = repair(&codec(format, ""), &request, history(format, "S T(a) T(b) A U A U"));
    assert_eq!(repaired.repairs, []);
    let rules =
        Rules::new().with(history_format::Bridges::new(&codec(format, ""), &request).rule());
    assert_eq!(rules.plan(&repaired.messages, Budget::new(1, 1).unwrap()).kept(), [0..3, 6..7]);
}

#[test]
fn the_newest_unit_is_whole() {
    for (format, script, start) in [
        (Format::Responses, "U R A(c) T(c)", 1),
        (Format::Responses, "U A U R A", 3),
        (Format::Chat, "U A A", 2),
        (Format::Chat, "U A(a,b) T(a) T(b)", 1),
        (Format::Anthropic, "U A U S A", 2),
        (Format::Gemini, "U A U A(c) T(c)", 2),
    ] {
        let messages = repaired(format, script).messages;
        let plan = Rules::new().with(format).plan(&messages, Budget::new(1, 1).unwrap());
        assert_eq!(
            plan.kept(),
            std::slice::from_ref(&(start..messages.len())),
            "{format} {script}"
        );
    }
}

#[test]
fn content_that_is_no_text_is_sent_as_text() {
    let results = [
        (Format::Chat, r#"{"role":"tool","tool_call_id":"a","content":@}"#),
        (Format::Responses, r#"{"type":"function_call_output","call_id":"a","output":@}"#),
        (
            Format::Anthropic,
            r#"{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":@}]}"#,
        ),
    ];
    for (format, result) in results {
        for (given, sent) in [("5", r#""5""#), (r#"{"n": 1.50}"#, r#""{\"n\": 1.50}""#)] {
            let with = |content| {
                let lines =
                    [result, r#"{"role":"user","content":@}"#].join("\n").replace('@', content);
                [history(format, "U A(a)"), decode(&codec(format, ""), &lines)].concat()
            };
            let repaired = repair(&codec(format, ""), &Request::default(), with(given));
            let json = |all: Vec<Message>| Vec::from_iter(all.into_iter().map(|it| it.json));
            let flaws = Vec::from_iter(repaired.repairs.iter().map(|it| it.kind));
            assert_eq!(flaws, [Flaw::ContentNotText; 2], "{format}");
            assert_eq!(json(repaired.messages), json(with(sent)));
        }
    }
}

#[test]
fn a_server_call_is_the_models_and_has_one_result() {
    let call = r#"{"type":"server_tool_use","id":"s"}"#;
    let result = r#"{"type":"web_search_tool_result","tool_use_id":"s"}"#;
    let codec = codec(Format::Anthropic, "");
    for (role, blocks, flaw) in [
        ("user", call.to_owned(), Flaw::WrongSender),
        ("assistant", [call, result, result].join(","), Flaw::ResultWithoutCall),
    ] {
        let history = decode(&codec, &format!(r#"{{"role":"{role}","content":[{blocks}]}}"#));
        let repairs = repair(&codec, &Request::default(), history).repairs;
        assert_eq!(Vec::from_iter(repairs.iter().map(|it| it.kind)), [flaw]);
    }
}

#[test]
fn a_server_call_whose_id_is_used_again_was_interrupted() {
    let call = r#"{"role":"assistant","content":[{"type":"server_tool_use","id":"s"}]}"#;
    let result =
        r#"{"role":"assistant","content":[{"type":"web_search_tool_result","tool_use_id":"s"}]}"#;
    let codec = codec(Format::Anthropic, "");
    let history = decode(&codec, &(format!("{call}\n").repeat(50) + result));
    assert_eq!(repair(&codec, &Request::default(), history).origins, [Some(49), Some(50)]);
}
