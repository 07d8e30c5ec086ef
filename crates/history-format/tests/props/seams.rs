//! Checking only the end of a history agrees with repairing all of it.

use history_format::{Codec, Format, Request, Seams, repair};
use proptest::{prelude::*, sample::Index};

use crate::generate::{format, turns, write};

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn what_follows_a_seam_is_repaired_as_in_the_whole(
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

        let mut len = start.index(history.len() + 1);
        let mut known = repair(&codec, &request, history[..len].to_vec());
        let mut seams = Seams::new(&codec, len, &known);
        for step in steps {
            let seam = seams.latest(len);
            len = history.len().min(len + step);
            let whole = repair(&codec, &request, history[..len].to_vec());
            let tail = seam.and_then(|seam| {
                Some((seam, seams.extend(&codec, &request, seam, history[seam.given..len].to_vec())?))
            });
            match tail {
                Some((seam, tail)) => {
                    prop_assert_eq!(&[&known.messages[..seam.repaired], &tail].concat(), &whole.messages);
                    prop_assert_eq!(&known.repairs, &whole.repairs);
                }
                None => seams = Seams::new(&codec, len, &whole),
            }
            known = whole;
        }
    }
}
