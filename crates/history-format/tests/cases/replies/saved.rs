//! Responses that were saved to a file, as editors and shells leave them.

use history_format::{Format, Reply};

use super::{read, stream};

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

fn assert_read_alike(format: Format, clean: &str, more: &[String]) {
    let crlf = clean.replace('\n', "\r\n");
    let marked = format!("\u{feff}{crlf}");
    let texts = [&crlf, &marked, &format!("\n \n{clean}\n\n"), clean.trim_end()];
    let texts = texts.into_iter().chain(more.iter().map(String::as_str));
    let wide = [u16::to_le_bytes, u16::to_be_bytes].map(|it| utf16(&marked, it));
    let expected = Reply::parse(format, clean).unwrap();
    for (at, file) in texts.map(Vec::from).chain(wide).enumerate() {
        assert_eq!(read(format, file).0.as_ref(), Ok(&expected), "{format}, file {at}");
    }
}

#[test]
fn a_saved_stream_gives_the_same_reply() {
    for name in ["chat-calls", "responses-calls", "anthropic-calls", "gemini-calls"] {
        let (format, body) = stream(name);
        let clean = body.replace('\r', "");
        let mut more =
            Vec::from(["\r", "\n\n", "\r\r\n", " \n  "].map(|it| clean.replace('\n', it)));
        more.push(format!("  {clean}"));
        assert_read_alike(format, &clean, &more);
    }
}

#[test]
fn a_saved_body_or_array_gives_the_same_reply() {
    let content = "{\"role\": \"model\",\n  \"parts\": [{\"text\":\n\"Café 😀\", \"new\": [\n]}]}";
    let body =
        format!("{{\"candidates\": [{{\"content\": {content},\n\"finishReason\": \"STOP\"}}]}}\n");
    assert_read_alike(Format::Gemini, &body, &[]);
    assert_read_alike(Format::Gemini, &format!("[{body}]\n"), &[]);
}

#[test]
fn a_file_that_cannot_be_read_names_the_cause() {
    let (format, body) = stream("chat-calls");
    let wide = utf16(&format!("\u{feff}{body}"), u16::to_le_bytes);
    let latin1 = Vec::from_iter(body.chars().map(|it| u8::try_from(it).unwrap()));
    for (file, cause) in [
        (&latin1[..], "line 1: the text is not valid UTF-8"),
        (&wide[..wide.len() - 1], "cut off in a character"),
        (b"\x1F\x8B\x08\0", "compressed with gzip"),
        (&[0; 12], "holds no reply"),
        (b"HTTP/1.1 200 OK\r\n\r\ndata: [DONE]", "HTTP/1.1 200 OK"),
        (body.replace("\n\n", "\n").as_bytes(), "a blank line must follow each event"),
    ] {
        let error = read(format, file).0.unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
