//! The shapes that agents have in common, whatever their tools are called and their users speak.

mod arguments;
mod lines;
mod markup;
mod writes;

pub(crate) use arguments::{files, plan, strings, with_strings_replaced};
pub(crate) use lines::{is_coined, is_failure, is_refusal, names, unnumbered, verdict};
pub(crate) use markup::{
    QUESTION_MARKS, ends_with_question, opens_like_output, split_action, split_notices,
};
pub(crate) use writes::Write;
