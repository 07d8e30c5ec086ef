//! What a model's name tells: its limits, its family and its version.

use history_format::{Codec, Format, Limits, Models, Request, Server, Usage};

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
fn a_model_that_the_catalog_lacks_has_the_limit_of_its_family() {
    for (model, expected) in [
        ("claude-opus-9", Some(1_000_000)),
        ("us.anthropic.claude-haiku-9-v1:0", Some(1_000_000)),
        ("claude-next", Some(200_000)),
        ("gpt-9", Some(922_000)),
        ("gpt-9-mini", Some(272_000)),
        ("gpt-9-chat-latest", Some(128_000)),
        ("gpt-5-chat-latest", Some(128_000)),
        ("o9", Some(200_000)),
        ("gemini-9-neon", Some(1_048_576)),
        // Whoever serves an open model chooses its window.
        ("qwen9", None),
    ] {
        assert_eq!(limits(Format::Chat, model, "{}").input_tokens, expected, "{model}");
    }
}

#[test]
fn a_beta_feature_in_the_body_raises_claudes_window() {
    let limit = |model, body| limits(Format::Anthropic, model, body).input_tokens;
    for body in [
        r#"{"anthropic_beta":["context-1m-2025-08-07"]}"#,
        r#"{"betas":["other","context-1m-2025-08-07"]}"#,
        r#"{"additionalModelRequestFields":{"anthropic_beta":["context-1m-2025-08-07"]}}"#,
    ] {
        assert_eq!(limit("claude-sonnet-4-5", body), Some(1_000_000));
        assert_eq!(limit("o3", body), Some(200_000));
    }
    let other = r#"{"betas":["context-management-2025-06-27"]}"#;
    assert_eq!(limit("claude-sonnet-4-5", other), Some(200_000));
}

#[test]
fn supplied_limits_and_prices_replace_the_built_in_ones() {
    let json = r#"{"GPT-5": {"input_limit": 9000, "input": 4, "cache_read": 1,
        "long_prompt": {"above": 5000, "factor": 3}}}"#;
    let (models, request): (Models, _) = (json.parse().unwrap(), Request::default());
    let codec = |model| codec(Format::Chat, model).with_models(models.clone());
    assert_eq!(codec("openai/gpt-5").limits(&request).input_tokens, Some(9000));
    assert_eq!(codec("gpt-5-mini").limits(&request).input_tokens, Some(272_000));
    let prices = codec("gpt-5").prices(&request);
    assert_eq!(prices.dollars_per_token, Some(4e-6));
    assert_eq!(prices.cost(Usage::new(6000, 4000)), 3.0 * (2000.0 + 1000.0));

    for (entry, fault) in [
        (r#"{"input_limit": 0}"#, "cannot be 0"),
        (r#"{"input": 0}"#, "above 0"),
        (r#"{"input": 1, "cache_read": -1}"#, "negative"),
        (r#"{"cache_read": 1}"#, "needs the price of input"),
        (r#"{"window": 1}"#, "unknown field"),
    ] {
        let error = format!(r#"{{"m": {entry}}}"#).parse::<Models>().unwrap_err();
        assert!(error.to_string().contains(fault), "{error}");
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
