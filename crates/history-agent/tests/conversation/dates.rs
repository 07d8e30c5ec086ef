//! Messages' times: the dates in a prompt, and look-ups by date.

use history_agent::store::MemoryStore;
use history_agent::{Compactor, Conversation, Format, Recall, Request, Time, time};
use serde_json::{Value, json};

use crate::common::*;

const DAY: i64 = 86_400_000;

/// Half past nine in the evening in New York, `days` after Sunday 2026-02-01. In UTC it is the next day.
fn evening(days: usize) -> Time {
    let first = time::parse("2026-02-01T21:30-05:00").unwrap();
    Time::new(first.unix_milliseconds() + days as i64 * DAY, first.offset_minutes()).unwrap()
}

/// Two exchanges on each day, with their times.
fn diary(days: usize) -> Vec<(Value, Option<Time>)> {
    let exchange = |n: usize| {
        let thing = if n % 20 == 18 { "suitcase" } else { "book" };
        let said = user(&format!("Today I bought {thing} number B{n}."));
        let reply = assistant(&format!("Enjoy B{n}. {}", "That sounds like a find. ".repeat(12)));
        [said, reply].map(|message| (message, Some(evening(n / 2))))
    };
    (0..2 * days).flat_map(exchange).collect()
}

fn auto(max: u64) -> Compactor {
    Compactor::auto().with_max(max).with_counter(quarter)
}

fn body(messages: &[Value]) -> String {
    let tool: Value = Recall::definition(Format::Chat).parse().unwrap();
    json!({"model": "gpt-5", "tools": [tool], "messages": messages}).to_string()
}

fn query(query: &str) -> String {
    json!({ "query": query }).to_string()
}

/// The last date that `text` shows ahead of `words`, without its weekday.
fn date_ahead_of<'a>(text: &'a str, words: &str) -> &'a str {
    let ahead = &text[..text.find(words).unwrap()];
    &ahead[ahead.rfind("2026-").unwrap()..][..10]
}

/// The date that a reader of `prompt` takes for today's.
fn today_in(prompt: &str) -> Option<&str> {
    let marks = ["[New day: ", "after this record start on "];
    let start = marks.iter().filter_map(|mark| Some(prompt.rfind(mark)? + mark.len())).max()?;
    Some(&prompt[start + 4..][..10])
}

#[tokio::test]
async fn each_prompt_tells_the_day_and_extends_the_one_before() {
    // The small record is merged at each compaction, and the large one gains layers.
    for (max, days) in [(1_500, 20), (8_000, 75)] {
        let (chat, _) = start(auto(max), Vec::new()).await;
        let (request, mut session) = (Request::parse(body(&[])).unwrap(), auto(max).session());
        let (messages, times): (Vec<_>, Vec<_>) = diary(days).into_iter().unzip();
        let (mut before, mut compactions) = (Vec::new(), 0);
        for asked in (0..messages.len()).step_by(2) {
            let new = (asked.saturating_sub(1)..=asked).map(|at| (&messages[at], times[at]));
            chat.push_all_with_times(new, None).await.unwrap();
            let context = chat.context(&request).await.unwrap();
            let (prompt, sent) = (context.to_json(), sent(&context));
            let today = time::format(times[asked].unwrap());
            assert_eq!(today_in(&prompt), (asked >= 4).then_some(&today[..10]), "{prompt}");
            assert!(context.report().compactions > 0 || sent.starts_with(&before));
            assert!(sent.iter().all(|message| message.as_object().unwrap().len() == 2));
            (before, compactions) = (sent, compactions + context.report().compactions);

            session = auto(max).resume(&session.checkpoint()).unwrap();
            let fitted = session.advance_with_times(body(&messages[..=asked]), &times).await;
            let [ours, theirs] =
                [fitted.unwrap().to_json(), prompt].map(|it| it.parse::<Value>().unwrap());
            assert_eq!(ours, theirs);
            assert_dated_once_and_rightly(context.report().summary.as_deref().unwrap_or_default());
        }
        assert!(compactions > 1, "{compactions}");
    }
}

fn assert_dated_once_and_rightly(record: &str) {
    let (mut dates, mut last) = (Vec::new(), "");
    for line in record.lines() {
        assert!(!line.contains("New day"), "{record}");
        if let Some(date) = line.strip_prefix("- On ") {
            last = &date[4..14];
            assert!(!dates.contains(&last), "{record}");
            dates.push(last);
        } else if let Some((_, handle)) = line.split_once(" said [h") {
            let number: usize = handle.split(']').next().unwrap().parse().unwrap();
            assert!(
                time::format(evening((number - 1) / 4)).starts_with(last) && !last.is_empty(),
                "{record}"
            );
        }
    }
}

#[tokio::test]
async fn the_plain_cut_and_a_history_without_times_show_no_dates() {
    let (messages, times): (Vec<_>, Vec<_>) = diary(20).into_iter().unzip();
    let plain = compactor(1_500, 900).session().advance_with_times(body(&messages), &times).await;
    let untimed = auto(1_500).session().advance(body(&messages)).await.unwrap();
    assert!(untimed.report().summary.is_some());
    for prompt in [plain.unwrap(), untimed] {
        assert!(prompt.messages().iter().all(|message| !message.json.contains("2026")));
    }
}

#[tokio::test]
async fn a_look_up_takes_days_alone_or_with_words() {
    let (messages, times): (Vec<_>, Vec<_>) = diary(30).into_iter().unzip();
    let (chat, _) = start(auto(12_000), Vec::new()).await;
    chat.push_all_with_times(diary(30), None).await.unwrap();
    let mut session = auto(12_000).session();
    session.advance_with_times(body(&messages), &times).await.unwrap();
    let ask = async |words: &str| {
        let answer = Recall::new(&chat).run(&query(words)).await.unwrap();
        assert_eq!(session.recall(&query(words)).await, answer);
        answer
    };
    let handles = |answer: &str| {
        let numbers = answer.lines().filter_map(|line| line.strip_prefix('h')?.split(' ').next());
        Vec::from_iter(numbers.map(|number| number.parse::<u64>().unwrap()))
    };

    let tuesday = ask("2026-02-10").await;
    assert_eq!(handles(&tuesday), [37, 38, 39, 40]);
    assert_eq!(tuesday.matches("[Tue 2026-02-10]\n").count(), 1, "{tuesday}");
    assert_eq!(ask("Tue 2026-02-10").await, tuesday);
    let start = ask("2026-01-01..2026-02-02").await;
    assert_eq!((handles(&start), date_ahead_of(&start, "B2.")), ((1..=8).collect(), "2026-02-02"));
    assert_eq!(handles(&ask("2026-03-02 to 2027-01-01").await), [117, 118, 119, 120]);

    let one = ask("2026-02-15..2026-02-25 suitcases").await;
    assert!(one.contains("B38.") && !one.contains("B18.") && !one.contains("B58."), "{one}");
    let all = ask("suitcase").await;
    assert_eq!(["B18.", "B58."].map(|it| date_ahead_of(&all, it)), ["2026-02-10", "2026-03-02"]);
    assert!(ask("2026-02-03 suitcase").await.contains("nothing was found on those days"));
    assert!(
        ask("2025-02-03").await.starts_with("Nothing was found on those days. The messages run")
    );
}

#[tokio::test]
async fn a_stamp_in_the_text_dates_its_message_and_the_reply() {
    let stamped = |(mut message, time): (Value, Option<Time>)| {
        if message["role"] == "user" {
            let (stamp, text) = (time::format(time.unwrap()), message["content"].as_str().unwrap());
            message["content"] = format!("[{}] {text}", &stamp[..16]).into();
        }
        message
    };
    let mut session = auto(3_000).session();
    let prompt = session.advance(body(&Vec::from_iter(diary(30).into_iter().map(stamped)))).await;
    assert_dated_once_and_rightly(prompt.unwrap().report().summary.as_deref().unwrap());
    let answer = session.recall(&query("2026-02-10")).await;
    assert!(answer.contains("Enjoy B19.") && !answer.contains("B17") && !answer.contains("B20"));
}

#[tokio::test]
async fn a_date_that_a_message_speaks_of_is_still_found() {
    let mut session = auto(3_000).session();
    session.advance(body(&[user("Book me on the flight of 2026-05-20.")])).await.unwrap();
    assert!(session.recall(&query("2026-05-20")).await.ends_with("flight of 2026-05-20."));
}

#[tokio::test]
async fn a_look_up_by_date_reads_few_of_many_messages() {
    let (chat, store) = start(auto(12_000), Vec::new()).await;
    let messages = (0..8_000).map(|n| (user("Hi."), Some(evening(n / 4))));
    chat.push_all_with_times(messages, None).await.unwrap();
    store.take_reads();
    let answer = Recall::new(&chat).run(&query("2030-02-01")).await.unwrap();
    assert!(answer.contains("[Fri 2030-02-01]\nh5845 user"), "{answer}");
    assert!(store.take_reads().len() < 70);
}

#[tokio::test]
async fn a_reply_is_dated_at_the_users_offset_and_a_fork_keeps_both_times() {
    let chat = Conversation::open(MemoryStore::new(), "c1", auto(3_000)).await.unwrap();
    chat.push_with_time(user("We moved."), evening(0)).await.unwrap();
    chat.push(assistant("Where to?")).await.unwrap();
    let fork = chat.fork("c2", None).await.unwrap();
    assert_eq!(fork.search("moving", 1).await.unwrap()[0].time, Some(evening(0)));
    let reply = fork.get("h2").await.unwrap().unwrap().time.unwrap();
    assert!(reply != evening(0) && reply.offset_minutes() == -300);
}
