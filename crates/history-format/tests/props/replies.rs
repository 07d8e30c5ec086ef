//! What holds of every stream however it arrives, and of every redaction.

use std::fs;

use history_core::Part;
use history_format::{Accumulator, Format, Reply, ReplyError, Request, repair};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use serde_json::Value;

use crate::generate::{Piece, format, text, turns};
use crate::{faults, history};

const SECRET: &str = "PIN4711";

/// The files in `tests/streams`, whose names start with their format.
fn streams() -> Vec<(Format, String)> {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/streams")).unwrap();
    let mut paths = Vec::from_iter(folder.map(|entry| entry.unwrap().path()));
    paths.sort();
    Vec::from_iter(paths.iter().map(|path| {
        let name = path.file_name().unwrap().to_str().unwrap();
        (name.split('-').next().unwrap().parse().unwrap(), fs::read_to_string(path).unwrap())
    }))
}

fn read(format: Format, body: &[u8], cuts: &[Index]) -> (String, Result<Reply, ReplyError>) {
    let mut cuts = Vec::from_iter(cuts.iter().map(|at| at.index(body.len() + 1)));
    cuts.extend([0, body.len()]);
    cuts.sort_unstable();
    let mut accumulator = Accumulator::new(format);
    let shown = cuts.windows(2).map(|cut| accumulator.push(&body[cut[0]..cut[1]])).collect();
    (shown, accumulator.finish())
}

/// A stream that says `pieces`, each the JSON of a string.
fn saying(format: Format, pieces: &[String]) -> String {
    let (start, delta, end): (&[&str], _, &[&str]) = match format {
        Format::Anthropic => (
            &[r#"{"type":"content_block_start","index":0,"content_block":{"type":"text"}}"#],
            r#"{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":@}}"#,
            &[r#"{"type":"message_stop"}"#],
        ),
        Format::Gemini => (
            &[],
            r#"{"candidates":[{"content":{"parts":[{"text":@}]}}]}"#,
            &[r#"{"candidates":[{"finishReason":"STOP"}]}"#],
        ),
        Format::Converse => (
            &[],
            r#"{"contentBlockDelta":{"contentBlockIndex":0,"delta":{"text":@}}}"#,
            &[r#"{"messageStop":{}}"#, r#"{"metadata":{}}"#],
        ),
        _ => (&[], r#"{"choices":[{"delta":{"content":@}}]}"#, &["[DONE]"]),
    };
    let deltas = Vec::from_iter(pieces.iter().map(|piece| delta.replace('@', piece)));
    let events = [start, &Vec::from_iter(deltas.iter().map(String::as_str)), end].concat();
    events.iter().map(|data| format!("data: {data}\n\n")).collect()
}

/// Puts the secret in a field that no format knows, in every object at any depth.
fn plant(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(plant),
        Value::Object(fields) => {
            fields.values_mut().for_each(plant);
            fields.insert("note".into(), SECRET.into());
        }
        _ => {}
    }
}

#[test]
fn a_stream_that_lacks_any_of_its_end_is_cut_off() {
    let streams = streams().into_iter().filter(|(format, it)| Reply::parse(*format, it).is_ok());
    let streams = Vec::from_iter(streams);
    assert!(streams.len() > 10);
    for (format, body) in streams {
        let body = body.trim_end().as_bytes();
        for length in 0..body.len() {
            let reply = Reply::parse(format, &body[..length]);
            assert_eq!(reply, Err(ReplyError::CutOff), "{format}, {length} bytes");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_stream_sound_or_damaged_reads_the_same_wherever_it_is_split(
        (format, body) in select(streams()), cuts in prop::collection::vec(any::<Index>(), 1..60),
        damage in prop::collection::vec((any::<Index>(), select(&b"\r\n\"\\{}:\0\xFF"[..])), 0..3),
    ) {
        let mut body = body.into_bytes();
        damage.iter().for_each(|(at, byte)| *at.get_mut(&mut body) = *byte);
        prop_assert_eq!(read(format, &body, &cuts), read(format, &body, &[]));
    }

    #[test]
    fn text_is_shown_and_kept_whole_even_if_events_divide_its_characters(
        format in select(vec![Format::Chat, Format::Anthropic, Format::Gemini, Format::Converse]),
        text in text(), size in 1..5_usize, cuts: Vec<Index>,
    ) {
        let text = text + ".";
        let escapes = Vec::from_iter(text.encode_utf16().map(|unit| format!("\\u{unit:04x}")));
        let pieces = Vec::from_iter(escapes.chunks(size).map(|it| format!("\"{}\"", it.concat())));
        let (shown, reply) = read(format, saying(format, &pieces).as_bytes(), &cuts);
        let message = history(format, &[]).0.decode(&reply.unwrap().messages[0]).unwrap();
        prop_assert_eq!(&shown, &text);
        prop_assert_eq!(message.parts, [Part::Text(text)]);
    }

    #[test]
    fn redacting_any_messages_keeps_a_history_valid(format in format(), turns in turns(), chosen: u64) {
        let (codec, messages) = history(format, &turns);
        let mut messages = repair(&codec, &Request::default(), messages).messages;
        for (_, message) in messages.iter_mut().enumerate().filter(|(at, _)| chosen >> (at % 64) & 1 == 1) {
            *message = codec.decode(&format.redact(&message.json).unwrap()).unwrap();
        }
        prop_assert_eq!(faults(&codec, &messages), []);
        crate::oracle::assert_paired(format, &messages);
    }

    #[test]
    fn redacting_leaves_no_content_and_doing_it_again_changes_nothing(format in format(), mut turns in turns()) {
        for piece in turns.iter_mut().flat_map(|turn| &mut turn.1) {
            if let Piece::Text(text) | Piece::Result(_, text) = piece {
                *text += SECRET;
            }
        }
        for message in history(format, &turns).1 {
            let mut message = message.json.parse().unwrap();
            plant(&mut message);
            let once = format.redact(&message.to_string()).unwrap();
            prop_assert!(!once.contains(SECRET), "{once}");
            prop_assert_eq!(&once.parse::<Value>().unwrap()["role"], &message["role"]);
            prop_assert_eq!(format.redact(&once).unwrap(), once);
        }
    }
}
