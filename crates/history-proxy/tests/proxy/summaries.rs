//! A summarizing model works ahead, and is never waited for while the prompt fits.

use history_proxy::{Proxy, agent::Options};
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::common::*;

pub fn summarizing(model: &Provider) -> Proxy {
    let options =
        json!({"auto": true, "max": 3000, "summarize": "model", "summary_url": model.url});
    Proxy::from_options(&serde_json::from_value::<Options>(options).unwrap()).unwrap()
}

/// Talks on from `turns` until a prompt is compacted, and returns that turn's number.
pub async fn until_compacted(proxy: &Running, turns: usize) -> usize {
    for turns in turns..turns + 30 {
        if proxy.ask(&talk("tides", turns)).await.starts_with("compacted") {
            return turns;
        }
    }
    panic!("no prompt was compacted");
}

#[tokio::test]
async fn the_summary_is_asked_for_before_it_is_due_and_holds_up_no_turn() {
    let (provider, (open, gate)) = (Provider::willing().await, watch::channel(false));
    let (ask, mut asked) = watch::channel(false);
    let model = Provider::slow(move |_| {
        let mut gate = gate.clone();
        ask.send_replace(true);
        async move {
            gate.wait_for(|is_open| *is_open).await.unwrap();
            reply("PROSE on tides", Value::Null)
        }
    });
    let model = model.await;
    let proxy = Running::new(summarizing(&model), &provider.url).await;
    let due = until_compacted(&Running::at(3000, &provider).await, 1).await;
    for turns in 1..due {
        assert!(proxy.ask(&talk("tides", turns)).await.starts_with("unchanged"));
    }
    asked.wait_for(|asked| *asked).await.unwrap();
    open.send_replace(true);

    assert_eq!(until_compacted(&proxy, due).await, due);
    let compacted = provider.last();
    assert!(compacted.text().contains("PROSE on tides"));
    proxy.ask(&talk("tides", due + 1)).await;
    let messages = compacted.text().split("]").next().unwrap();
    assert!(provider.last().text().starts_with(messages));
    assert_eq!(proxy.warnings(), [""; 0]);
    assert!(!model.last().headers.contains_key("authorization"));
}

#[tokio::test]
async fn the_digest_stands_in_for_a_model_that_is_late() {
    let (provider, model) =
        (Provider::willing().await, Provider::slow(|_| std::future::pending()).await);
    let proxy = Running::new(summarizing(&model), &provider.url).await;
    let due = until_compacted(&proxy, 1).await;
    assert_eq!(provider.last().text().trim_end(), stable(auto(3000), &talk("tides", due)).await);
    assert_eq!(proxy.warnings(), ["the summary was late, so the digest stood in"]);
}

#[tokio::test]
async fn what_a_failing_model_says_is_not_logged() {
    let (provider, model) =
        (Provider::willing().await, Provider::new(|it| error(401, it.text())).await);
    let proxy = Running::new(summarizing(&model), &provider.url).await;
    until_compacted(&proxy, 1).await;
    let warning = "the digest stood in for the summarizer (model:default): the server answered 401";
    assert_eq!(proxy.warnings(), [warning]);
}
