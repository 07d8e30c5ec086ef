//! With an embedding model the proxy recalls by meaning, and goes on by words when that fails.

use axum::{Json, response::IntoResponse};
use history_proxy::{Proxy, agent::Options};
use serde_json::{Value, json};

use crate::common::*;

const FACT: &str = "Rex, a beagle, sleeps under our stairs.";

async fn in_front_of(provider: &Provider, model: &Provider) -> Running {
    let options = json!({"max": 3000, "summary_tokens": 60, "embedding_url": model.url, "embedding_timeout": 600});
    let proxy = Proxy::from_options(&serde_json::from_value::<Options>(options).unwrap());
    Running::new(proxy.unwrap(), &provider.url).await
}

/// Asks in other words about a message that has left, and returns the prompt's last message.
async fn ask_about_the_dog(proxy: &Running, provider: &Provider) -> String {
    let mut messages = messages("tides", 60);
    messages[10]["content"] = FACT.into();
    proxy.ask(&request(&messages)).await;
    messages.push(json!({"role": "assistant", "content": "Noted."}));
    messages.push(json!({"role": "user", "content": "Which dog do I own?"}));
    proxy.ask(&request(&messages)).await;
    let sent: Value = provider.last().text().parse().unwrap();
    sent["messages"].as_array().unwrap().last().unwrap().to_string()
}

#[tokio::test]
async fn each_message_is_embedded_once_and_never_with_the_clients_key() {
    let model = Provider::new(|seen| {
        let item = |text: &Value| {
            let is_dog = ["beagle", "dog"].iter().any(|word| text.to_string().contains(word));
            json!({"embedding": if is_dog { [1, 0] } else { [0, 1] }})
        };
        let body: Value = seen.text().parse().unwrap();
        let data = Value::from_iter(body["input"].as_array().unwrap().iter().map(item));
        Json(json!({"data": data})).into_response()
    });
    let (model, provider) = (model.await, Provider::willing().await);
    let proxy = in_front_of(&provider, &model).await;
    assert!(ask_about_the_dog(&proxy, &provider).await.contains(FACT));
    let seen = model.seen();
    assert_eq!(seen.iter().filter(|seen| seen.text().contains(FACT)).count(), 1);
    assert!(seen.iter().all(|seen| !seen.headers.contains_key("authorization")));
}

#[tokio::test]
async fn a_failure_is_logged_without_the_servers_words_which_may_quote_the_conversation() {
    let (model, provider) = (Provider::new(|_| error(403, FACT)).await, Provider::willing().await);
    let proxy = in_front_of(&provider, &model).await;
    assert!(!ask_about_the_dog(&proxy, &provider).await.contains(FACT));
    let warnings = proxy.warnings().join("\n");
    assert!(warnings.contains("answered 403") && !warnings.contains(FACT), "{warnings}");
}
