//! Convertible: a conversation that is converted is valid for its new provider, and each loss is
//! reported.

use history_core::{Message, Part, Role};
use history_format::{Codec, Converted, Converter, Document, Format, LossKind, convert};
use proptest::prelude::*;

use crate::generate::{Turn, format, turns, write};
use crate::{faults, history, oracle};

fn provider() -> impl Strategy<Value = Format> {
    format().prop_filter("nothing is converted to plain", |format| *format != Format::Plain)
}

fn converted(from: Format, turns: &[Turn], target: &Codec) -> (Converted, Vec<Message>) {
    let mut document = Document::from_messages(write(from, turns));
    document.set_format(from);
    let converted = convert(&document, target).unwrap();
    let messages = Document::parse(&*converted.body).unwrap().decode(target).unwrap();
    (converted, messages)
}

/// `text` as it stands in JSON, and as it does in JSON that is quoted in a text.
fn spellings(text: &str) -> [String; 2] {
    let escape = |text: &str| {
        let json = serde_json::to_string(text).unwrap();
        json[1..json.len() - 1].to_owned()
    };
    [escape(text), escape(&escape(text))]
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_is_converted_is_valid(from in format(), to in provider(), turns in turns()) {
        let (target, _) = history(to, &[]);
        let (_, messages) = converted(from, &turns, &target);
        prop_assert_eq!(faults(&target, &messages), []);
        oracle::assert_paired(to, &messages);
    }

    #[test]
    fn each_part_carries_over_or_is_reported(from in provider(), to in provider(), turns in turns()) {
        if from == to {
            return Ok(());
        }
        let ((target, _), (_, source)) = (history(to, &[]), history(from, &turns));
        let (Converted { body, losses, .. }, messages) = converted(from, &turns, &target);
        let mut calls = Vec::new();
        for (position, message) in source.iter().enumerate() {
            let lost = || losses.iter().filter(|loss| loss.position == Some(position));
            for part in &message.parts {
                let is_accounted_for = match part {
                    Part::Text(text) | Part::Result { text, .. } => {
                        text.trim().is_empty() || spellings(text).iter().any(|it| body.contains(it))
                    }
                    Part::Call { name, .. } if message.role == Role::Assistant => {
                        calls.push(name);
                        true
                    }
                    Part::Reasoning => lost().any(|loss| loss.kind == LossKind::Reasoning),
                    // The generator's one file says "hi".
                    Part::Media => body.contains("aGk=") || body.contains(r#"\nhi"#) || body.contains(r#""hi""#),
                    Part::FileName(_) => true,
                    _ => lost().next().is_some(),
                };
                prop_assert!(is_accounted_for, "{:?} of message {} in {}", part, position, body);
            }
        }
        let parts = messages.iter().flat_map(|message| &message.parts);
        let sent = parts.filter_map(|it| if let Part::Call { name, .. } = it { Some(name) } else { None });
        prop_assert_eq!(Vec::from_iter(sent), calls);
    }

    #[test]
    fn a_new_reply_changes_no_earlier_message(formats in [provider(), provider()], to in provider(), turns in turns()) {
        let mut mixed = Vec::new();
        for (index, turn) in turns.chunks(1).enumerate() {
            let format = formats[index / 3 % 2];
            mixed.extend(history(format, turn).1.into_iter().map(|message| (format, message)));
        }
        let first = |count: usize| {
            let mut converter = Converter::new(to).unwrap();
            for (position, (format, message)) in mixed[..count].iter().enumerate() {
                converter.push(position, *format, &message.json).unwrap();
            }
            converter.finish().0
        };
        let whole = first(mixed.len());
        let asks = |it: &Message| it.role != Role::Assistant && it.parts.iter().any(|it| match it {
            Part::Text(text) => !text.trim().is_empty(),
            part => matches!(part, Part::Result { .. }),
        });
        let answers = |it: &Message| it.role == Role::Assistant && it.parts.iter().any(|it| matches!(it, Part::Call { .. }));
        for count in (1..mixed.len()).filter(|at| asks(&mixed[at - 1].1) && answers(&mixed[*at].1)) {
            prop_assert!(whole.starts_with(&first(count)), "after {} messages", count);
        }
    }
}
