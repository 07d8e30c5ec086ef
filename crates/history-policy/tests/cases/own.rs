//! What a reducer or summarizer from outside the crate is given.

use std::sync::{Arc, Mutex};

use history_core::{Clue, Edit, Message, Part, Role, Rule, Scope};
use history_policy::*;

use crate::common::{Bytes, block_on, counted, result, say, step};
use crate::{budget, compact, digest, filler, results};

#[test]
fn a_policy_is_named_by_all_its_parts() {
    let summarizer: Box<dyn Summarizer> = Box::new(Digest);
    let clear: Box<dyn Reducer<Message>> = Box::new(ClearToolResults::new().except("plan"));
    let plans = PinIf::new("plans", |_: &Message| true).within(Scope::Latest);
    assert_eq!(format!("{plans:?}"), r#"PinIf("plans", Latest)"#);
    let summarize = Summarize::new(summarizer).with_allowance(50);
    assert_eq!(format!("{summarize:?}"), r#"Summarize("digest")"#);

    let standard = Policy::<Message>::standard().with(KeepPairs::turns()).name();
    assert_eq!(standard, "system,latest-user,pairs:tools,pairs:turns,oversize:shorten");
    let bare = Policy::default().with(PinId::new("m1")).with(plans).with(StartOnUser);
    assert!(!bare.needs_whole_history() && digest().needs_whole_history());
    let policy = bare.with_reducer(clear).with_reducer(summarize).with_first_reducer(StripThinking);
    let rules = "id:m1,plans,start-on-user";
    assert!(policy.rules().names().eq(rules.split(',')));
    let name = format!(
        "{rules},strip-thinking,clear-tool-results:1:plan,summarize:digest:50,oversize:shorten"
    );
    assert_eq!(format!("{policy:?}"), format!("Policy({name:?})"));
}

/// Keeps what each fold gave it.
#[derive(Clone, Default)]
struct Spy(Arc<Mutex<Vec<String>>>);

#[async_trait]
impl Summarizer for Spy {
    fn name(&self) -> String {
        "spy".into()
    }

    async fn summarize(&self, fold: &Fold<'_>) -> Result<Option<String>, SummarizerError> {
        let left = String::from_iter(fold.gone().iter().map(ToString::to_string));
        let (tokens, count) = (fold.tokens(), fold.count("12345678"));
        self.0.lock().unwrap().push(format!("{tokens} {count}\n{}\n--\n{left}", fold.previous()));
        assert!(format!("{fold:?}").contains("Quote"));
        Ok(Some("A trip.".into()))
    }
}

#[test]
fn a_summarizer_gets_the_previous_summary_and_what_has_just_left() {
    let spy = Spy::default();
    let boxed: Box<dyn Summarizer> = Box::new(spy.clone());
    let reducer: Box<dyn Reducer<Message>> = Box::new(Summarize::new(boxed).with_allowance(100));
    let policy = Policy::standard().with_reducer(reducer);
    let mut view = View::from_iter(step("find", "{}", "QX4471"));
    for text in ["One.", "Two."] {
        let photo = counted(Role::Other, vec![Part::Media, Part::Reasoning]);
        view.extend([photo, Message::new(Role::Other, 400), say(Role::User, text)]);
        compact(&policy, &mut view, budget(300, 150));
    }
    let folds = [
        "25 2\n\n--\nassistant called find({})\ntool returned: QX4471\nother attached a file\n",
        "25 2\n- Messages [h1-h4]:\n- Summary [h1-h4]: A trip.\n- Called find() [h1] → QX4471\n\
         - Someone attached [h3]: an image or a file without a name\n\n--\nuser: One.\nother attached a file\n",
    ];
    assert_eq!(*spy.0.lock().unwrap(), folds);
}

/// Tries to grow, keep and shrink a result, and writes a summary that never ends.
struct Pushy;

#[async_trait]
impl Reducer<Message> for Pushy {
    fn name(&self) -> String {
        "pushy".into()
    }

    async fn before_cut(&self, draft: &mut Draft<'_, Message>) {
        let at = draft.messages().len() - 1;
        let mut edit = |at, text: &str| {
            draft.edit(at, Edit::ReplaceResult { index: 0, text: text.into() }, "pushed")
        };
        let tries = [(at, "much longer"), (at, "the same"), (at + 1, ""), (at, "less")];
        assert_eq!(tries.map(|(at, text)| edit(at, text)), [false, false, false, true]);
        assert!(format!("{draft:?}").contains("max: 300"));
    }

    fn allowance(&self, _: u64) -> u64 {
        40
    }

    async fn after_cut(&self, draft: &mut Draft<'_, Message>) {
        draft.summarize("not JSON".into(), &format!("Booking QX4471. {}", "And on. ".repeat(99)));
    }
}

#[test]
fn a_reducer_can_only_make_room_and_its_summary_can_be_taken_over() {
    let mut view = View::from_iter([filler(400)].into_iter().chain(step("read", "{}", "8 bytes.")));
    let pushy: Box<dyn Reducer<Message>> = Box::new(Pushy);
    compact(&Policy::standard().with_reducer(pushy), &mut view, budget(300, 150));
    assert_eq!(results(&view), ["less"]);
    assert!((38..=40).contains(&view.messages().next().unwrap().tokens));

    view.extend([filler(400), say(Role::User, "Well?")]);
    let warnings = compact(&digest(), &mut view, budget(300, 150)).warnings;
    assert!(warnings.concat().contains("read as text"));
    assert!(view.summary().unwrap().contains("Booking QX4471."));
}

#[test]
fn a_checkpoint_wants_the_messages_that_it_kept() {
    let view = View::from_iter([filler(1), filler(2)]);
    assert!(view.originals().map(|(position, _)| position).eq([0, 1]));
    let error = View::resume(view.checkpoint(), vec![filler(1)], &Bytes).unwrap_err();
    assert_eq!((error.expected, error.given), (2, 1));
}

#[test]
fn the_report_tells_what_is_pinned_from_what_awaits_a_compaction() {
    let view = View::from_iter([say(Role::System, "Be brief."), filler(400), filler(1)]);
    let report = Policy::standard().report(&view, budget(300, 150));
    let lines = report.iter().map(|it| format!("{}, {}", it.fate, it.reason));
    assert!(lines.eq(["kept, pinned: system", "kept, not compacted yet", "kept, newest"]));
}

#[test]
fn a_users_message_is_a_request_unless_it_only_carries_results() {
    let result = Part::result("c", "4");
    let asks = |parts: &[Part]| is_request(&counted(Role::User, parts.into()));
    assert!(asks(&[]) && asks(&[result.clone(), Part::Media]) && !asks(&[result]));
}

#[test]
fn a_checkpoint_follows_a_repair_and_keeps_its_edits() {
    let [call, long] = step("read", "{}", &"x".repeat(2_000));
    let mut view = View::from_iter([call.clone(), long.clone()]);
    compact(&Policy::standard(), &mut view, budget(100, 100));

    let mut checkpoint = view.checkpoint();
    checkpoint.rearrange([Some(0), None, Some(1)]);
    let resumed = View::resume(checkpoint, vec![call, filler(1), long], &Bytes).unwrap();
    assert_eq!(results(&resumed), results(&view));
    assert_eq!(Policy::standard().report(&resumed, budget(200, 100))[2].reason, "shortened");
}

/// Does this before the cut, and asks for no allowance.
struct Before(fn(&mut Draft<'_, Message>));

#[async_trait]
impl Reducer<Message> for Before {
    fn name(&self) -> String {
        "before".into()
    }

    async fn before_cut(&self, draft: &mut Draft<'_, Message>) {
        self.0(draft);
    }

    async fn after_cut(&self, draft: &mut Draft<'_, Message>) {
        assert_eq!(draft.allowance(), 0);
        draft.edit(0, Edit::ReplaceResult { index: 0, text: String::new() }, "emptied");
    }
}

#[test]
fn an_edit_that_saves_nothing_is_made_only_if_it_removes_reasoning() {
    let thinks = |parts| counted(Role::Assistant, parts);
    let (text, answer) = (Part::Text("No.".into()), Part::result("c", "same"));
    let mut free = thinks(vec![Part::Reasoning, text.clone()]);
    free.tokens = thinks(vec![text]).tokens;
    let only = thinks(vec![Part::Reasoning]);
    let both = thinks(vec![Part::Reasoning, answer]);
    let mut view = View::from_iter([free, filler(400), only.clone(), both, only]);
    let policy = Policy::new().with_reducer(Arc::new(Before(|draft| {
        assert!(!draft.edit(3, Edit::ReplaceResult { index: 0, text: "SAME".into() }, ""));
        let made = [0, 1, 2, 4].map(|at| draft.edit(at, Edit::RemoveReasoning, ""));
        assert_eq!(made, [true, false, true, false]);
    })));
    assert_eq!(compact(&policy, &mut view, budget(300, 150)).gone.len(), 3);
}

#[test]
fn only_a_policy_that_summarizes_redraws() {
    let mut view = View::from_iter([say(Role::User, "Booking QX4471."), filler(400)]);
    view.push(result("c", "a long result"));
    assert!(!view.has_summary());
    compact(
        &Policy::new().with_reducer(Summarize::new(Arc::new(Digest)).with_allowance(40)),
        &mut view,
        budget(300, 150),
    );
    assert!(view.has_summary());
    let other = Policy::new().with_reducer(Before(|_| {}));
    assert_eq!(block_on(other.rerender_summary(&mut view, &Bytes, budget(900, 900))), None);
}

#[test]
fn a_record_with_nothing_to_say_still_cites_what_has_left() {
    let mut view = View::from_iter([Message::new(Role::Other, 400), say(Role::User, "Well?")]);
    compact(&digest(), &mut view, budget(300, 150));
    assert!(
        view.summary().unwrap().ends_with("instructions.\n- Messages [h1]:\n</earlier_messages>")
    );
}

#[test]
fn prose_leaves_half_of_its_layer_to_the_notes() {
    struct Wordy;
    #[async_trait]
    impl Summarizer for Wordy {
        fn name(&self) -> String {
            "wordy".into()
        }
        async fn summarize(&self, _: &Fold<'_>) -> Result<Option<String>, SummarizerError> {
            Ok(Some("And on. ".repeat(999)))
        }
    }
    let mut view = View::from_iter([Message::new(Role::Other, 9_000), say(Role::User, "Well?")]);
    let policy = Policy::standard().with_reducer(Summarize::new(Wordy).with_allowance(325));
    compact(&policy, &mut view, budget(2_000, 1_000));
    // Each sentence takes 2 tokens, and the record's headings take about 50.
    assert!((67..=69).contains(&view.summary().unwrap().matches("And on.").count()));
}

#[test]
fn a_checkpoint_of_a_newer_form_is_refused() {
    let json = serde_json::to_string(&View::from_iter([filler(1)]).checkpoint()).unwrap();
    assert_eq!(json, r#"{"version":"1","pushed":1,"kept":[{"position":0}],"summary":null}"#);
    assert!(serde_json::from_str::<Checkpoint>(&json.replace(r#""1""#, r#""4""#)).is_err());
}

#[test]
fn each_pin_gives_its_clue() {
    let own = PinIf::new("own", |_: &Message| true);
    let rules: [&dyn Rule<Message>; 5] = [
        &own,
        &own.clone().with_clue(Clue::Compaction),
        &PinId::new("m1"),
        &StartOnUser,
        &PinSystem,
    ];
    let clues =
        [Clue::Compaction, Clue::Id("m1".into()), Clue::Role(Role::User), Clue::Role(Role::System)];
    assert!(rules.iter().map(|rule| rule.clue()).eq([None].into_iter().chain(clues.map(Some))));
}
