//! Tells which tool a result comes from.

use history_core::{OpenCalls, Part, Role};

use crate::text;

/// Follows the parts of a history in order, and knows the call that each result answers.
#[derive(Default)]
pub(crate) struct Calls<'a>(OpenCalls<Option<&'a str>, (&'a str, &'a str)>);

impl<'a> Calls<'a> {
    /// Reads the next `part`, from a message of `role`. If it is a result, this gives the name
    /// and the arguments of its call.
    pub fn read(&mut self, role: Role, part: Part<&'a str>) -> Option<(&'a str, &'a str)> {
        match part {
            Part::Call { id, name, arguments, .. } => {
                // Where a call or a result has no id, its part has the tool's name there. So a
                // result may give the name of a call that has an id, or an id to a call that has
                // none. The key `None` is for the latter.
                let other = (id != name).then_some(name);
                self.0.add([Some(id), other], (name, arguments));
            }
            Part::Result { id, .. } => return self.0.answer([Some(id), None]),
            _ if role != Role::Assistant => self.0.end_reply(),
            _ => {}
        }
        None
    }
}

/// A call's name and the start of its arguments, by which a stub or a pointer refers to it.
pub(crate) fn describe(call: Option<(&str, &str)>) -> String {
    call.map_or("a tool".into(), |(name, arguments)| {
        let arguments = text::one_line(&text::clip(arguments, 400));
        format!("{name}({})", text::clip(&arguments, 80))
    })
}
