//! What things cost.

use base64::{Engine, engine::general_purpose::STANDARD};
use history_format::{Codec, Format, Request};

use crate::codec;

/// The header of a PNG, and padding that would be dear as text.
fn png(width: u32, height: u32) -> String {
    let header = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR";
    STANDARD.encode([&header[..], &width.to_be_bytes(), &height.to_be_bytes(), &[7; 9000]].concat())
}

/// The cost of `block` alone.
fn cost(format: Format, model: &str, block: &str) -> u64 {
    let key = if format == Format::Gemini { "parts" } else { "content" };
    let codec = Codec::without_vocabulary(format, Some(model));
    let count = |block| codec.decode(&format!(r#"{{"role":"user","{key}":[{block}]}}"#)).unwrap();
    count(block).tokens - count("").tokens
}

/// The figures are those of OpenAI's own `tiktoken`.
#[cfg(feature = "tokenizer")]
#[test]
fn openai_models_use_their_own_vocabulary() {
    use history_core::Editor;

    let count = |model, text| Codec::new(Format::Chat, Some(model)).count(text);
    for (text, o200k, cl100k) in [
        ("Stock of A7?", 5, 5),
        ("fn main() {\n    println!(\"héllo, 世界 😀\");\n}", 14, 18),
        (r##"{"order":"#W2378156","total":1234567.89}"##, 17, 17),
        ("<|endoftext|>", 7, 7),
        ("Привет, как дела?", 6, 8),
    ] {
        for model in ["gpt-4o-2024-08-06", "gpt-4.1", "openai/gpt-5.2", "o3-mini"] {
            assert_eq!(count(model, text), o200k, "{model}");
        }
        for model in ["gpt-4", "gpt-4-0613", "gpt-4-1106-preview", "gpt-35-turbo"] {
            assert_eq!(count(model, text), cl100k, "{model}");
        }
        assert!(count("claude-opus-4-7", text) > count("claude-sonnet-4-20250514", text));
        assert!(count("claude-sonnet-4-20250514", text) > o200k);
    }
    let is_estimate = |format, model| Codec::new(format, model).is_estimate();
    assert!(!is_estimate(Format::Chat, None));
    assert!(is_estimate(Format::Anthropic, None));
    assert!(is_estimate(Format::Chat, Some("gpt-6")) && is_estimate(Format::Chat, Some("qwen3")));
}

#[test]
fn counted_input_never_reaches_the_counter() {
    let codec = codec(Format::Plain, "").with_counter(|_: &str| -> u64 { panic!("counted") });
    assert_eq!(codec.decode(r#"{"role":"user","text":"a","tokens":0}"#).unwrap().tokens, 0);
    assert_eq!(codec.overhead(&Request::default()).total(), 0);
}

#[test]
fn arguments_count() {
    for (format, json) in [
        (
            Format::Chat,
            r#"{"role":"assistant","tool_calls":[{"id":"a","function":{"arguments":"@"}}]}"#,
        ),
        (Format::Responses, r#"{"type":"function_call","call_id":"a","arguments":"@"}"#),
        (
            Format::Anthropic,
            r#"{"role":"assistant","content":[{"type":"tool_use","id":"a","input":{"k": "@"}}]}"#,
        ),
        (Format::Gemini, r#"{"role":"model","parts":[{"functionCall":{"args":{"k": "@"}}}]}"#),
    ] {
        let count = |text| codec(format, "").decode(&json.replace('@', text)).unwrap().tokens;
        let long = ["a"; 501].join(" ");
        assert_eq!(count(&long) - count("a"), 500, "{format}");
    }
}

#[test]
fn tools_schemas_and_a_system_prompt_count() {
    let about = ["word"; 100].join(" ");
    let schema = format!(
        r#"{{"properties":{{"a":{{"items":{{"properties":{{"b":{{"description":"{about}"}}}}}}}}}}}}"#
    );
    for (format, tool, body) in [
        (
            Format::Chat,
            r#"{"function":{"parameters":$}}"#,
            r#"{"tools":[@],"response_format":{"json_schema":$}}"#,
        ),
        (
            Format::Responses,
            r#"{"parameters":$}"#,
            r#"{"tools":[@],"instructions":"%","text":{"format":{"schema":$}}}"#,
        ),
        (
            Format::Anthropic,
            r#"{"input_schema":$}"#,
            r#"{"tools":[@],"system":"%","output_config":{"format":$}}"#,
        ),
        (
            Format::Gemini,
            r#"{"parameters":$}"#,
            r#"{"tools":{"function_declarations":[@]},"systemInstruction":{"parts":[{"text":"%"}]},"generationConfig":{"responseSchema":$}}"#,
        ),
    ] {
        let body =
            body.replace('@', &[tool; 30].join(",")).replace('$', &schema).replace('%', &about);
        let overhead = codec(format, "").overhead(&Request::parse(body).unwrap());
        assert!((3000..5000).contains(&overhead.tools), "{format} {overhead:?}");
        assert!((100..250).contains(&overhead.schema), "{format} {overhead:?}");
        assert_eq!(overhead.system >= 100, format != Format::Chat);
    }
}

#[test]
fn images_are_priced_by_size_and_detail() {
    let openai = |model, (width, height), detail| {
        let url = format!("data:image/png;base64,{}", png(width, height));
        let image = format!(r#"{{"url":"{url}","detail":"{detail}"}}"#);
        cost(Format::Chat, model, &format!(r#"{{"type":"image_url","image_url":{image}}}"#))
    };
    assert_eq!(openai("gpt-4o", (1024, 1024), "high"), 85 + 4 * 170);
    assert_eq!(openai("gpt-4o", (2048, 4096), "auto"), 85 + 6 * 170);
    assert_eq!(openai("gpt-4o", (4096, 8192), "low"), 85);
    assert_eq!(openai("gpt-4o-mini", (100, 100), "high"), 2833 + 5667);
    assert_eq!(openai("gpt-5", (1024, 1024), "high"), 70 + 4 * 140);
    assert_eq!(openai("gpt-4.1-mini", (1024, 1024), "high"), 1659);
    assert_eq!(openai("gpt-4o", (0, u32::MAX), "high"), 85 + 4 * 170);

    let claude = |model, width, height| {
        let image = format!(r#"{{"type":"image","source":{{"data":"{}"}}}}"#, png(width, height));
        cost(Format::Anthropic, model, &image)
    };
    assert_eq!(claude("claude-sonnet-4-5", 280, 281), 10 * 11);
    assert_eq!(claude("claude-sonnet-4-5", 4000, 4000), 1568);
    assert_eq!(claude("claude-opus-4-7", 4000, 4000), 4784);

    let gemini = |model, side| {
        let data = png(side, side).replace('/', "_").replace('+', "-");
        cost(Format::Gemini, model, &format!(r#"{{"inline_data":{{"data":"{data}"}}}}"#))
    };
    assert_eq!(gemini("gemini-2.5-pro", 384), 258);
    assert_eq!(gemini("gemini-2.5-pro", 1000), 4 * 258);
    assert_eq!(gemini("gemini-2.5-flash", 1000), 258);
    assert_eq!(gemini("gemini-3-pro", 1000), 1120);
}

#[test]
fn blobs_never_reach_the_counter() {
    let short = |text: &str| if text.len() > 100 { panic!("counted a blob") } else { 1 };
    for (format, json) in [
        (Format::Responses, r#"{"type":"reasoning","encrypted_content":"@"}"#),
        (Format::Responses, r#"{"type":"compaction","encrypted_content":"@"}"#),
        (Format::Responses, r#"{"type":"image_generation_call","result":"@"}"#),
        (
            Format::Chat,
            r#"{"role":"user","content":[{"type":"input_audio","input_audio":{"data":"@"}}]}"#,
        ),
        (
            Format::Anthropic,
            r#"{"role":"assistant","content":[{"type":"thinking","signature":"@"}]}"#,
        ),
        (Format::Gemini, r#"{"role":"model","parts":[{"text":"","thoughtSignature":"@"}]}"#),
    ] {
        let json = json.replace('@', &png(64, 64));
        let tokens = codec(format, "").with_counter(short).decode(&json).unwrap().tokens;
        assert!((10..3000).contains(&tokens), "{tokens}");
    }
}

#[test]
fn a_pdf_costs_its_pages_and_their_text() {
    let pdf = |model, pages: usize, words: usize| {
        let text = format!("BT ({}) Tj ET", "the ".repeat(words));
        let stream = miniz_oxide::deflate::compress_to_vec_zlib(text.as_bytes(), 6);
        let page = [b"1 0 obj <</Type /Page>> stream\n", &stream[..], b"\nendstream\n"].concat();
        let font = format!("2 0 obj <</Length1 9>> stream\nBT ({})endstream", "x".repeat(9_000));
        let data =
            STANDARD.encode([b"%PDF-1.4\n", &page.repeat(pages)[..], font.as_bytes()].concat());
        cost(Format::Chat, model, &format!(r#"{{"type":"file","file":{{"file_data":"{data}"}}}}"#))
    };
    assert_eq!(pdf("gpt-5", 1, 3), 200 + 3);
    assert_eq!(pdf("gpt-5", 10, 700), 10 * (200 + 700));
    assert_eq!(pdf("gemini-3-pro", 10, 700), 10 * 560);
}

#[test]
fn sound_costs_the_same_in_either_shape() {
    let data = STANDARD.encode([0xFF; 100_000]);
    let price =
        |field| cost(Format::Responses, "gpt-5", &format!(r#"{{"type":"input_audio",{field}}}"#));
    assert_eq!(price(format!(r#""audio_url":"data:audio/wav;base64,{data}""#)), 200);
    assert_eq!(price(format!(r#""input_audio":{{"data":"{data}"}}"#)), 200);
}

#[test]
fn what_is_billed_can_differ_from_what_is_sent() {
    let overhead =
        |format, model, body: &str| codec(format, model).overhead(&Request::parse(body).unwrap());
    for (toolset, published) in [("computer", 4_500_u64), ("browser", 6_600)] {
        let body = format!(r#"{{"tools":[{{"type":"{toolset}_toolset_20260801"}}]}}"#);
        assert!(
            overhead(Format::Anthropic, "claude-opus-5-5", &body).tools.abs_diff(published) < 100
        );
    }
    let schema = r#"{"generationConfig":{"responseJsonSchema":{"type":"object"}}}"#;
    assert_eq!(overhead(Format::Gemini, "gemini-2.5-flash", schema).schema, 0);

    let found =
        format!(r#"{{"toolResponse":{{"id":"a"}},"thoughtSignature":"{}"}}"#, "c2ln".repeat(9_000));
    assert_eq!(cost(Format::Gemini, "gemini-3-pro", &found), 0);
}
