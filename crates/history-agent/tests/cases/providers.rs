//! What single providers and gateways need of a prompt.

use history_agent::format::Overflow;
use serde_json::json;

use super::claude::{auto, source, strings};
use super::runs::{much_work, read, user};
use super::*;

#[tokio::test]
async fn claude_behind_a_gateway_loses_its_thinking_at_a_compaction() {
    let signed = json!([{"type": "thinking", "thinking": "", "signature": "c2ln"}]);
    for (model, keeps) in
        [("anthropic/claude-opus-5.6", false), ("anthropic/claude-opus-4.8", true)]
    {
        let mut messages = [vec![user("Audit.")], much_work()].concat();
        for message in messages.iter_mut().filter(|it| it["role"] == "assistant") {
            message["thinking_blocks"] = signed.clone();
            message["provider_specific_fields"] = json!({"thinking_blocks": signed});
        }
        let prompt = compact(auto(12_000), &json!({"model": model, "messages": messages})).await;
        assert_eq!(prompt.to_json().contains("c2ln"), keeps);

        let step = |at: usize| {
            [
                json!({"type": "reasoning", "summary": [], "encrypted_content": "c2ln"}),
                json!({"type": "function_call", "call_id": format!("c{at}"), "name": "read", "arguments": "{}"}),
                json!({"type": "function_call_output", "call_id": format!("c{at}"), "output": source(at, 50)}),
            ]
        };
        let input = Vec::from_iter([user("Audit.")].into_iter().chain((0..60).flat_map(step)));
        let prompt = compact(auto(12_000).stable(), &json!({"model": model, "input": input})).await;
        assert_eq!((prompt.to_json().contains("c2ln"), prompt.report().whole), (keeps, true));
    }
}

#[tokio::test]
async fn a_turn_with_one_of_googles_searches_in_every_step_is_cut() {
    let step = |at: usize| {
        let call =
            json!({"functionCall": {"name": "read", "args": {}}, "thoughtSignature": "c2ln"});
        let result =
            json!({"functionResponse": {"name": "read", "response": {"output": source(at, 50)}}});
        let parts = json!([{"toolCall": {"id": "s"}}, {"toolResponse": {"id": "s"}}, call]);
        [json!({"role": "model", "parts": parts}), json!({"role": "user", "parts": [result]})]
    };
    let contents = Vec::from_iter(
        [json!({"role": "user", "parts": [{"text": "Research."}]})]
            .into_iter()
            .chain((0..50).flat_map(step)),
    );
    let prompt =
        compact(auto(12_000), &json!({"model": "gemini-3-pro", "contents": contents})).await;
    assert!(prompt.messages().len() < 50 && strings(&sent(&prompt)).contains(&source(49, 50)));
}

#[tokio::test]
async fn a_gemini_result_without_a_name_gets_that_of_its_call() {
    for result in
        [json!({"id": "f1", "name": "", "response": {}}), json!({"id": "f1", "response": {}})]
    {
        let contents = json!([
            {"role": "user", "parts": [{"text": "Find it."}]},
            {"role": "model", "parts": [{"functionCall": {"id": "f1", "name": "find", "args": {}}}]},
            {"role": "user", "parts": [{"functionResponse": result}]},
        ]);
        let prompt = sent(&compact(limit(1_000), &json!({"contents": contents})).await);
        assert_eq!(prompt["contents"][2]["parts"][0]["functionResponse"]["name"], "find");
    }
}

#[tokio::test]
async fn calls_that_another_model_made_get_the_field_that_deepseek_needs() {
    let mut request =
        json!({"model": "deepseek-v4-pro", "messages": ([vec![user("Audit.")], read(0)].concat())});
    assert_eq!(
        sent(&compact(limit(9_000), &request).await)["messages"][1]["reasoning_content"],
        " "
    );
    request["thinking"] = json!({"type": "disabled"});
    assert!(compact(limit(9_000), &request).await.is_unchanged());
}

#[test]
fn the_overflows_of_bedrock_and_gateways_are_recognized() {
    for (said, tokens, limit) in [
        (
            "prompt tokens (1200008) exceed model maximum (1050000) for m",
            Some(1_200_008),
            Some(1_050_000),
        ),
        ("Invalid 'input': maximum input length is 8192 tokens.", None, Some(8192)),
        (
            "Input too long: 48168 input tokens, limit is 32768 for this model",
            Some(48_168),
            Some(32_768),
        ),
        ("capability_rejected: prompt_too_long", None, None),
    ] {
        assert_eq!(Overflow::parse(said), Some(Overflow::new(tokens, limit)), "{said}");
    }
}
