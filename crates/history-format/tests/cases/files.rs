//! Files as people have them.

use history_format::{Document, ErrorKind, Format, MAX_DEPTH, Request};

use crate::codec;

const CLEAN: &str =
    "{\"role\":\"user\",\"content\":\"é😀\"}\n{\"role\":\"assistant\",\"content\":\"b\"}\n";

fn parse(text: &str) -> Document {
    Document::parse(text).unwrap()
}

fn refusal(bytes: impl Into<Vec<u8>>) -> (ErrorKind, String) {
    let read = Document::parse(bytes).and_then(|it| it.validate(it.detect()?));
    read.map_err(|error| (error.kind(), error.to_string())).unwrap_err()
}

#[test]
fn encodings_and_line_ends_give_the_clean_file() {
    let marked = format!("\u{feff}{CLEAN}");
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect();
    let files: [Vec<u8>; 6] = [
        marked.clone().into(),
        utf16(&marked.replace('\n', "\r\n"), u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        CLEAN.replace('\n', "\r\n").into(),
        format!("\n{}", CLEAN.replace('\n', " \n\n")).into(),
        CLEAN.trim().into(),
    ];
    for file in files {
        let document = Document::parse(file).unwrap();
        assert_eq!(document.write(document.messages()), CLEAN);
    }
}

#[test]
fn a_byte_order_mark_in_a_message_is_its_text() {
    let json = "{\"role\":\"user\",\"content\":\"\u{feff}a\"}";
    assert!(parse(&format!("\u{feff}{json}\n{json}")).messages().eq([json, json]));
}

#[test]
fn what_has_parts_is_a_message_whatever_else_it_has() {
    let json = r#"{"contents":[],"parts":[{"text":"Hi"}]}"#;
    assert!(parse(&format!("[{json},{json}]")).messages().eq([json, json]));
}

#[test]
fn the_usual_slips_are_named() {
    for (file, column, cause) in [
        ("```json\n[]\n```", 1, "remove the Markdown fence"),
        ("[{} // first\n]", 5, "it cannot have comments"),
        ("# exported\n{}", 1, "it cannot have comments"),
        ("[{}, ]", 6, "the comma before this has nothing after it"),
        (r#"{"é":1,}"#, 9, "the comma before this has nothing after it"),
        ("{},\n{}", 3, "values with commas between them need [ and ] around them"),
        ("{'role': 'user'}", 2, "strings need straight double quotes"),
        ("{“role”: 1}", 2, "strings need straight double quotes"),
        (r#"{"a":NaN}"#, 6, "it has no NaN or Infinity"),
        (r#"{"a":-Infinity}"#, 7, "it has no NaN or Infinity"),
        (r#"{"a":None}"#, 6, "write null, true or false"),
        ("[\u{a0}]", 2, "there is an invisible character here"),
        (r#"["\'"]"#, 4, "invalid escape"),
    ] {
        let text = format!("line 2, column {column}: not valid JSON: {cause}");
        assert_eq!(refusal(format!("\n{file}")), (ErrorKind::Syntax, text));
    }
}

#[test]
fn other_spellings_decode_alike() {
    let read = |json| {
        let message = codec(Format::Plain, "").decode(json).unwrap();
        (message.id, message.role, message.tokens, message.parts)
    };
    let clean = read(r#"{"id":"7","role":"assistant","content":"a","token_count":12}"#);
    assert_eq!(clean.2, 12);
    assert_eq!(read(r#"{"id":7,"role":"AI","text":"a","tokens":"12"}"#), clean);
    assert_eq!(read(r#"{"id":"7","r\u006fle":"Agent","content":"a","tokens":12.0}"#), clean);
}

#[test]
fn bad_input_names_the_place_and_the_cause() {
    let cut_off = "line 3: the JSON is cut off before its end";
    let deep =
        format!(r#"{{"role":"user","a":{}{}}}"#, "[".repeat(MAX_DEPTH), "]".repeat(MAX_DEPTH));
    for (file, kind, text) in [
        (format!("{CLEAN}{{\"role\":\"us"), ErrorKind::CutOff, cut_off),
        (format!("{CLEAN}{{\"role\":\"us\n{CLEAN}"), ErrorKind::CutOff, cut_off),
        (
            "[\n{\"a\" 1}]".into(),
            ErrorKind::Syntax,
            "line 2, column 6: not valid JSON: expected `:`",
        ),
        (
            format!("{CLEAN}\n{{\"role\":\"user\",\"tokens\":-1}}"),
            ErrorKind::Shape,
            r#"line 4, message 3: "tokens" is negative: "-1""#,
        ),
        (
            r#"{"role":"user","tokens":1,"token_count":2}"#.into(),
            ErrorKind::Shape,
            r#"line 1, message 1: "token_count" and "tokens" disagree"#,
        ),
        (
            r#"[{"content":"Hi"}]"#.into(),
            ErrorKind::Shape,
            r#"line 1, message 1: the message's "role" is missing"#,
        ),
        (
            r#"["\u001b[2J"]"#.into(),
            ErrorKind::Shape,
            r#"line 1, message 1: expected a JSON object, found "\u{1b}[2J""#,
        ),
        (
            "{\"messages\":[]}\n{\"messages\":[]}".into(),
            ErrorKind::Several,
            "line 2: a second conversation starts here, but only one is expected",
        ),
        (
            r#"[{"id":1,"messages":[]}]"#.into(),
            ErrorKind::Several,
            "line 1: this is a list of conversations, where a list of messages is expected",
        ),
        (
            "[{\"role\":\"user\"},\n{\"type\":\"chat\",\"input\":[]}]".into(),
            ErrorKind::Several,
            "line 2: this is a whole conversation, where a message is expected",
        ),
        (
            r#"{"messages":[{"role":"user"}],"messages":[]}"#.into(),
            ErrorKind::Ambiguous,
            r#"line 1: the request has "messages" twice; only one may hold messages"#,
        ),
        (
            r#"{"messages":[],"input":[]}"#.into(),
            ErrorKind::Ambiguous,
            r#"line 1: the request has both "messages" and "input"; only one may hold messages"#,
        ),
        (
            "{\"parts\":[]}\n{\"role\":\"tool\",\"tool_call_id\":\"a\"}".into(),
            ErrorKind::Ambiguous,
            "line 2, message 2: this message is in the chat format, but message 1 is in the gemini format",
        ),
        (
            deep,
            ErrorKind::Limit,
            "line 1, message 1: the JSON nests deeper than the limit of 128 levels",
        ),
    ] {
        assert_eq!(refusal(file), (kind, text.into()));
    }
    assert_eq!(refusal(*b"\n[\"\xff\"]").1, "line 2: the text is not valid UTF-8");
    assert_eq!(refusal(*b"\xff\xfe\n\0[").1, "line 2: the text is cut off in a character");
    // UTF-16 without its mark, and a mark where two files were joined.
    for file in ["[\0]\0", "{}\n\u{feff}{}"] {
        assert!(refusal(file).1.ends_with("there is an invisible character here"), "{file}");
    }
    assert_eq!(refusal("[".repeat(200_000) + &"]".repeat(200_000)).0, ErrorKind::Limit);
}

#[test]
fn brackets_in_text_are_not_nesting() {
    let json = format!(r#"{{"role":"user","content":"\\\"{}"}}"#, "[".repeat(999));
    assert_eq!(parse(&json).validate(Format::Chat), Ok(()));
}

#[test]
fn formats_are_detected() {
    let hi = r#"[{"role":"user","content":"Hi"}]"#;
    for (file, format) in [
        (hi.into(), Format::Chat),
        (r#"[{"role":"user","content":"Hi","token_count":1}]"#.into(), Format::Plain),
        (r#"{"role":"agent","content":"Hi"}"#.into(), Format::Plain),
        (r#"{"role":"tool","tool_call_id":"a","tokens":1}"#.into(), Format::Chat),
        (r#"{"type":"custom_tool_call","call_id":"a","input":"x"}"#.into(), Format::Responses),
        (r#"{"role":"user","content":[{"type":"tool_result"}]}"#.into(), Format::Anthropic),
        (r#"{"role":"model","parts":[]}"#.into(), Format::Gemini),
        (format!(r#"{{"input":{hi}}}"#), Format::Responses),
        (format!(r#"{{"type":"chat","messages":{hi}}}"#), Format::Chat),
        (format!(r#"{{"system":"s","messages":{hi}}}"#), Format::Anthropic),
        (format!(r#"{{"model":"claude-opus-5","messages":{hi}}}"#), Format::Anthropic),
        (format!(r#"{{"model":"anthropic/claude-opus-5","messages":{hi}}}"#), Format::Chat),
    ] {
        assert_eq!(parse(&file).detect(), Ok(format), "{file}");
        assert_eq!(format.to_string().parse(), Ok(format));
    }
}

#[test]
fn a_prompt_stays_a_string_until_it_changes() {
    let document = parse(r#"{"input":"Hi"}"#);
    assert_eq!(document.get(0), Some(r#"{"role":"user","content":"Hi"}"#));
    assert_eq!(document.get(document.len()), None);
    assert_eq!(document.write_line(document.messages()), r#"{"input":"Hi"}"#);
    assert_eq!(document.write_line(["{}"]), r#"{"input":[{}]}"#);
}

#[test]
fn a_request_takes_the_messages_in_its_formats_field() {
    let mut document = parse(r#"{"parts":[]}"#);
    document.set_request(Request::parse(r#"{"a":1}"#).unwrap());
    assert_eq!(document.write(["{}"]), "{\"a\":1,\"contents\":[{}]}\n");
    document.set_format(Format::Responses);
    assert_eq!(document.write(["{}"]), "{\"a\":1,\"input\":[{}]}\n");
}

#[test]
fn many_conversations_keep_their_lines() {
    let many = |text: &str| Document::parse_many(text);
    let all = many("[{}]\n\n{\"messages\":[{},{}]}\n").unwrap();
    assert_eq!(all[1].place(1).to_string(), "line 3, message 2");
    assert_eq!(many("[[{}],[{}],[]]").unwrap().len(), 3);
    assert_eq!(many(CLEAN).unwrap().len(), 1);
    assert_eq!(many("[{}]\n{}").unwrap_err().place().line, Some(2));
    assert!(parse(" \n").is_empty());
}

#[test]
fn input_with_far_more_values_than_any_history_of_its_size_is_refused() {
    for value in ["{},", "{}\n", "[]"] {
        let error = Document::parse(value.repeat(1_700_000)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
    }
    let commas = format!(r#"{{"role":"user","content":"{}"}}"#, "{},".repeat(1_700_000));
    assert_eq!(Document::parse(commas).unwrap().len(), 1);
}

#[test]
fn a_document_is_the_same_whatever_was_read_before_it() {
    let (one, two) = (r#"{"role":"user","content":"é"}"#, r#"{"role":"assistant","content":"b"}"#);
    let texts = [
        format!(r#"{{"model":"a","messages":[{one}],"tools":[]}}"#),
        format!(r#"{{"model":"a","messages":[{one}, {two}],"tools":[]}}"#),
        format!(r#"{{"model":"a","messages":[ {two} ],"tools":[]}}"#),
        format!(r#"{{"model":"b","messages":[{one},{two}],"tools":[]}}"#),
        format!(r#"{{"model":"a","messages":[{one}],"tools":[],"input":[]}}"#),
        format!(r#"{{"model":"a","messages":[{one}],"tools":["#),
        format!("\u{FEFF}{{\"model\":\"a\",\r\n\"messages\":[{one}]}}\r\n"),
        format!("[{one},{two}]"),
    ];
    let contents = |it: Document| (it.request().clone(), it.len(), it.write(it.messages()));
    for earlier in texts.iter().filter_map(|text| Document::parse(&**text).ok()) {
        for text in &texts {
            let after = Document::parse_after(text, &[&earlier]).map(|(it, _)| contents(it));
            assert_eq!(after, Document::parse(&**text).map(contents), "{text}");
        }
    }
}
