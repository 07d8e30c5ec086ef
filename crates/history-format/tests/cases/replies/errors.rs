//! Responses that give no reply.

use history_format::Format::{Anthropic, Chat, Gemini, Responses};
use history_format::{Accumulator, ErrorKind, Format, Overflow, ReplyError};

use super::{events, read, stream};

const FORMATS: [Format; 4] = [Chat, Responses, Anthropic, Gemini];

fn error(format: Format, body: impl AsRef<[u8]>) -> ReplyError {
    read(format, body).0.unwrap_err()
}

fn said(text: &str) -> ReplyError {
    ReplyError::Provider { said: text.into() }
}

fn cause(error: ReplyError) -> history_format::Error {
    let ReplyError::Unreadable { cause, .. } = error else { panic!("{error:?}") };
    cause
}

/// The start of a good stream, and then `rest`.
fn breaking_off(format: Format, rest: &str) -> ReplyError {
    let (_, body) = stream(&format!("{format}-calls"));
    let start: String = body.replace('\r', "").split_inclusive("\n\n").take(2).collect();
    error(format, start + rest)
}

#[test]
fn an_error_in_a_stream_ends_it_even_if_the_stream_goes_on() {
    for (name, text, shown) in [
        ("chat-error", "Upstream went away", "Twel"),
        ("anthropic-error", "Overloaded", "Twel"),
        ("responses-error", "Try again", ""),
    ] {
        let (format, body) = stream(name);
        assert_eq!(read(format, body), (Err(said(text)), shown.into()));
    }
}

#[test]
fn each_servers_way_to_break_off_gives_its_message() {
    for (format, rest) in [
        (Chat, "event: error\ndata: {\"error\":{\"message\":\"Busy\"}}\n\n"),
        (Chat, "event: error\ndata: Busy"),
        (Chat, "error: {\"code\":500,\"message\":\"Busy\"}\n\n"),
        (Chat, r#"data: {"error":"Busy"}"#),
        (Chat, r#"data: {"object":"error","message":"Busy"}"#),
        (Chat, r#"data: {"x_groq":{"error":"Busy"}}"#),
        (Chat, r#"data: {"choices":[{"error":{"message":"Busy"},"finish_reason":"error"}]}"#),
        (Chat, r#"data: {"error":{"message":"Provider failed","metadata":{"raw":"Busy"}}}"#),
        (Chat, "data: [DONE]\n\ndata: {\"error\":\"Busy\"}"),
        (Responses, r#"data: {"type":"error","code":"server_error","message":"Busy"}"#),
        (Gemini, "{\n  \"error\": {\n    \"message\": \"Busy\"\n  }\n}\n"),
    ] {
        assert_eq!(breaking_off(format, rest), said("Busy"), "{rest}");
    }
}

#[test]
fn an_overflow_is_known_in_a_stream_a_body_or_an_array() {
    let overflow = |tokens, limit| ReplyError::Overflow(Overflow::new(tokens, limit));
    let body = r#"{"error":{"message":"prompt is too long: 900 tokens > 800 maximum"}}"#;
    for format in FORMATS {
        assert_eq!(breaking_off(format, &events(body)), overflow(Some(900), Some(800)));
        assert_eq!(error(format, body), overflow(Some(900), Some(800)));
    }
    assert_eq!(error(Gemini, format!("[{body}]")), overflow(Some(900), Some(800)));
    let failed = stream("responses-error").1.replace("server_error", "context_length_exceeded");
    assert_eq!(error(Responses, failed), overflow(None, None));
}

#[test]
fn a_body_without_a_reply_is_quoted() {
    for (format, body, expected) in [
        (Chat, "<h1>Bad gateway</h1>", "<h1>Bad gateway</h1>"),
        (Chat, r#"{"choices":[]}"#, r#"{"choices":[]}"#),
        (Responses, r#"{"status":"queued","output":[]}"#, "queued"),
        (Gemini, r#"{"promptFeedback":{"blockReason":"SAFETY"}}"#, "SAFETY"),
        (Gemini, r#"data: {"promptFeedback":{"blockReason":"SAFETY"}}"#, "SAFETY"),
        (Gemini, r#"data: {"candidates":[{"finishReason":"RECITATION"}]}"#, "RECITATION"),
    ] {
        let error = error(format, body);
        assert!(
            matches!(&error, ReplyError::Provider { said } if said.contains(expected)),
            "{error}"
        );
    }
}

#[test]
fn what_is_quoted_is_short_and_safe_in_a_terminal() {
    assert_eq!(error(Chat, "é".repeat(400)), said(&"é".repeat(300)));
    assert_eq!(error(Chat, "\x1b[2J").to_string(), r#"the response holds no reply: "\u{1b}[2J""#);
}

#[test]
fn a_response_without_its_end_is_cut_off() {
    for format in FORMATS {
        assert_eq!(breaking_off(format, ""), ReplyError::CutOff);
        for body in ["", " \n", "da", ": waiting\n\n", r#"{"id":"}"#] {
            assert_eq!(error(format, body), ReplyError::CutOff, "{body}");
        }
    }
}

#[test]
fn a_damaged_event_is_named_by_its_line() {
    for (event, kind) in
        [(&b"{\"a\" 1}"[..], ErrorKind::Syntax), (b"\"\xFF\"", ErrorKind::Encoding)]
    {
        let cause = cause(error(Chat, [b"\n: waiting\r\n\r\ndata: ", event, b"\n\n"].concat()));
        assert_eq!((cause.kind(), cause.place().line), (kind, Some(4)));
    }
}

#[test]
fn a_stream_in_another_format_is_named_as_that() {
    for written in FORMATS {
        for read in FORMATS.into_iter().filter(|it| *it != written) {
            let cause = cause(error(read, stream(&format!("{written}-calls")).1)).to_string();
            assert!(cause.ends_with(&format!("is in the {written} format, not the {read}")));
        }
    }
}

#[test]
fn two_streams_in_one_file_are_refused() {
    for format in FORMATS {
        let (_, body) = stream(&format!("{format}-calls"));
        let with_id = |id| body.replace(r#"{"cand"#, &format!(r#"{{"responseId":"{id}","cand"#));
        let cause = cause(error(format, with_id("a") + &with_id("b"))).to_string();
        assert!(cause.ends_with("a second response starts here"), "{cause}");
    }
}

#[test]
fn size_and_depth_are_limited() {
    let mut accumulator = Accumulator::new(Chat);
    accumulator.push(b" ");
    // These bytes are refused unread, so the system never has to provide the memory.
    accumulator.push(&vec![0; Accumulator::MAX_BYTES]);
    assert_eq!(cause(accumulator.finish().unwrap_err()).kind(), ErrorKind::Limit);

    let deep = format!(r#"{{"a":{}{}}}"#, "[".repeat(200), "]".repeat(200));
    for body in [events(&deep), deep] {
        assert_eq!(cause(error(Chat, body)).kind(), ErrorKind::Limit);
    }
}
