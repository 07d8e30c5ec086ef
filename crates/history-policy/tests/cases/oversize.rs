//! When what must stay passes `max`.

use history_core::{Message, Part, Role};
use history_policy::*;

use crate::common::{Bytes, block_on, counted, say, step};
use crate::{budget, compact, digest, filler, results};

fn oversized() -> View<Message> {
    let log = format!("START {} END", "línea ".repeat(2_000));
    [say(Role::User, "Read the log.")].into_iter().chain(step("read", "{}", &log)).collect()
}

#[test]
fn an_oversized_result_loses_its_middle_and_no_more() {
    let mut view = oversized();
    compact(&Policy::standard(), &mut view, budget(200, 100));
    let text = results(&view)[0];
    assert!(text.starts_with("START") && text.ends_with("END") && text.contains("characters cut"));
    assert_eq!(view.tokens(), 200);
    assert_eq!(Policy::standard().report(&view, budget(200, 100))[2].reason, "shortened");
}

#[test]
fn oversize_can_keep_or_refuse() {
    let mut view = oversized();
    let run = |view: &mut _, oversize| {
        block_on(Policy::standard().with_oversize(oversize).compact(view, &Bytes, budget(200, 100)))
    };
    assert_eq!(run(&mut view, Oversize::Keep), Ok(None));
    assert_eq!(view.over_by(budget(200, 100)), view.tokens() - 200);
    let error = run(&mut view, Oversize::Error).unwrap_err();
    assert_eq!((error.needed, error.max), (oversized().tokens(), 200));
}

#[test]
fn a_shortened_result_leaves_room_for_the_summary() {
    let mut view: View<_> =
        [say(Role::User, "My booking is QX4471."), filler(50)].into_iter().collect();
    view.extend(oversized().messages().cloned());
    compact(&digest(), &mut view, budget(300, 150));
    assert!(view.summary().unwrap().contains("QX4471"));
    assert_eq!(view.tokens(), 300);
}

#[test]
fn the_summary_takes_a_third_of_what_shortening_can_free() {
    let mut view = View::from_iter((0..99).map(|n| say(Role::User, &format!("Ticket TK-{n:05}."))));
    view.push(say(Role::User, &"a".repeat(1_188)));
    view.extend(step("read", "{}", &"b".repeat(9_000)));
    compact(&digest(), &mut view, budget(905, 600));
    let summary = view.messages().find(|message| is_summary(*message)).unwrap();
    assert!((190..=200).contains(&summary.tokens), "{}", summary.tokens);
}

#[test]
fn where_no_length_fits_a_glimpse_of_each_result_stays() {
    let mut view = View::from_iter([say(Role::User, &"a".repeat(2_000))]);
    view.extend(step("read", "{}", &("b".repeat(700) + &"é".repeat(300))));
    compact(&Policy::standard(), &mut view, budget(200, 100));
    let glimpse = format!(
        "{}\n[… 700 characters cut from h3 at offset 200 …]\n{}",
        "b".repeat(200),
        "é".repeat(100)
    );
    assert_eq!(results(&view), [glimpse]);
}

#[test]
fn an_image_goes_only_when_cutting_text_is_not_enough() {
    let shortened = |text: String, max| {
        let [call, _] = step("look", "{}", "");
        let mut parts = vec![Part::Media; 10];
        parts.push(Part::result("c", text));
        let mut view = View::from_iter([call, counted(Role::Tool, parts)]);
        compact(&Policy::standard(), &mut view, budget(max, max));
        results(&view).concat()
    };
    assert_eq!(shortened(String::new(), 50), "[removed to fit: h2]");
    assert!(shortened("b".repeat(900), 200).starts_with("bbb"));
}

#[test]
fn a_result_that_fits_is_not_shortened_for_a_summary_that_nothing_maintains() {
    let mut view =
        View::from_iter([say(Role::User, "Booking QX4471."), filler(400), say(Role::User, "So?")]);
    compact(&digest(), &mut view, budget(300, 150));
    let long = "b".repeat(1_120);
    view.extend(step("read", "{}", &long));
    compact(&Policy::standard(), &mut view, budget(300, 150));
    assert_eq!((results(&view), view.summary()), (vec![&*long], None));
}
