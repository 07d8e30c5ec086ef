//! The cache breakpoint after the record's last layer.

use history_agent::format::billing::PromptCache;
use history_agent::format::{Codec, Format, Request, check};
use serde_json::{Value, json};

use super::*;

/// Turns in which the user's text block is `block`'s, and the last one has a marker by `mark`.
fn turns(count: usize, block: fn(&str) -> Value, mark: impl Fn(&mut Vec<Value>)) -> Vec<Value> {
    let turn = |at| {
        let reply = format!("Part {at} is worn. ").repeat(200);
        [
            json!({"role": "assistant", "content": [block(&reply)]}),
            json!({"role": "user", "content": [block(&format!("Now look into part {at}."))]}),
        ]
    };
    let mut messages = Vec::from_iter((0..count).flat_map(turn).skip(1));
    mark(messages.last_mut().unwrap()["content"].as_array_mut().unwrap());
    messages
}

fn text_block(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn marked(settings: Value) -> impl Fn(&mut Vec<Value>) {
    move |content| content[0]["cache_control"] = settings.clone()
}

fn auto(format: Format) -> Compactor {
    let quarter = |text: &str| text.len().div_ceil(4) as u64;
    Compactor::auto().with_max(16_000).with_format(format).with_counter(quarter).stable()
}

/// The content of the record, in the prompt for `request`.
async fn record(format: Format, request: Value) -> Value {
    let prompt = compact(auto(format), &request).await;
    let codec = Codec::without_vocabulary(format, request["model"].as_str());
    assert_eq!(check(&codec, prompt.request(), prompt.messages()), []);
    let sent: Value = prompt.to_json().parse().unwrap();
    let mut contents = sent["messages"].as_array().unwrap().iter().map(|it| &it["content"]);
    contents.find(|it| it.to_string().contains("<earlier_messages>")).unwrap().clone()
}

fn last_but_one(content: &Value) -> &Value {
    content.as_array().unwrap().iter().nth_back(1).unwrap()
}

#[tokio::test]
async fn the_last_layer_has_a_marker_that_lasts_as_long_as_the_later_ones() {
    for format in [Format::Anthropic, Format::Chat] {
        for settings in [json!({"type": "ephemeral"}), json!({"type": "ephemeral", "ttl": "1h"})] {
            let messages = turns(30, text_block, marked(settings.clone()));
            let content =
                record(format, json!({"model": "claude-opus-4-8", "messages": messages})).await;
            assert_eq!(last_but_one(&content)["cache_control"], settings);
            assert_eq!(content.to_string().matches("cache_control").count(), 1);
        }
    }
}

#[tokio::test]
async fn bedrock_gets_a_cache_point() {
    let point = json!({"cachePoint": {"type": "default"}});
    let messages = turns(30, |text| json!({"text": text}), |content| content.push(point.clone()));
    let request = json!({"modelId": "anthropic.claude-opus-4-8", "messages": messages});
    assert_eq!(last_but_one(&record(Format::Converse, request).await), &point);
}

#[tokio::test]
async fn there_is_none_if_the_client_uses_none_or_all_four() {
    let settings = json!({"type": "ephemeral"});
    let system = vec![json!({"type": "text", "text": "Be brief.", "cache_control": settings}); 3];
    let all = json!({"system": system, "messages": turns(30, text_block, marked(settings))});
    let none = json!({"messages": turns(30, text_block, |_| ())});
    for request in [all, none.clone()] {
        assert!(!record(Format::Anthropic, request).await.to_string().contains("cache_control"));
    }
    assert!(record(Format::Chat, none).await.is_string());
}

#[tokio::test]
async fn the_layers_are_cache_hits_after_a_compaction() {
    let (model, mut session) = ("claude-opus-4-8", auto(Format::Anthropic).session());
    let codec = Codec::without_vocabulary(Format::Anthropic, Some(model));
    let (mut cache, prices) = (PromptCache::default(), codec.prices(&Request::default()));
    let (mut record_tokens, mut appended) = (0, 0);
    for count in 1..50 {
        let messages = turns(count, text_block, marked(json!({"type": "ephemeral"})));
        let request = json!({"model": model, "messages": messages}).to_string();
        let prompt = session.advance(request).await.unwrap();
        let json = prompt.messages().iter().map(|it| &*it.json);
        let breakpoints = codec.breakpoints(prompt.request(), json);
        let usage = cache.send(0, (0, prompt.messages()), breakpoints, &prices).usage;
        let record = &prompt.messages()[0];
        if prompt.report().compactions > 0 && record.parts.len() > 2 {
            assert!(usage.cached_tokens >= record_tokens / 10 * 9, "{usage:?} for {record_tokens}");
            appended += 1;
        }
        record_tokens = record.tokens;
    }
    assert!(appended >= 2, "{appended}");
}
