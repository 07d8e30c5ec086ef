//! The simulated prompt cache, against the providers' documented rules.

use history_core::Editor;
use history_format::billing::{Growth, Observation, PromptCache};
use history_format::{Codec, Format, Request, Usage, mark_stable_blocks};

use crate::codec;

const SYSTEM: &str = r#"{"system":[{"type":"text","text":"Hi","cache_control":{}}]}"#;

/// The tokens that the last of `prompts` reads and writes. Each letter of a prompt is a message of
/// 1,000 tokens, and a capital has a breakpoint. The request takes 2,000 more.
fn last_usage(model: &str, body: &str, prompts: &[&str]) -> (u64, u64) {
    let (codec, request) = (codec(Format::Chat, model), Request::parse(body).unwrap());
    let message = |letter: char| {
        let text = letter.to_ascii_lowercase();
        let content = match letter.is_ascii_uppercase() {
            true => format!(r#"[{{"type":"text","text":"{text}","cache_control":{{}}}}]"#),
            false => format!(r#""{text}""#),
        };
        codec.decode(&format!(r#"{{"role":"user","content":{content},"tokens":1000}}"#)).unwrap()
    };
    let (mut cache, mut last) = (PromptCache::default(), Usage::new(0, 0));
    for prompt in prompts {
        let messages = Vec::from_iter(prompt.chars().map(message));
        let breakpoints = codec.breakpoints(&request, messages.iter().map(|it| &*it.json));
        last = cache.send(2000, (0, &messages), breakpoints, &codec.prices(&request)).usage;
    }
    (last.cached_tokens, last.cache_write_tokens)
}

#[test]
fn claude_serves_only_a_prefix_that_ended_at_a_breakpoint() {
    let usage = |body, prompts| last_usage("claude-sonnet-4-5", body, prompts);
    assert_eq!(usage(SYSTEM, &["abC", "abcD"]), (5000, 1000));
    assert_eq!(usage(SYSTEM, &["abC", "abX"]), (2000, 3000));
    assert_eq!(usage(SYSTEM, &["aBC", "aBX"]), (4000, 1000));
    assert_eq!(usage("{}", &["abC", "abX"]), (0, 5000));
    assert_eq!(usage(SYSTEM, &["abc", "abcd"]), (2000, 0));
    assert_eq!(usage("{}", &["abc", "abcd"]), (0, 0));
    assert_eq!(usage(r#"{"cache_control":{}}"#, &["abc", "abcd"]), (5000, 1000));
}

#[test]
fn a_read_looks_back_twenty_positions() {
    let read = |added: usize| {
        let second = format!("a{}Z", "b".repeat(added - 1));
        last_usage("claude-sonnet-4-5", SYSTEM, &["A", &second]).0
    };
    assert_eq!((read(20), read(21)), (3000, 2000));
}

#[test]
fn openai_has_an_implicit_breakpoint_from_5_6_on_and_needs_none_before() {
    assert_eq!(last_usage("gpt-5.6-sol", "{}", &["abc", "abcd"]), (5000, 1000));
    assert_eq!(last_usage("gpt-5.6-sol", "{}", &["abc", "abx"]), (0, 5000));
    let explicit = r#"{"prompt_cache_options":{"mode":"explicit"}}"#;
    assert_eq!(last_usage("gpt-5.6-sol", explicit, &["abc", "abcd"]), (0, 0));
    assert_eq!(last_usage("gpt-5", "{}", &["abc", "abx"]).0, 4000);
}

#[test]
fn the_last_breakpoint_sets_the_price_of_a_write() {
    let codec = codec(Format::Anthropic, "claude-sonnet-4-5");
    let price = |system: &str, newest: &str| {
        let block = |ttl| format!(r#"[{{"text":"Hi","cache_control":{{"ttl":"{ttl}"}}}}]"#);
        let request = Request::parse(format!(r#"{{"system":{}}}"#, block(system))).unwrap();
        let message = format!(r#"{{"role":"user","content":{}}}"#, block(newest));
        codec.prices_at(&request, &codec.breakpoints(&request, [&*message])).cache_write
    };
    assert_eq!((price("1h", "1h"), price("1h", "5m")), (2.0, 1.25));
}

#[test]
fn another_prompt_is_counted_and_cached_as_the_observed_one_was() {
    let usage = |total: u64, read| Usage::new(total, read).with_cache_write_tokens(total - read);
    // The provider counts twice as many tokens as we do.
    let other_reads = |cached| {
        let (reported, simulated) = (usage(42_000, cached), usage(21_000, 20_000));
        let observation = Observation {
            reported,
            simulated,
            fixed: 5000,
            growth: Growth::default(),
            is_rewritten: false,
        };
        let other = observation.usage_of(usage(101_000, 100_000), observation.has_lapsed());
        assert_eq!(other.prompt_tokens, 202_000);
        other.cached_tokens
    };
    assert_eq!([40_000, 39_000, 10_000, 0].map(other_reads), [200_000, 199_000, 10_000, 0]);
}

#[test]
fn an_error_in_our_count_of_the_tools_does_not_reach_the_other_prompt() {
    // We count 30,000 tokens of tools where the provider counts 20,000, and messages as it does.
    let mut growth = Growth::default();
    growth.add((31_000, 21_000), (50_000, 40_000));
    let (reported, simulated) = (Usage::new(30_000, 20_000), Usage::new(40_000, 30_000));
    let compacted = Observation { reported, simulated, fixed: 30_000, growth, is_rewritten: true };
    let whole = Usage::new(101_000, 100_000).with_cache_write_tokens(1000);
    assert_eq!(compacted.usage_of(whole, compacted.has_lapsed()), Usage::new(91_000, 90_000));
}

#[test]
fn a_message_with_stable_blocks_is_what_its_json_decodes_to() {
    let control = r#"{"type":"text","text":"Go on.","cache_control":{"type":"ephemeral"}}"#;
    let breakpoint = r#"{"type":"input_text","text":"Go on.","prompt_cache_breakpoint":{}}"#;
    for (format, marked) in [
        (Format::Anthropic, control),
        (Format::Chat, control),
        (Format::Responses, breakpoint),
        (Format::Converse, r#"{"text":"Go on."},{"cachePoint":{"type":"default"}}"#),
    ] {
        let (codec, blocks) = (Codec::without_vocabulary(format, None), ["\"A\"\n", "é ", "C"]);
        let record = codec.user_message_in_blocks(&blocks);
        let next = codec.decode(&format!(r#"{{"role":"user","content":[{marked}]}}"#)).unwrap();
        let mut messages = [record.clone(), next];
        mark_stable_blocks(&codec, &Request::default(), &mut messages, 0, &blocks);

        let mut decoded = codec.decode_uncounted(&messages[0].json).unwrap();
        decoded.tokens = record.tokens;
        assert_ne!(messages[0].json, record.json, "{format}");
        assert_eq!(messages[0], decoded, "{format}");
    }
}
