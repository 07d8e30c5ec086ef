#![doc = include_str!("../README.md")]
#![no_std]

extern crate alloc;

mod budget;
mod calls;
mod edit;
mod engine;
mod gap;
mod message;
mod plan;
mod report;
mod rule;
mod survey;
mod time;
mod window;

pub use budget::{Budget, BudgetError};
pub use calls::OpenCalls;
pub use edit::{Edit, Editor, Size};
pub use gap::{Clue, Gap, Need, Side};
pub use message::{Message, MessageLike, Part, Role};
pub use plan::{Plan, compact};
pub use report::{Fate, Outcome};
pub use rule::{Opening, Rule, Rules, Scope, Tie};
pub use time::Time;
pub use window::Window;
