//! Nothing is lost: search, fetch by id, and the tool.

use history_agent::format::Codec;
use history_agent::{Conversation, Document, Format, Recall, Request};
use serde_json::json;

use crate::common::*;

#[tokio::test]
async fn stubs_and_summaries_cite_ids_that_fetch_what_they_stand_for() {
    for format in PROVIDERS {
        let history = Vec::from_iter((0..20).flat_map(|n| round(format, n)));
        let (chat, _) = start(compactor(600, 450).with_policy(reducing()), history).await;
        let context = context(&chat).await;
        let prompt = context.to_json();
        let (_, stub) = prompt.split_once("[cleared: ").unwrap();
        let id = stub.split(',').next().unwrap();
        let answer = Recall::new(&chat).run(&json!({"id": id}).to_string()).await.unwrap();
        assert!(answer.contains(&format!("{id} tool: Parcel P")), "{answer}");

        let summary = context.report().summary.clone().unwrap();
        let words = summary.split(|c: char| !c.is_alphanumeric());
        let cited =
            words.filter(|it| it.strip_prefix('h').is_some_and(|n| n.parse::<u64>().is_ok()));
        let cited = Vec::from_iter(cited);
        assert!(!cited.is_empty(), "{summary}");
        for id in cited {
            assert!(chat.get(id).await.unwrap().is_some());
        }
        let found = chat.search("the parcel p2q", 10).await.unwrap();
        assert_eq!(found[0].json, round(format, 2)[2].to_string());
    }
}

#[test]
fn each_definition_is_a_tool_of_its_format() {
    for format in PROVIDERS {
        let tool = Recall::definition(format);
        let tools = format!(r#"{{"tools":[{tool}]}}"#);
        let (body, messages) = match format {
            Format::Converse => (format!(r#"{{"toolConfig":{tools}}}"#), &round(format, 0)[..1]),
            _ => (tools, &[][..]),
        };
        let request = Request::parse(body).unwrap();
        assert!(Codec::without_vocabulary(format, None).overhead(&request).tools > 40);
        let body = request.body(format, messages.iter().map(ToString::to_string));
        assert_eq!(Document::parse(body).unwrap().detect(), Ok(format));
    }
}

#[tokio::test]
async fn a_long_message_is_read_in_pages_within_the_limit() {
    let text = String::from_iter((0..600).map(|n| format!("wört{n} ")));
    let (chat, _) = start(compactor(600, 300), vec![user(&text)]).await;
    let (recall, mut read, mut offset) =
        (Recall::new(&chat).with_limit(100), String::new(), Some(0));
    while let Some(at) = offset {
        let answer = recall.run(&json!({"id": "h1", "offset": at}).to_string()).await.unwrap();
        assert!(quarter(&answer) <= 100);
        let (_, page) = answer.split_once("h1 user: ").unwrap();
        let (page, next) = page.split_once("\n[more: look up h1 ").unwrap_or((page, ""));
        (read, offset) = (read + page, next.trim_end_matches(']').parse().ok());
    }
    assert_eq!(read, text);
}

#[tokio::test]
async fn a_search_shows_the_best_matches_where_they_match_within_any_limit() {
    let long = |n| user(&format!("{} The Vault code is {n}. {0}", "Filler. ".repeat(300)));
    let (chat, _) = start(compactor(600, 300), (1..=12).map(long).collect()).await;
    for limit in [0, 5, 40, 200, 5_000] {
        let answer = Recall::new(&chat).with_limit(limit).run(r#"{"query":"vault CODE"}"#).await;
        let answer = answer.unwrap();
        assert!(quarter(&answer) <= limit.max(40));
        assert!(answer.contains("Vault code is 12.") && answer.ends_with("too]"));
    }
}

#[tokio::test]
async fn it_finds_words_behind_escapes_but_not_its_own_calls_or_other_conversations() {
    let write = call("w", "write", r#"{"text":"one\nZ\u00fcrich"}"#);
    let (chat, store) = start(compactor(600, 300), vec![write, result("w", "Done.")]).await;
    let other = Conversation::open(store, "c2", compactor(600, 300)).await.unwrap();
    other.push(json!({"id": "theirs", "role": "user", "content": "Zürich secret"})).await.unwrap();

    let (recall, query) = (Recall::new(&chat), r#"{"query":"\"zürich\"* -"}"#);
    let answer = recall.run(query).await.unwrap();
    assert!(answer.contains("h1 assistant: write(") && !answer.contains("secret"), "{answer}");
    chat.push_all([call("r", Recall::NAME, query), result("r", &answer)], None).await.unwrap();
    assert_eq!(recall.run(query).await.unwrap(), answer);
    assert!(recall.run(r#"{"id":"theirs"}"#).await.unwrap().starts_with("No message"));
}

#[tokio::test]
async fn wrong_arguments_are_answered_and_are_no_error() {
    let (chat, _) = start(compactor(600, 300), vec![user("Hi")]).await;
    for (arguments, said) in [
        ("", "Give"),
        ("[1]", "Give"),
        (r#"{"query":" ","id":null}"#, "Give"),
        (r#"{"query":"*"}"#, "No message"),
        (r#"{"id":"\u0000"}"#, "No message"),
        (r#"{"id":"","query":"hi"}"#, "h1 user: Hi"),
        (r#"{"id":"h1","offset":"1"}"#, "h1 user: i"),
        (r#"{"id":"h1","offset":18446744073709551615}"#, "h1 user: "),
    ] {
        let answer = Recall::new(&chat).run(arguments).await.unwrap();
        assert!(answer.contains(said), "{arguments}: {answer}");
    }
    assert_eq!(Recall::definition(Format::Plain), Recall::definition(Format::Chat));
}

#[tokio::test]
async fn an_excerpt_shows_whatever_the_search_matched() {
    for (query, word) in
        [("flights", "flight"), ("cafe", "café"), ("zürich", "ZU\u{308}RICH"), ("航班", "航班")]
    {
        let padding = "the pad 我们我们".repeat(80);
        let (chat, _) = start(
            compactor(600, 300),
            vec![user(&format!("{padding}{word}{padding}").replace("the", " the"))],
        )
        .await;
        assert!(
            chat.search(query, 1).await.unwrap()[0].excerpt(query, 30).contains(word),
            "{query}"
        );
    }
}

#[tokio::test]
async fn an_answer_that_is_wrapped_for_gemini_is_not_found() {
    let (chat, _) = start(compactor(600, 300), round(Format::Gemini, 1).to_vec()).await;
    let answer = Recall::new(&chat).run(r#"{"query":"P1Q"}"#).await.unwrap();
    let response = json!({"name": Recall::NAME, "response": {"answer": answer}});
    chat.push(json!({"role": "user", "parts": [{"functionResponse": response}]})).await.unwrap();
    assert_eq!(chat.search("P1Q", 9).await.unwrap().len(), 1);
}

#[tokio::test]
async fn a_search_ranks_by_rare_words_and_finds_a_whole_match_at_any_age() {
    let old = ["the booking code is ZX9", "order #W123-45", "order #W123-46", "what time, then"];
    let chatter = [["what is the time", "then is the end"]; 1_100].concat();
    let messages = old.into_iter().chain(chatter).map(user).collect();
    let (chat, _) = start(compactor(600, 300), messages).await;
    let best = async |text, limit| {
        Vec::from_iter(chat.search(text, limit).await.unwrap().into_iter().map(|it| it.id))
    };
    assert_eq!(best("What was the booking code?", 1).await, ["h1"]);
    assert_eq!(best("#W123-45", 9).await, ["h2"]);
    assert_eq!(best("what time then", 1).await, ["h4"]);
}
