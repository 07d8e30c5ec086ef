//! The dates in the record.

use super::{Change, note::Note};
use crate::Day;

/// Gives each of `notes` the day of its message. One whose message tells no day, such as the reply
/// to a stamped request, gets that of the message before it, or else the day `before` them all.
///
/// Returns the day on which the messages that leave end.
pub(super) fn date(notes: &mut [Note], change: &Change<'_>, before: Option<Day>) -> Option<Day> {
    let messages = change.gone.iter().chain(change.kept);
    let mut days = Vec::from_iter(messages.filter_map(|it| Some((it.position, it.day?))));
    days.sort_unstable();
    let day_at = |position: usize| {
        match days[..days.partition_point(|(at, _)| *at <= position)].last() {
            Some((at, own)) if *at == position => Some(*own),
            // The nearest may be an old request that has stayed in the prompt.
            nearest => nearest.map(|(_, day)| *day).max(before),
        }
    };
    for note in notes {
        note.day = day_at(note.position);
    }
    change.gone.last().and_then(|last| day_at(last.position)).max(before)
}

/// The entry that says on which day the messages after the record start, whose last message is at
/// the position `end`. The request that told the model of that day may have left.
///
/// There is none while the conversation is still in its `first` day.
pub(super) fn closing_entry(first: Day, end: usize, change: &Change<'_>) -> Option<String> {
    let day = change.kept.iter().filter(|it| it.position > end).find_map(|it| it.day)?;
    let (from, to) = (first.iso(), day.iso());
    let advice = match change.can_look_up {
        true => format!(" A look-up also takes `{to}` or `{from}..{to}`, alone or with words."),
        false => String::new(),
    };
    (day != first).then(|| format!("- The messages after this record start on {day}.{advice}\n"))
}
