//! Checking only the end of a history agrees with repairing all of it.

use history_core::Message;
use history_format::{Boundaries, Codec, Format, Request, repair};
use proptest::{prelude::*, sample::Index};

use crate::generate::{format, turns, write};

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_follows_a_boundary_is_repaired_as_in_the_whole(
        format in format(),
        runs in prop::collection::vec((turns(), prop::bool::weighted(0.7)), 1..5),
        mends_together: bool,
        start: Index,
        steps in prop::collection::vec(1..5_usize, 20),
    ) {
        let model = if format == Format::Gemini { "gemini-3-pro" } else { "claude-opus-5" };
        let (codec, request) = (Codec::without_vocabulary(format, Some(model)), Request::default());
        let mut history = Vec::new();
        for (turns, is_sound) in runs {
            let mut run = if mends_together { std::mem::take(&mut history) } else { Vec::new() };
            run.extend(write(format, &turns).iter().map(|json| codec.decode(json).unwrap()));
            let run = if is_sound { repair(&codec, &request, run).messages } else { run };
            history.extend(run.iter().map(|message| codec.decode(&message.json).unwrap()));
        }

        compare(&codec, &history, start, steps)?;
    }

    #[test]
    fn so_it_is_under_a_servers_own_rules(
        history in crate::servers::history(),
        is_sound: bool,
        sound_until: Index,
        start: Index,
        steps in prop::collection::vec(1..5_usize, 20),
    ) {
        let codec = Codec::without_vocabulary(history.format, Some(history.model));
        let decode = |json: &String| codec.decode(json).unwrap();
        let len = history.messages.len();
        let (sound, rest) = history.messages.split_at(if is_sound { len } else { sound_until.index(len) });
        let sound = repair(&codec, &Request::default(), sound.iter().map(decode).collect()).messages;
        let history = Vec::from_iter(sound.iter().map(|it| &it.json).chain(rest).map(decode));
        compare(&codec, &history, start, steps)?;
    }
}

/// Grows `history` from `start` by `steps`, and checks it both ways each time.
fn compare(
    codec: &Codec,
    history: &[Message],
    start: Index,
    steps: Vec<usize>,
) -> Result<(), TestCaseError> {
    let request = Request::default();
    let mut len = start.index(history.len() + 1);
    let mut known = repair(codec, &request, history[..len].to_vec());
    let mut boundaries = Boundaries::new(codec, len, &known);
    for step in steps {
        let boundary = boundaries.latest(len);
        len = history.len().min(len + step);
        let whole = repair(codec, &request, history[..len].to_vec());
        let tail = boundary.and_then(|boundary| {
            Some((
                boundary,
                boundaries.extend(
                    codec,
                    &request,
                    boundary,
                    history[boundary.given..len].to_vec(),
                )?,
            ))
        });
        match tail {
            Some((boundary, tail)) => {
                prop_assert_eq!(
                    &[&known.messages[..boundary.repaired], &tail].concat(),
                    &whole.messages
                );
                prop_assert_eq!(&known.repairs, &whole.repairs);
            }
            None => boundaries = Boundaries::new(codec, len, &whole),
        }
        known = whole;
    }
    Ok(())
}
