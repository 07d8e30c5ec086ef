//! Bedrock's Converse: how it is told, checked, repaired, edited, counted and marked.

use history_core::{Edit, Editor, Message, Part, Role};
use history_format::{
    Codec, Document, ErrorKind, Flaw, Format, Request, ThinkingBinding, check, place_cache_markers,
    repair, thinking_binding, without_cache_markers,
};

use crate::codec;

const CLAUDE: &str = "us.anthropic.claude-opus-5-v1:0";
const NOVA: &str = "us.amazon.nova-pro-v1:0";
const TOOLS: &str = r#""toolConfig":{"tools":[{"toolSpec":{"name":"f","description":"Finds it","inputSchema":{"json":{}}}}]}"#;

/// A message from a role's initial and its blocks. A block that is not JSON is a short name or a text.
fn message(written: &str) -> String {
    let (role, blocks) = written.trim().split_once(':').unwrap();
    let role = ["user", "assistant", "system"].into_iter().find(|it| it.starts_with(role)).unwrap();
    let block = |block: &str| match block.split_once('=').unwrap_or((block, "")) {
        _ if block.starts_with('{') => block.into(),
        ("call", id) => format!(r#"{{"toolUse":{{"toolUseId":"{id}","name":"f","input":{{}}}}}}"#),
        ("result", id) => {
            format!(r#"{{"toolResult":{{"toolUseId":"{id}","content":[{{"text":"4"}}]}}}}"#)
        }
        ("think", sign) => format!(
            r#"{{"reasoningContent":{{"reasoningText":{{"text":"hm","signature":"{sign}"}}}}}}"#
        ),
        ("doc", kind) => format!(
            r#"{{"document":{{"name":"d","format":"{kind}","source":{{"bytes":"aGk="}}}}}}"#
        ),
        ("point", "") => r#"{"cachePoint":{"type":"default"}}"#.into(),
        ("point", ttl) => format!(r#"{{"cachePoint":{{"type":"default","ttl":"{ttl}"}}}}"#),
        _ => format!(r#"{{"text":"{block}"}}"#),
    };
    let blocks = Vec::from_iter(blocks.split('+').map(block));
    format!(r#"{{"role":"{role}","content":[{}]}}"#, blocks.join(","))
}

fn messages(history: &str) -> Vec<String> {
    history.split('|').map(message).collect()
}

fn read(model: &str, history: &str) -> (Codec, Vec<Message>) {
    let codec = codec(Format::Converse, model);
    let history = messages(history).iter().map(|json| codec.decode(json).unwrap()).collect();
    (codec, history)
}

fn texts(history: Vec<Message>) -> Vec<String> {
    history.into_iter().map(|message| message.json).collect()
}

fn detect(file: &str) -> Result<Format, ErrorKind> {
    let document = Document::parse(file).unwrap();
    let format = document.detect().map_err(|error| error.kind())?;
    document.check_format(format).and(document.validate(format)).map_err(|error| error.kind())?;
    Ok(format)
}

#[test]
fn it_is_told_by_its_blocks_and_takes_nothing_from_other_formats() {
    let (said, call) = (message("u:Hi"), message("a:call=c"));
    let counted = r#"{"role":"user","content":[{"text":"Hi"}],"token_count":3}"#;
    let string = r#"{"role":"user","content":"Hi"}"#;
    for (expected, file) in [
        (Ok(Format::Converse), format!("[{said}]")),
        (Ok(Format::Converse), format!(r#"{{"system":[],"messages":[{said}]}}"#)),
        (
            Ok(Format::Converse),
            format!(r#"{{"system":[{{"text":"Be brief."}}],"messages":[{counted}]}}"#),
        ),
        (Ok(Format::Converse), format!("[{counted},{call}]")),
        (Ok(Format::Plain), format!("[{said},{counted}]")),
        (
            Ok(Format::Chat),
            format!(r#"{{"modelId":"claude-x","inferenceConfig":{{}},"messages":[{string}]}}"#),
        ),
        (
            Ok(Format::Chat),
            r#"[{"role":"tool","tool_call_id":"c","content":[{"text":"4"}]}]"#.into(),
        ),
        (
            Ok(Format::Anthropic),
            format!(r#"{{"system":[{{"text":"Be brief."}}],"messages":[{string}]}}"#),
        ),
        (Ok(Format::Responses), r#"[{"type":"reasoning","content":[{"text":"hm"}]}]"#.into()),
        (Ok(Format::Gemini), r#"{"toolConfig":{},"contents":[{"parts":[{"text":"Hi"}]}]}"#.into()),
        (Err(ErrorKind::Ambiguous), format!(r#"{{"system":"Be brief.","messages":[{said}]}}"#)),
        (Err(ErrorKind::Ambiguous), format!(r#"[{call},{{"role":"tool","tool_call_id":"c"}}]"#)),
        (
            Err(ErrorKind::Foreign),
            format!("[{said},{}]", message(r#"a:{"type":"text","text":"Hi"}"#)),
        ),
        (Err(ErrorKind::Shape), format!("[{}]", message(r#"a:{"toolUse":{"name":"f"}}"#))),
    ] {
        assert_eq!(detect(&file), expected, "{file}");
    }
    let error = codec(Format::Chat, "").decode(&call).unwrap_err().to_string();
    assert!(error.contains("Converse") && !error.contains("not supported"), "{error}");
}

#[test]
fn what_bedrock_takes_is_left_alone() {
    let server = r#"{"toolUse":{"toolUseId":"s","name":"g","input":{},"type":"server_tool_use"}}"#;
    for (model, history) in [
        (CLAUDE, "a:Hello|u:Hi+doc=pdf+point"),
        (CLAUDE, "u:Go|a:think=x+call=a+call=b|u:result=b+point+result=a+And?"),
        (CLAUDE, r#"u:Go|s:{"toolRemoval":{"tool":{"name":"f"}}}|a:Well|u:Go"#),
        ("", "u:Go|a:think=+call=functions.f:0|u:result=functions.f:0"),
        (NOVA, &format!("u:Go|a:{server}+result=s+call=a|u:result=a")),
    ] {
        let (codec, history) = read(model, history);
        assert_eq!(check(&codec, &Request::default(), &history), []);
    }
}

#[test]
fn each_flaw_is_found_and_mended() {
    let result =
        |fields: &str| format!(r#"u:Go|a:call=a|u:{{"toolResult":{{"toolUseId":"a",{fields}}}}}"#);
    let call = |input: &str| {
        format!(r#"u:Go|a:{{"toolUse":{{"toolUseId":"a","name":"f","input":{input}}}}}|u:result=a"#)
    };
    let interrupted = result(r#""content":[{"text":"[No result: the call was interrupted.]"}]"#);
    let server = r#"{"toolUse":{"toolUseId":"s","name":"g","type":"server_tool_use"}}"#;
    let silent = r#""content":[{"text":"[The tool gave no output.]"}]"#;
    for (flaw, model, broken, mended) in [
        (Flaw::OutOfTurn, "", "u:One|u:Two", "u:One|a:Noted.|u:Two"),
        (Flaw::OutOfTurn, NOVA, "a:Hello|u:Hi", "u:[The conversation goes on.]|a:Hello|u:Hi"),
        (
            Flaw::CallWithoutResult,
            "",
            "u:Go|a:call=a|u:Stop",
            &format!("{interrupted}|a:Noted.|u:Stop"),
        ),
        (Flaw::CallWithoutResult, "", &format!("u:Go|a:Well+{server}|u:Go"), "u:Go|a:Well|u:Go"),
        (
            Flaw::MisplacedResult,
            "",
            "u:Go|a:call=a|u:See+result=a+point",
            "u:Go|a:call=a|u:result=a+See+point",
        ),
        (
            Flaw::MisplacedResult,
            "",
            "u:Go|a:call=a+call=b|u:result=a|u:result=b",
            "u:Go|a:call=a+call=b|u:result=a+result=b",
        ),
        (Flaw::BadCallId, CLAUDE, "u:Go|a:call=f:0|u:result=f:0", "u:Go|a:call=f_0|u:result=f_0"),
        (Flaw::BadArguments, "", &call("[1]"), &call(r#"{"invalid_arguments":[1]}"#)),
        (Flaw::EmptyContent, "", "u: +Hi", "u:Hi"),
        (Flaw::EmptyContent, "", "u:Hi|a:point", "u:Hi"),
        (Flaw::EmptyContent, "", "u:doc=txt", "u:[A document is attached.]+doc=txt"),
        (Flaw::EmptyContent, "", &result(r#""content":[{"text":""}]"#), &result(silent)),
        (
            Flaw::EmptyContent,
            "",
            &result(r#""status":"error","content":[]"#),
            &result(&format!(r#""status":"error",{silent}"#)),
        ),
        (
            Flaw::ContentNotText,
            "",
            &result(r#""content":[{"json":[4]}]"#),
            &result(r#""content":[{"text":"[4]"}]"#),
        ),
        (
            Flaw::ContentNotText,
            "",
            &result(r#""content":"4""#),
            &result(r#""content":[{"text":"4"}]"#),
        ),
        (Flaw::MissingSignature, CLAUDE, "u:Go|a:think=+Well|u:Go", "u:Go|a:Well|u:Go"),
        (
            Flaw::WrongSender,
            "",
            "a:Here+doc=txt|u:Go",
            "u:[The conversation goes on.]+doc=txt|a:Here|u:Go",
        ),
        (Flaw::MisplacedMessage, CLAUDE, "s:Be brief", "u:Be brief"),
        (Flaw::MisplacedMessage, NOVA, "u:Go|a:Well|s:Be brief", "u:Go|a:Well|u:Be brief"),
        (Flaw::BadCacheMarker, "", "u:Go|a:think=x+point+Well|u:Go", "u:Go|a:think=x+Well|u:Go"),
        (Flaw::BadCacheMarker, "", "u:Go+doc=txt+point", "u:Go+doc=txt"),
        (
            Flaw::BadCacheMarker,
            "",
            "u:point+point+A+point+B+point+C+point+D+point",
            "u:A+point+B+point+C+point+D+point",
        ),
    ] {
        let ((codec, history), request) = (read(model, broken), Request::default());
        assert!(check(&codec, &request, &history).iter().any(|it| it.kind == flaw), "{broken}");
        assert_eq!(texts(repair(&codec, &request, history).messages), messages(mended));
    }
    let codec = codec(Format::Converse, "");
    let string = vec![codec.decode(r#"{"role":"user","content":"Hi"}"#).unwrap()];
    assert_eq!(texts(repair(&codec, &Request::default(), string).messages), messages("u:Hi"));
}

#[test]
fn calls_in_a_request_without_tools_are_noted() {
    let (codec, history) = read("", "u:Go|a:call=a|u:result=a");
    let found = |body: String| check(&codec, &Request::parse(body).unwrap(), &history);
    assert_eq!(found(r#"{"modelId":"m"}"#.into())[0].kind, Flaw::CallsWithoutTools);
    assert_eq!(found(format!(r#"{{"modelId":"m",{TOOLS}}}"#)), []);
}

#[test]
fn edits_and_redaction_keep_its_shape() {
    let codec = codec(Format::Converse, "");
    let edited = |written: &str, edit| {
        codec.apply(&codec.decode(&message(written)).unwrap(), &edit).unwrap().json
    };
    let replace = |text: &str| Edit::ReplaceResult { index: 0, text: text.into() };
    let data = r#"u:{"toolResult":{"toolUseId":"a","content":[{"json":{"n":1}}]}}+point"#;
    assert_eq!(edited(data, replace("4")), message("u:result=a+point"));
    assert_eq!(edited(data, replace(" ")), message(data));
    assert_eq!(edited("a:think=x+Well+point", Edit::RemoveReasoning), message("a:Well+point"));
    assert_eq!(edited("a:think=x", Edit::RemoveReasoning), message("a:[No reply.]"));
    assert!(!edited("u:See+doc=pdf", Edit::RemoveMedia).contains("document"));

    let secret =
        r#"a:think=x+PIN+doc=txt+{"toolUse":{"toolUseId":"a","name":"f","input":{"pin":1}}}"#;
    assert_eq!(Format::Converse.redact(&message(secret)).unwrap(), message("a:[redacted]+call=a"));
}

#[test]
fn it_costs_what_the_same_request_to_anthropic_does() {
    let anthropic = r#"{"model":"claude-sonnet-4-5","max_tokens":900,"system":"Be brief.",
        "thinking":{"type":"enabled"},"tool_choice":{"type":"any"},
        "tools":[{"name":"f","description":"Finds it","input_schema":{}}],"messages":[
        {"role":"user","content":"Go on"},
        {"role":"assistant","content":[{"type":"tool_use","id":"a","name":"f","input":{}}]},
        {"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":"4"}]}]}"#;
    let converse = format!(
        r#"{{"modelId":"eu.anthropic.claude-sonnet-4-5-20250929-v1:0","inferenceConfig":{{"maxTokens":900}},
        "system":[{{"text":"Be brief."}},{{"cachePoint":{{"type":"default"}}}}],
        "additionalModelRequestFields":{{"thinking":{{"type":"enabled"}}}},{},"messages":[{}]}}"#,
        TOOLS.replace("]}", r#"],"toolChoice":{"any":{}}}"#),
        messages("u:Go on+point|a:call=a|u:result=a").join(",")
    );
    let [theirs, ours] = [anthropic, &converse].map(|body| {
        let document = Document::parse(body).unwrap();
        let (request, format) = (document.request(), document.detect().unwrap());
        let codec = codec(format, request.model().unwrap());
        let tokens = Vec::from_iter(document.decode(&codec).unwrap().iter().map(|it| it.tokens));
        (codec.overhead(request), tokens, codec.limits(request).reply_tokens)
    });
    assert_eq!(ours, theirs);
    let binding = thinking_binding(Format::Converse, &Request::default(), Some("claude-fable-5-1"));
    assert_eq!(binding, ThinkingBinding::Bound);
}

#[test]
fn a_tool_is_defined_with_no_empty_description() {
    let tool = |about| Format::Converse.tool_definition("f", about, "{}");
    assert_eq!(tool(""), r#"{"toolSpec":{"inputSchema":{"json":{}},"name":"f"}}"#);
    assert!(tool("Finds it").starts_with(r#"{"toolSpec":{"description":"Finds it","#));
}

#[test]
fn cache_points_go_only_where_the_model_takes_them() {
    let long = "word ".repeat(1100);
    let tools = format!("{{{}}}", TOOLS.replace("Finds it", &long));
    let system = format!(r#"{{"system":[{{"text":"{long}"}}],{TOOLS}}}"#);
    let step = "u:Go|a:call=a|u:result=a";
    for (model, body, history, expected, after) in [
        (CLAUDE, &system, step, "u:Go|a:call=a|u:result=a+point", Some(r#"word "},{"cachePoint""#)),
        (CLAUDE, &tools, "u:Go+doc=txt", "u:Go+point+doc=txt", Some(r#"{}}}},{"cachePoint""#)),
        (CLAUDE, &tools, "u:Go+point=1h", "u:Go+point=1h", Some(r#""default","ttl":"1h"}}]"#)),
        (NOVA, &system, step, "u:Go+point|a:call=a|u:result=a", Some(r#"word "},{"cachePoint""#)),
        (NOVA, &tools, "u:Go", "u:Go+point", None),
        ("meta.llama4-maverick-17b-instruct-v1:0", &system, step, step, None),
    ] {
        let (codec, history) = read(model, history);
        let (request, marked) =
            place_cache_markers(&codec, &Request::parse(&**body).unwrap(), &history);
        assert_eq!(check(&codec, &request, &marked), []);
        assert_eq!(texts(marked), messages(expected), "{model}");
        let body = request.body(Format::Converse, [""; 0]);
        assert_eq!(body.matches("cachePoint").count(), usize::from(after.is_some()), "{model}");
        assert!(body.contains(after.unwrap_or_default()), "{model}");
    }
}

#[test]
fn a_message_is_the_same_wherever_its_cache_points_are() {
    let (_, history) = read("", "u:result=a|u:result=a+point|u:point=1h+result=a+point");
    for message in &history {
        assert_eq!((message.role, &message.parts[..]), (Role::Tool, &[Part::result("a", "4")][..]));
        assert_eq!(without_cache_markers(&message.json), history[0].json);
    }
    // In other formats, and in a result, such a block is someone's data.
    for json in [
        r#"{"role":"tool","tool_call_id":"c","content":[{"cachePoint":{}}]}"#,
        r#"{"role":"user","content":[{"text":"Hi"},{"cachePoint":{}}],"tokens":3}"#,
        r#"{"role":"user","content":[{"type":"tool_result","content":[{"cachePoint":{}}]}]}"#,
    ] {
        assert_eq!(without_cache_markers(json), json);
    }
}
