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
        ("claude-mythos-5-1", ThinkingBinding::Free),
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
    ] {
        let body = format!(r#"{{"error":{{"message":"{text}"}}}}"#);
        assert_eq!(numbers(&body), Some((Some(9000), Some(8192))), "{text}");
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
