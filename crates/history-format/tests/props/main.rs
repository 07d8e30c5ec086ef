//! What holds of every history: repair, valid cuts, faithful writing and no panics.
#![allow(clippy::unwrap_used, clippy::expect_used, reason = "helpers of tests")]

mod boundaries;
mod convertible;
mod generate;
mod oracle;
mod replies;
mod servers;

use generate::{Piece, Turn, format, text, turns, write};
use history_core::{Budget, Edit, Editor, Message, Opening, Part, Role, Rule, Rules, Scope, Tie};
use history_format::{
    Bridges, Codec, Document, ErrorKind, Finding, Flaw, Format, Overflow, Request, Usage, check,
    place_cache_markers, repair,
};
use proptest::prelude::*;
use serde_json::Value;

/// Messages of Converse and of the Vercel AI SDK, and a log's line that wraps a message.
const FOREIGN: [&str; 5] = [
    r#"{"role":"assistant","content":[{"toolUse":{"toolUseId":"a","name":"f","input":{}}}]}"#,
    r#"{"role":"user","content":[{"toolResult":{"toolUseId":"a","content":[{"text":"4"}]}}]}"#,
    r#"{"role":"assistant","content":[{"type":"tool-call","toolCallId":"a","toolName":"f"}]}"#,
    r#"{"role":"tool","content":[{"type":"tool-result","toolCallId":"a","output":"4"}]}"#,
    r#"{"type":"note","message":{"role":"user","content":"Go."}}"#,
];

fn history(format: Format, turns: &[Turn]) -> (Codec, Vec<Message>) {
    let model = match format {
        Format::Anthropic | Format::Converse => "claude-opus-5",
        Format::Gemini => "gemini-3-pro",
        _ => "gpt-5",
    };
    let codec = Codec::without_vocabulary(format, Some(model));
    let messages = write(format, turns).iter().map(|json| codec.decode(json).unwrap()).collect();
    (codec, messages)
}

/// Judged from the JSON alone, as the provider would.
fn faults(codec: &Codec, messages: &[Message]) -> Vec<Finding> {
    let sent = Vec::from_iter(messages.iter().map(|it| codec.decode(&it.json).unwrap()));
    let findings = check(codec, &Request::default(), &sent);
    findings.into_iter().filter(|finding| finding.kind.is_fault()).collect()
}

/// The generic rules that a format's rule adds to, and a pin on every message of one size.
struct Policy {
    starts_on_user: bool,
    pinned_size: u64,
}

impl Rule<Message> for Policy {
    fn name(&self) -> String {
        "policy".into()
    }

    fn pins(&self, message: &Message) -> bool {
        message.tokens == self.pinned_size
    }

    fn tie(&self, before: &Message, after: &Message) -> Tie {
        let calls = before.parts.iter().any(|part| matches!(part, Part::Call { .. }));
        if calls || after.role == Role::Tool { Tie::Unit } else { Tie::None }
    }

    fn opening(&self, message: &Message) -> Opening {
        match message.role {
            Role::System => Opening::Skipped,
            role if role != Role::User && self.starts_on_user => Opening::Forbidden,
            _ => Opening::Allowed,
        }
    }
}

struct PinLatestUser;

impl Rule<Message> for PinLatestUser {
    fn name(&self) -> String {
        "latest-user".into()
    }

    fn pins(&self, message: &Message) -> bool {
        message.role == Role::User
    }

    fn scope(&self) -> Scope {
        Scope::Latest
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_is_repaired_is_valid_and_stays_so(format in format(), turns in turns()) {
        let (codec, messages) = history(format, &turns);
        let once = repair(&codec, &Request::default(), messages.clone());
        prop_assert_eq!(faults(&codec, &once.messages), []);
        oracle::assert_paired(format, &once.messages);
        prop_assert_eq!(once.repairs.is_empty(), faults(&codec, &messages).is_empty());
        if once.repairs.is_empty() {
            prop_assert!(once.messages.iter().map(|it| &it.json).eq(messages.iter().map(|it| &it.json)));
        }
        let twice = repair(&codec, &Request::default(), once.messages.clone());
        prop_assert_eq!((twice.messages, twice.repairs), (once.messages, vec![]));
    }

    #[test]
    fn what_is_repaired_meets_its_servers_own_rules(history in servers::history()) {
        let codec = Codec::without_vocabulary(history.format, Some(history.model));
        let messages = Vec::from_iter(history.messages.iter().map(|json| codec.decode(json).unwrap()));
        let once = repair(&codec, &Request::default(), messages.clone());
        prop_assert_eq!(faults(&codec, &once.messages), []);
        prop_assert_eq!(once.repairs.is_empty(), faults(&codec, &messages).is_empty());
        servers::assert_accepted(history.model, &Vec::from_iter(once.messages.into_iter().map(|it| it.json)));
    }

    #[test]
    fn one_foreign_message_anywhere_is_refused_with_its_line(
        history in servers::history(), place: prop::sample::Index, foreign in prop::sample::select(&FOREIGN[..]),
    ) {
        let mut lines = history.messages;
        let at = place.index(lines.len() + 1);
        lines.insert(at, foreign.into());
        let error = Document::parse(lines.join("\n")).unwrap().validate(history.format).unwrap_err();
        prop_assert_eq!((error.kind(), error.place().line), (ErrorKind::Foreign, Some(at + 1)));
    }

    #[test]
    fn a_thread_may_open_with_a_result_for_a_call_that_the_server_holds(turns in turns()) {
        let (codec, rest) = history(Format::Anthropic, &turns);
        let held = r#"{"role":"user","content":[{"type":"tool_result","tool_use_id":"held","content":"4"}]}"#;
        let thread = Request::parse(r#"{"thread":{"type":"continue","previous_message_id":"msg_1"}}"#).unwrap();
        let messages = [vec![codec.decode(held).unwrap()], rest].concat();
        prop_assert_eq!(&repair(&codec, &thread, messages.clone()).messages[0].json, held);
        prop_assert_ne!(&repair(&codec, &Request::default(), messages).messages[0].json, held);
    }

    #[test]
    fn repair_loses_no_text_and_reorders_only_results(format in format(), turns in turns()) {
        let (codec, messages) = history(format, &turns);
        let repaired = repair(&codec, &Request::default(), messages.clone());
        let texts = |messages: &[Message]| -> Vec<String> {
            let parts = messages.iter().flat_map(|it| it.parts.clone());
            parts.filter_map(|part| match part {
                Part::Text(text) | Part::Result { text, .. } => Some(text),
                _ => None,
            }).collect()
        };
        let kept = texts(&repaired.messages).concat();
        for text in texts(&messages).iter().filter(|text| !text.trim().is_empty()) {
            let quoted = Value::from(&**text).to_string();
            prop_assert!(kept.contains(text) || kept.contains(&quoted), "{text:?} is lost");
        }
        let mut origins = Vec::from_iter(repaired.origins.iter().flatten().copied());
        // A message of results is one too if a blank text lay beside them.
        let is_said = |(at, new): &(&usize, &Message)| ![messages[**at].role, new.role].contains(&Role::Tool);
        let kept = repaired.origins.iter().zip(&repaired.messages).filter_map(|(at, new)| Some((at.as_ref()?, new)));
        prop_assert!(kept.filter(is_said).map(|(at, _)| at).is_sorted());
        origins.sort_unstable();
        prop_assert!(origins.windows(2).all(|pair| pair[0] < pair[1]));
        if format == Format::Chat {
            let mut replies = (0..messages.len()).filter(|at| messages[*at].role == Role::Assistant);
            prop_assert!(replies.all(|at| origins.contains(&at)));
        }
    }

    #[test]
    fn a_valid_history_is_valid_at_every_budget(
        format in format(), turns in turns(), pinned_size in 0..30_u64, pins_user: bool,
    ) {
        let (codec, messages) = history(format, &turns);
        let history = repair(&codec, &Request::default(), messages).messages;
        // Gemini checks signatures since the latest user's message, so that one has to stay.
        let pins_user = pins_user || format == Format::Gemini;
        let rules = Rules::new().with(format).with(Policy { starts_on_user: format.starts_on_user(), pinned_size });
        let rules = if pins_user { rules.with(PinLatestUser) } else { rules };
        let mut limit = 1;
        for message in history.iter().rev() {
            limit += message.tokens;
            let plan = rules.plan(&history, Budget::new(limit, limit).unwrap());
            let kept = Vec::from_iter(plan.kept().iter().flat_map(|it| history[it.clone()].to_vec()));
            let is_bridged = matches!(format, Format::Converse | Format::Gemini);
            let kept = if is_bridged { Bridges::new(&codec, &Request::default()).insert(kept) } else { kept };
            prop_assert_eq!(faults(&codec, &kept), [], "{:?} of {:#?}", plan.kept(), history);
            oracle::assert_paired(format, &kept);
        }
    }

    #[test]
    fn an_edited_history_is_valid(format in format(), turns in turns(), text in text()) {
        let (codec, messages) = history(format, &turns);
        let history = repair(&codec, &Request::default(), messages).messages;
        let edit = Edit::ReplaceResult { index: 0, text: text.clone() };
        let edited = Vec::from_iter(history.iter().map(|it| codec.apply(it, &edit).unwrap()));
        prop_assert_eq!(faults(&codec, &edited), []);
        for (old, new) in history.iter().zip(&edited) {
            // A result that would be refused without a text keeps the one that it has.
            let needs_text = format == Format::Converse || old.json.contains("is_error");
            if text.trim().is_empty() && needs_text && old.json == new.json {
                continue;
            }
            let mut parts = old.parts.clone();
            if let Some(Part::Result { text: old, .. }) = parts.iter_mut().find(|it| matches!(it, Part::Result { .. })) {
                old.clone_from(&text);
            }
            prop_assert_eq!((&parts, old.role, old.mid_call), (&new.parts, new.role, new.mid_call));
        }
    }

    #[test]
    fn messages_are_written_back_as_they_came(
        format in format(), turns in turns(), shape in 0..3, space in prop::sample::select(vec!["", " ", "\n\t"]),
    ) {
        let odd = r#"{ "z":1.50e+2, "\u0061":[-0, "\ud83d\/"],"#;
        let messages = Vec::from_iter(write(format, &turns).iter().map(|it| it.replacen('{', odd, 1)));
        prop_assume!(!messages.is_empty());
        let list = format!("[{space}{}{space}]", messages.join(&format!(",{space}")));
        let file = match shape {
            0 => list,
            1 => messages.join("\n"),
            _ => format!(r#"{{"top_p":0.10,{space}"messages":{space}{list},"a":1E3}}"#),
        } + "\n";
        let document = Document::parse(file.clone()).unwrap();
        let decoded = document.decode(&Codec::without_vocabulary(format, None)).unwrap();
        prop_assert_eq!(document.write(decoded.iter().map(|it| &it.json)), file);
        let rest = Document::parse(document.write(&messages[1..])).unwrap();
        prop_assert!(rest.messages().eq(&messages[1..]));
        prop_assert_eq!(rest.request(), document.request());
        let line = Document::parse(document.write_line(&messages)).unwrap();
        let tight = messages.iter().map(|it| it.replacen(odd, &odd.replace(' ', ""), 1));
        prop_assert!(line.messages().eq(tight));
    }

    #[test]
    fn cache_markers_change_no_count_and_never_pass_four(mut turns in turns(), rounds in 1..7, is_converse: bool) {
        turns.insert(0, Turn("user", vec![Piece::Text("word ".repeat(600))]));
        let (format, key, body) = match is_converse {
            true => (Format::Converse, "cachePoint", r#"{"system":[{"text":"@"}]}"#),
            false => (Format::Anthropic, "cache_control", r#"{"system":"@"}"#),
        };
        let (codec, messages) = history(format, &turns);
        let mut request = Request::parse(body.replace('@', &"rule ".repeat(600))).unwrap();
        let overhead = codec.overhead(&request);
        let mut messages = repair(&codec, &request, messages).messages;
        for _ in 0..rounds {
            (request, messages) = place_cache_markers(&codec, &request, &messages);
            let body = request.body(format, messages.iter().map(|it| &it.json));
            prop_assert!((2..=4).contains(&body.matches(key).count()));
            prop_assert_eq!(codec.overhead(&request), overhead);
            prop_assert!(messages.iter().all(|it| codec.decode(&it.json).unwrap().tokens == it.tokens));
            messages.push(codec.user_message("more"));
        }
    }

    #[test]
    fn a_damaged_file_is_read_only_if_it_is_json(
        format in format(), turns in turns(), in_body: bool, at: prop::sample::Index,
        with in prop::sample::select(vec!["", ",", "]", "}", "[", "{", "\"", "\\", " ", "\u{c}"]),
    ) {
        let list = format!("[{}]", write(format, &turns).join(","));
        let mut file = if in_body { format!(r#"{{"a":1,"input":{list},"b":2}}"#) } else { list };
        let (start, old) = file.char_indices().nth(at.index(file.chars().count())).unwrap();
        file.replace_range(start..start + old.len_utf8(), with);
        let values = serde_json::Deserializer::from_str(&file).into_iter::<Value>();
        match (Document::parse(file.clone()), values.collect::<Result<Vec<_>, _>>()) {
            (Ok(document), Ok(values)) => if let [value] = &values[..] {
                prop_assert_eq!(&document.write(document.messages()).parse::<Value>().unwrap(), value);
            },
            (Ok(_), Err(error)) => prop_assert!(false, "{file} was read despite {error}"),
            (Err(error), _) => prop_assert!(error.place().line.is_some()),
        }
    }

    #[test]
    fn damaged_input_is_refused_or_repaired(
        written in format(), read in format(), turns in turns(),
        damage in prop::collection::vec((any::<prop::sample::Index>(), 0..12_usize), 0..4),
    ) {
        let mut messages: Vec<Value> = write(written, &turns).iter().map(|it| it.parse().unwrap()).collect();
        let odd = ["null", "7", "\"\"", "[]", "{}", "[null]", "true", "[[1]]"];
        for (at, how) in &damage {
            let Some(mut value) = (!messages.is_empty()).then(|| at.get_mut(&mut messages)) else { break };
            for _ in 0..=how % 4 {
                value = match value {
                    Value::Object(all) if !all.is_empty() => { let n = at.index(all.len()); all.values_mut().nth(n).unwrap() }
                    Value::Array(all) if !all.is_empty() => at.get_mut(all),
                    _ => break,
                };
                if !value.is_object() && !value.is_array() || how % 3 == 0 {
                    *value = odd[how % odd.len()].parse().unwrap();
                    break;
                }
            }
        }
        let file = Value::from(messages).to_string();
        prop_assert_eq!((Usage::parse(&file), Overflow::parse(&file)), (None, None));
        let (document, codec) = (Document::parse(file).unwrap(), Codec::without_vocabulary(read, None));
        let decoded = document.decode(&codec);
        prop_assert_eq!(document.validate(read).err(), decoded.clone().err());
        let repaired = repair(&codec, &Request::default(), decoded.unwrap_or_default()).messages;
        let left = Vec::from_iter(faults(&codec, &repaired).into_iter().map(|it| it.kind));
        prop_assert_eq!(left, [] as [Flaw; 0]);
    }
}
