//! However a history reaches a session, the prompt is what `stable` gives.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use history_agent::format::without_cache_markers;
use history_agent::policy::{Fold, Summarizer, SummarizerError, async_trait};
use proptest::sample::Index;
use serde_json::{Value, json};

use super::*;

/// What a client does to its history between two requests.
#[derive(Clone, Debug)]
enum Act {
    /// Appends this many of the script's messages.
    Grow(usize),
    /// Sends the same again, or less.
    Retry(usize),
    /// Puts one of the script's messages in the place of an earlier one.
    Edit(Index, Index),
    /// Drops its oldest messages, as its own compaction would.
    Forget(usize),
    /// Moves its cache marker to this far from the end.
    Mark(usize),
}

fn act() -> impl Strategy<Value = Act> {
    prop_oneof![
        12 => (1..5_usize).prop_map(Act::Grow),
        1 => (5..30_usize).prop_map(Act::Grow),
        2 => (0..4_usize).prop_map(Act::Retry),
        2 => any::<(Index, Index)>().prop_map(|(at, with)| Act::Edit(at, with)),
        1 => (1..4_usize).prop_map(Act::Forget),
        3 => (0..4_usize).prop_map(Act::Mark),
    ]
}

fn mark(format: Format, history: &mut [String], back: usize) {
    for (json, distance) in history.iter_mut().rev().zip(0..) {
        let mut message: Value = json.parse().unwrap();
        let point = json!({"cachePoint": {"type": "default"}});
        let blocks = message.get_mut("content").and_then(Value::as_array_mut);
        if let Some(blocks) = blocks.filter(|_| format == Format::Converse) {
            blocks.retain(|block| *block != point);
            blocks.extend((distance == back).then_some(point));
            *json = message.to_string();
            continue;
        }
        let block = message.get_mut("content").and_then(|content| content.get_mut(0));
        if let Some(block) = block.and_then(Value::as_object_mut) {
            block.remove("cache_control");
            if distance == back {
                block.insert("cache_control".into(), json!({"type": "ephemeral"}));
            }
            *json = message.to_string();
        }
    }
}

/// Its words depend on what it is given, as a model's do.
struct Counting(Arc<AtomicUsize>);

#[async_trait]
impl Summarizer for Counting {
    fn name(&self) -> String {
        "counting".into()
    }

    async fn summarize(&self, fold: &Fold<'_>) -> Result<Option<String>, SummarizerError> {
        self.0.fetch_add(1, Relaxed);
        Ok(Some(format!("{} left.", fold.gone().len())))
    }
}

/// A message's JSON, handle and role, and whether it is in the middle of a call.
type Identity = (String, Option<String>, Role, bool);

/// The repaired history up to each compaction that `stable` makes, apart from cache markers.
fn compactions(compactor: &Compactor, body: &str) -> Vec<Vec<Identity>> {
    let mut playback = compactor.play(Document::parse(body).unwrap()).unwrap();
    let identity = |it: &Message| {
        (without_cache_markers(&it.json).into(), it.handle.clone(), it.role, it.mid_call)
    };
    let (history, mut ends) = (Vec::from_iter(playback.history().iter().map(identity)), Vec::new());
    while let Some(turn) = block_on(playback.next_turn()).unwrap() {
        ends.extend(turn.compaction().map(|_| turn.history().len()));
    }
    if block_on(playback.finish()).unwrap().report().compactions > ends.len() {
        ends.push(history.len());
    }
    ends.into_iter().map(|end| history[..end].to_vec()).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_session_gives_the_stable_prompt_and_repeats_no_compaction(
        settings in settings(),
        runs in prop::collection::vec((history(), prop::bool::weighted(0.8)), 1..3),
        acts in prop::collection::vec((act(), prop::bool::weighted(0.2)), 1..24),
    ) {
        // Sound stretches let a session check only the end, and broken ones do not.
        let script = Vec::from_iter(runs.iter().flat_map(|(turns, is_sound)| {
            let messages = write(settings.format, turns);
            if *is_sound { settings.repaired(&messages) } else { messages }
        }));
        let script = Vec::from_iter(script.iter().map(|it| it.parse::<Value>().unwrap().to_string()));
        let asked = Arc::new(AtomicUsize::new(0));
        let mut compactor = settings.compactor();
        if settings.summarizes {
            let policy = Settings { summarizes: false, ..settings }.policy();
            compactor = compactor.with_policy(policy.with_reducer(Summarize::new(Counting(asked.clone()))));
        }

        let (mut session, mut history, mut played) = (compactor.session(), Vec::new(), 0);
        let mut never_restarted = compactor.session();
        let (mut made, mut remembers_all) = (Vec::new(), true);
        for (act, restarts) in acts {
            match act {
                Act::Grow(count) => {
                    history.extend(script.iter().skip(played).take(count).cloned());
                    played += count;
                }
                Act::Retry(less) => history.truncate(history.len().saturating_sub(less)),
                Act::Edit(at, with) if !history.is_empty() => {
                    *at.get_mut(&mut history) = with.get(&script).clone();
                }
                Act::Edit(..) => {}
                Act::Forget(count) => drop(history.drain(..count.min(history.len()))),
                Act::Mark(back) => mark(settings.format, &mut history, back),
            }
            if restarts {
                session = compactor.resume(&session.checkpoint()).unwrap();
            }
            let body = format!("[{}]", history.join(","));
            asked.store(0, Relaxed);
            let prompt = block_on(session.advance(&*body)).unwrap();
            let (report, asked) = (prompt.report(), asked.load(Relaxed));

            // Bound thinking stays only where a session saw its prompt, which `stable` cannot know.
            if settings.strips {
                let unsaved = block_on(never_restarted.advance(&*body)).unwrap();
                prop_assert_eq!(prompt.to_json(), unsaved.to_json());
                continue;
            }
            let stable = block_on(compactor.clone().stable().compact(Document::parse(&*body).unwrap()));
            let stable = stable.unwrap();
            prop_assert_eq!(prompt.to_json(), stable.to_json());
            prop_assert_eq!(prompt.messages(), stable.messages());
            prop_assert!(prompt.iter().map(|it| &it.json).eq(stable.messages().iter().map(|it| &it.json)));
            prop_assert_eq!(report.tokens, stable.report().tokens);
            prop_assert_eq!(&report.repairs, &stable.report().repairs);

            let earlier = std::mem::replace(&mut made, compactions(&compactor, &body));
            let new = made.iter().filter(|it| !earlier.contains(it)).count();
            prop_assert!(asked <= report.compactions);
            prop_assert!(report.compactions == new || !remembers_all, "{} for {new}", report.compactions);
            remembers_all &= made.len() <= 32;
        }
    }
}
