//! Thinking, cache markers, and what responses say.

use history_format::{
    Format, Overflow, Request, ThinkingBinding, Usage, place_cache_markers, thinking_binding,
};

use crate::{codec, decode};

#[test]
fn thinking_is_bound_from_claude_5_1() {
    let binding = |model| thinking_binding(Format::Anthropic, &Request::default(), model);
    for (model, expected) in [
        ("claude-3-7-sonnet-20250219", ThinkingBinding::Free),
        ("claude-fable-5-20260601", ThinkingBinding::Free),
        ("claude-mythos-5-1", ThinkingBinding::Bound),
        ("us.anthropic.claude-fable-5-1-v1:0", ThinkingBinding::Bound),
        ("claude-opus-5.5", ThinkingBinding::Bound),
        ("my-deployment", ThinkingBinding::Unknown),
    ] {
        assert_eq!(binding(Some(model)), expected, "{model}");
    }
    assert_eq!(binding(None), ThinkingBinding::Unknown);
    let drops = r#"{"model":"claude-fable-5-1","thinking":{"block_binding":{"prefix_mismatch_behavior":"drop_block"}}}"#;
    let drops = Request::parse(drops).unwrap();
    assert_eq!(thinking_binding(Format::Anthropic, &drops, None), ThinkingBinding::Free);
    assert_eq!(thinking_binding(Format::Gemini, &Request::default(), None), ThinkingBinding::Free);
}

/// The markers in the request and then in each message. `@` stands for 2,000 tokens.
fn markers(format: Format, model: &str, request: &str, lines: &str) -> String {
    let (codec, long) = (codec(format, model), "a ".repeat(2000));
    let request = Request::parse(request.replace('@', &long)).unwrap();
    let (request, messages) =
        place_cache_markers(&codec, &request, &decode(&codec, &lines.replace('@', &long)));
    let all =
        [request.body(format, [""; 0])].into_iter().chain(messages.into_iter().map(|it| it.json));
    let show = |json: String| {
        json.matches("ephemeral").count().to_string() + &"h".repeat(json.matches("1h").count())
    };
    Vec::from_iter(all.map(show)).join(" ")
}

#[test]
fn markers_go_where_they_pay() {
    let place = |request, lines: &str| markers(Format::Anthropic, "claude-opus-5", request, lines);
    let (system, user) = (r#"{"system":"@"}"#, r#"{"role":"user","content":"a"}"#);
    assert_eq!(place("{}", user), "0 0");
    assert_eq!(place(system, user), "1 1");
    assert_eq!(place(r#"{"tools":[{"name":"f","description":"@"}]}"#, user), "1 1");
    assert_eq!(place(r#"{"system":"@","cache_control":{"type":"ephemeral"}}"#, user), "2 0");
    assert_eq!(markers(Format::Anthropic, "claude-haiku-4-5", system, user), "0 0");
    assert_eq!(markers(Format::Chat, "claude-opus-5", system, user), "0 0");

    let thinking = r#"{"role":"assistant","content":[{"type":"thinking"}]}"#;
    assert_eq!(place(system, &format!("{user}\n{thinking}")), "1 1 0");
    let reply = |blocks| {
        let blocks = vec![r#"{"type":"text","text":"a"}"#; blocks].join(",");
        format!("{user}\n{{\"role\":\"assistant\",\"content\":[{blocks}]}}\n{user}")
    };
    assert_eq!(place(system, &reply(5)), "1 0 0 1");
    assert_eq!(place(system, &reply(25)), "1 1 0 1");

    let hour = r#"{"role":"user","content":[{"type":"text","text":"a","cache_control":{"type":"ephemeral","ttl":"1h"}}]}"#;
    assert_eq!(place(system, &format!("{hour}\n{user}")), "1h 1h 1");
    assert_eq!(place(system, &[hour, hour, hour, user].join("\n")), "0 1h 1h 1h 1");
}

#[test]
fn usage_is_the_whole_prompt() {
    for response in [
        r#"{"usage":{"prompt_tokens":100,"prompt_tokens_details":{"cached_tokens":60}}}"#,
        r#"{"type":"response.completed","response":{"usage":{"input_tokens":100,"input_tokens_details":{"cached_tokens":60}}}}"#,
        r#"{"type":"message_start","message":{"usage":{"input_tokens":10,"cache_creation_input_tokens":30,"cache_read_input_tokens":60}}}"#,
        r#"[{},{"usageMetadata":{"promptTokenCount":100,"cachedContentTokenCount":60}}]"#,
        r#"{"prompt_tokens":100,"cache_read_input_tokens":60}"#,
    ] {
        let usage = Usage::parse(response).unwrap();
        assert_eq!((usage.prompt_tokens, usage.cached_tokens), (100, 60), "{response}");
    }
    assert_eq!(Usage::parse(r#"{"usage":null}"#), None);
}

#[test]
fn overflows_are_recognized_with_their_numbers() {
    let numbers = |body: &str| Overflow::parse(body).map(|it| (it.prompt_tokens, it.limit));
    for text in [
        "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.",
        "This model's maximum context length is 8192 tokens. However, you requested 9100 tokens (9000 in the messages, 100 in the completion).",
        r"prompt is too long: 9000 tokens \u003e 8192 maximum",
        "The input token count (9000) exceeds the maximum number of tokens allowed (8192).",
        "request (9000 tokens) exceeds the available context size (8192 tokens)",
        "This model's maximum prompt length is 8192 but the request contains 9000 tokens.",
        "Prompt contains 9000 tokens and 0 draft tokens, too large for model with 8192 maximum context length",
        "Unable to submit request because the input token count is 9000 but model only supports up to 8192.",
        "Input length (9000) exceeds model's maximum context length (8192).",
        "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
        "The decoder prompt (length 9000) is longer than the maximum model length of 8192.",
        "This model's maximum context length is 8192 tokens. However, you requested 100 output tokens and your prompt contains at least 9000 input tokens.",
        "This endpoint's maximum context length is 8192 tokens. However, you requested about 9000 tokens.",
        "'max_tokens' is too large: 500. This model's maximum context length is 8192 tokens and your request has 9000 input tokens (500 > 8192 - 9000).",
        "Trying to keep the first 9000 tokens when context the overflows. However, the model is loaded with context length of only 8192 tokens",
        "Requested tokens (9000) exceed context window of 8192",
        "prompt token count of 9000 exceeds the limit of 8192",
        "Your request exceeded model token limit: 8192 (requested: 9000)",
        "`inputs` tokens + `max_new_tokens` must be <= 8192. Given: 9000 `inputs` tokens and 9 `max_new_tokens`",
    ] {
        let body = format!(r#"{{"error":{{"message":"{text}"}}}}"#);
        assert_eq!(numbers(&body), Some((Some(9000), Some(8192))), "{text}");
        let error =
            serde_json::json!({"message": "Provider returned error", "metadata": {"raw": body}});
        assert_eq!(numbers(&format!(r#"{{"error":{error}}}"#)), numbers(&body), "{text}");
    }
    for body in [
        r#"{"message":"Input is too long for requested model."}"#,
        r#"{"error":{"message":"Please reduce the length of the messages or completion."}}"#,
        r#"{"error":"prompt too long; exceeded max context length by 808 tokens"}"#,
        r#"{"type":"error","error":{"type":"request_too_large","message":"Request exceeds the maximum size"}}"#,
        r#"[{"error":{"message":"Request payload size exceeds the limit: 20971520 bytes."}}]"#,
        "<html><head><title>413 Request Entity Too Large</title></head></html>",
        "Request 413: Payload Too Large",
        r#"{"error":{"message":"invalid params, context window exceeds limit"}}"#,
        r#"{"error":{"code":"1261","message":"Prompt exceeds max length"}}"#,
        r#"{"detail":"the input length exceeds the context length"}"#,
    ] {
        assert_eq!(numbers(body), Some((None, None)), "{body}");
    }
    for text in [
        "context canceled",
        "Too many tokens, please wait before trying again.",
        "Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 40000.",
        "max_tokens: 90000 > 64000, which is the maximum allowed number of output tokens",
    ] {
        assert_eq!(numbers(&format!(r#"{{"error":{{"message":"{text}"}}}}"#)), None, "{text}");
    }
    let llama =
        r#"{"error":{"type":"exceed_context_size_error","n_prompt_tokens":3000,"n_ctx":2048}}"#;
    assert_eq!(numbers(llama), Some((Some(3000), Some(2048))));
    assert_eq!(
        numbers(r#"{"response":{"error":{"code":"context_length_exceeded"}}}"#),
        Some((None, None))
    );
    assert_eq!(numbers(r#"{"choices":[{"message":{"content":"prompt is too long"}}]}"#), None);
}
