//! What a model's name tells: its limits, its family and its version.

use history_format::{Codec, Format, Limits, Request, Server};

use crate::codec;

fn limits(format: Format, model: &str, body: &str) -> Limits {
    codec(format, model).limits(&Request::parse(body).unwrap())
}

#[cfg(feature = "catalog")]
#[test]
fn the_input_limit_is_found_under_any_spelling_of_a_name() {
    for (model, expected) in [
        ("gpt-5", Some(272_000)),
        ("openai/gpt-5.2", Some(272_000)),
        ("gpt-5.6-sol", Some(922_000)),
        ("gpt-5.3-chat-latest", Some(128_000)),
        ("gpt-4o-2024-08-06", Some(128_000)),
        ("o3-mini", Some(200_000)),
        ("claude-haiku-4-5", Some(200_000)),
        ("us.anthropic.claude-opus-4-5-20251101-v1:0", Some(200_000)),
        ("anthropic/claude-sonnet-4.5", Some(200_000)),
        ("claude-opus-5-5", Some(1_000_000)),
        ("models/gemini-2.5-pro", Some(1_048_576)),
        ("gemini-2.5-flash-image", Some(32_768)),
        ("devstral-2512", Some(262_144)),
        ("my-deployment", None),
        ("", None),
    ] {
        assert_eq!(limits(Format::Chat, model, "{}").input_tokens, expected, "{model}");
    }
}

#[test]
fn the_reply_comes_off_the_input_limit() {
    for (format, body) in [
        (Format::Anthropic, r#"{"max_tokens":576}"#),
        (Format::Chat, r#"{"max_completion_tokens":576,"max_tokens":null}"#),
        (Format::Responses, r#"{"max_output_tokens":576}"#),
        (Format::Gemini, r#"{"generationConfig":{"maxOutputTokens":576}}"#),
        (Format::Gemini, r#"{"generation_config":{"max_output_tokens":576}}"#),
        (Format::Converse, r#"{"inferenceConfig":{"maxTokens":576}}"#),
    ] {
        let limits = limits(format, "gemini-2.5-pro", body);
        assert_eq!((limits.input_tokens, limits.reply_tokens), (Some(1_048_000), Some(576)));
    }
    assert_eq!(limits(Format::Chat, "gemini-2.5-pro", r#"{"max_tokens":-1}"#).reply_tokens, None);
}

#[test]
fn bytes_and_images_are_limited_by_the_server() {
    let sizes = |codec: Codec| {
        let limits = codec.limits(&Request::default());
        limits.request_bytes.zip(limits.images)
    };
    assert_eq!(sizes(codec(Format::Anthropic, "claude-haiku-4-5")), Some((32_000_000, 100)));
    assert_eq!(sizes(codec(Format::Chat, "claude-opus-5-5")), Some((32_000_000, 600)));
    assert_eq!(sizes(codec(Format::Gemini, "")), Some((20_000_000, 3600)));
    assert_eq!(sizes(codec(Format::Chat, "local")), None);
    let named = codec(Format::Chat, "local").with_server("OpenAI".parse().unwrap());
    assert_eq!(sizes(named), Some((512_000_000, 1500)));
    assert!("olama".parse::<Server>().unwrap_err().to_string().contains("generic, openai"));
}

#[cfg(feature = "tokenizer")]
#[test]
fn names_are_not_taken_for_those_they_resemble() {
    use history_core::Editor;

    let codec = |model| Codec::new(Format::Chat, Some(model));
    for model in ["chat-latest", "gpt-chat-latest", "codex-mini-latest", "gpt-oss-20b", "ft:gpt-4o"]
    {
        assert!(!codec(model).is_estimate(), "{model}");
    }
    for model in ["gpt-j-6b", "EleutherAI/gpt-neox-20b", "gpt-2", "olmo-2", "gpt-7b"] {
        assert!(codec(model).is_estimate(), "{model}");
    }
    let count = |model| codec(model).count(&"word ".repeat(100));
    assert_eq!(count("claude-opus-4-10"), count("claude-opus-4-8"));
    assert!(count("claude-opus-4-10") > count("claude-opus-4-20250514"));
}
