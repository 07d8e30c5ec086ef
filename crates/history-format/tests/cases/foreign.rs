//! Formats that resemble ours are refused by name, and what is merely new is kept.

use history_format::{Document, ErrorKind, Format, Request, check, repair};

use crate::{codec, decode};

const USER: &str = r#"{"role":"user","content":"Go."}"#;

#[test]
fn other_formats_are_refused_with_their_name_and_the_place() {
    for (name, message) in [
        ("Vercel", r#"{"role":"assistant","content":[{"type":"tool-call","toolCallId":"a"}]}"#),
        ("Vercel", r#"{"role":"tool","content":[{"type":"tool-result","toolCallId":"a"}]}"#),
        ("JavaScript", r#"{"role":"toolResult","toolCallId":"a","content":"4"}"#),
        ("Genkit", r#"{"role":"model","content":[{"toolRequest":{"name":"f"}}]}"#),
        ("LangChain", r#"{"type":"human","data":{"content":"Hi"}}"#),
        ("LangChain", r#"{"role":"assistant","tool_calls":[{"id":"a","name":"f","args":{}}]}"#),
        ("Interactions", r#"{"type":"function_result","call_id":"a","result":"4"}"#),
        ("Claude Code", r#"{"type":"user","sessionId":"s","message":{"role":"user"}}"#),
        ("Codex", r#"{"type":"response_item","payload":{"type":"message"}}"#),
        ("ShareGPT", r#"{"from":"human","value":"Hi"}"#),
        ("\"contents\"", r#"{"role":"tool","contents":[{"type":"function_result","result":"4"}]}"#),
        ("\"blocks\"", r#"{"role":"user","blocks":[{"block_type":"text","text":"Hi"}]}"#),
        ("toolresult", r#"{"role":"user","content":[{"type":"toolresult","id":"a"}]}"#),
        ("tool_request", r#"{"role":"assistant","content":[{"type":"tool_request"}]}"#),
        ("whole response", r#"{"choices":[{"message":{}}]}"#),
        ("Cursor", r#"{"role":"user","message":{"content":[{"type":"text","text":"Hi"}]}}"#),
        ("\"body\"", r#"{"role":"user","content":null,"body":"Hi"}"#),
        ("wraps", r#"{"type":"note","message":{"role":"user","content":"Hi"}}"#),
    ] {
        for file in [format!("[{USER},\n{message}]"), format!("{{\"input\":[{USER},\n{message}]}}")]
        {
            let document = Document::parse(file).unwrap();
            let error = document.validate(document.detect().unwrap()).unwrap_err();
            assert_eq!(
                (error.kind(), error.place().line),
                (ErrorKind::Foreign, Some(2)),
                "{message}"
            );
            assert!(error.to_string().contains(name), "{error}");
        }
    }
    for (name, part) in
        [("Vercel", r#"{"type":"text","text":"Hi"}"#), ("Pydantic", r#"{"part_kind":"text"}"#)]
    {
        let error = codec(Format::Gemini, "").decode(&format!(r#"{{"parts":[{part}]}}"#));
        assert!(error.unwrap_err().to_string().contains(name));
    }
}

#[test]
fn an_unknown_type_is_kept_only_in_a_history_of_a_known_format() {
    let read = |file: String| {
        let document = Document::parse(file).unwrap();
        document.detect().and_then(|format| document.validate(format))
    };
    let new = r#"{"type":"hologram","id":"h_1"}"#;
    assert!(read(format!("[{USER},{new}]")).is_err());
    assert_eq!(read(format!(r#"{{"input":[{USER},{new}]}}"#)), Ok(()));
    assert_eq!(read(format!(r#"[{new},{{"type":"reasoning"}}]"#)), Ok(()));
    assert_eq!(read(format!(r#"[{{"role":"user","content":[{new}]}}]"#)), Ok(()));
}

#[test]
fn a_repair_keeps_what_it_does_not_understand() {
    for content in
        [r#"[{"type":"table","rows":[4471]}]"#, r#"[{"booking":4471}]"#, r#""","result":4471"#]
    {
        let codec = codec(Format::Chat, "");
        let orphan = format!(r#"{{"role":"tool","tool_call_id":"a","content":{content}}}"#);
        let repaired = repair(&codec, &Request::default(), decode(&codec, &orphan));
        assert!(repaired.messages[0].json.contains("4471"));
    }
}

#[test]
fn a_call_that_cline_answers_as_text_gets_that_text_as_its_result() {
    use history_core::Part;

    let call =
        |id, name| format!(r#"{{"type":"tool_use","id":"{id}","name":"{name}","input":{{}}}}"#);
    let calls =
        [call("a", "read_file"), call("b", "read_file"), call("c", "ask"), call("d", "read")];
    let texts = [
        "[read_file for 'a.py'] Result:\\nx = 1",
        "[read_file for 'b.py'] Result:",
        "y = 2",
        "[ask] Result:",
        "<environment_details>Act mode</environment_details>",
    ];
    let texts = texts.map(|text| format!(r#"{{"type":"text","text":"{text}"}}"#));
    let (calls, texts) = (calls.join(","), texts.join(","));
    let history = format!(
        r#"{USER}
        {{"role":"assistant","content":[{calls}]}}
        {{"role":"user","content":[{texts}]}}"#
    );
    let (codec, request) = (codec(Format::Anthropic, ""), Request::default());
    let repaired = repair(&codec, &request, decode(&codec, &history)).messages;

    assert_eq!(check(&codec, &request, &repaired), []);
    let said = repaired[2..].iter().flat_map(|message| &message.parts).map(|part| match part {
        Part::Result { text, .. } => format!("result {text}"),
        other => format!("{other:?}"),
    });
    let expected = [
        "result [read_file for 'a.py'] Result:\nx = 1",
        "result [read_file for 'b.py'] Result:\ny = 2",
        "result [ask] Result:",
        "result [No result: the call was interrupted.]",
        r#"Text("<environment_details>Act mode</environment_details>")"#,
    ];
    assert_eq!(Vec::from_iter(said), expected);
}

#[test]
fn a_result_in_text_answers_the_call_whose_argument_it_quotes() {
    let call = |id| {
        format!(r#"{{"type":"tool_use","id":"{id}","name":"read","input":{{"path":"{id}.py"}}}}"#)
    };
    let (a, b) = (call("a"), call("b"));
    let history = format!(
        r#"{USER}
        {{"role":"assistant","content":[{a},{b}]}}
        {{"role":"user","content":[{{"type":"text","text":"[read for 'b.py'] Result:\ny = 2"}}]}}"#
    );
    let codec = codec(Format::Anthropic, "");
    let repaired = repair(&codec, &Request::default(), decode(&codec, &history)).messages;
    assert_eq!(
        repaired[2].parts[1],
        history_format::core::Part::result("b", "[read for 'b.py'] Result:\ny = 2")
    );
}

#[test]
fn words_under_an_unknown_name_are_refused_rather_than_read_as_nothing() {
    let codec = codec(Format::Chat, "");
    for field in [
        r#""payload":{"content":"hi"}"#,
        r#""prompt":"hi""#,
        r#""rawText":"hi""#,
        r#""said":"one two three four five""#,
    ] {
        assert!(codec.decode(&format!(r#"{{"role":"user",{field}}}"#)).is_err(), "{field}");
    }
    assert!(
        codec.decode(r#"{"role":"assistant","name":"clerk","time":"2026-01-02 10:00"}"#).is_ok()
    );
}
